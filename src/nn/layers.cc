#include "plait/nn/layers.h"

#include <cmath>

#include "core/fail.h"
#include "plait/nn/init.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"

namespace plait::nn {
namespace {

/// Both are uniform within 1 over the root of the inputs of each output.
void add_weight_and_bias(const Module& module, const Shape& shape, std::int64_t outputs,
                         bool has_bias) {
  const std::int64_t inputs = checked_size({shape.begin() + 1, shape.end()});
  const double bound = inputs == 0 ? 0 : 1 / std::sqrt(static_cast<double>(inputs));
  module.add_parameter("weight", init::uniform_(empty(shape), -bound, bound));
  module.add_parameter("bias",
                       has_bias ? init::uniform_(empty({outputs}), -bound, bound) : Array());
}

void add_scale_and_shift(const Module& module, const Shape& shape, bool has_scale, bool has_shift) {
  module.add_parameter("weight", has_scale ? ones(shape) : Array());
  module.add_parameter("bias", has_scale && has_shift ? zeros(shape) : Array());
}

/// The first of the last axes of `x`, which must have a shape.
int first_axis_of(std::string_view layer, const Array& x, const Shape& shape) {
  const int first = x.ndim() - static_cast<int>(shape.size());
  if (first < 0 || Shape(x.shape().begin() + first, x.shape().end()) != shape)
    fail<ShapeError>("{}: needs a shape that ends in {}, got {}", layer, shape, x.shape());
  return first;
}

}  // namespace

Linear::Linear(std::int64_t in_features, std::int64_t out_features, bool bias) {
  add_weight_and_bias(*this, {out_features, in_features}, out_features, bias);
}

Convolution::Convolution(int rank, bool is_transposed, std::int64_t in_channels,
                         std::int64_t out_channels, const Dims& kernel_size, ConvOptions options,
                         bool bias)
    : is_transposed_(is_transposed), options_(std::move(options)) {
  const std::int64_t groups = options_.groups;
  if (groups < 1 || in_channels % groups != 0 || out_channels % groups != 0)
    fail<ValueError>("cannot make {} groups of {} and {} channels", groups, in_channels,
                     out_channels);
  if (kernel_size.size() != 1 && std::ssize(kernel_size) != rank)
    fail<ShapeError>("a kernel size of {} does not fit {} spatial axes", kernel_size, rank);
  Shape shape = is_transposed ? Shape{in_channels, out_channels / groups}
                              : Shape{out_channels, in_channels / groups};
  for (int axis = 0; axis < rank; ++axis) shape.push_back(kernel_size[axis % kernel_size.size()]);
  add_weight_and_bias(*this, shape, out_channels, bias);
}

Array Convolution::operator()(const Array& x) const {
  const Array& weight = at("weight");
  if (x.ndim() == weight.ndim() - 1) return squeeze((*this)(expand_dims(x, 0)), 0);
  return (is_transposed_ ? conv_transpose : conv)(x, weight, at("bias"), options_);
}

Embedding::Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim,
                     std::optional<std::int64_t> padding_idx)
    : padding_idx_(padding_idx) {
  const Array weight = init::normal_(empty({num_embeddings, embedding_dim}));
  if (padding_idx) weight[*padding_idx] = 0;
  add_parameter("weight", weight);
}

Dropout::Dropout(double p) : p_(p) { dropout({}, p, false); }

BatchNorm::BatchNorm(std::int64_t num_features, double eps, double momentum, bool affine,
                     bool track_running_stats)
    : eps_(eps), momentum_(momentum) {
  add_scale_and_shift(*this, {num_features}, affine, true);
  add_buffer("running_mean", track_running_stats ? zeros({num_features}) : Array());
  add_buffer("running_var", track_running_stats ? ones({num_features}) : Array());
  add_buffer("num_batches_tracked", track_running_stats ? zeros({}, int64) : Array());
}

Array BatchNorm::operator()(const Array& x) const {
  const Array& count = at("num_batches_tracked");
  const bool uses_batch = count.is_null() || is_training();
  Array y = batch_norm(x, at("running_mean"), at("running_var"), at("weight"), at("bias"),
                       {uses_batch, momentum_, eps_});
  if (uses_batch && !count.is_null()) count += 1;
  return y;
}

LayerNorm::LayerNorm(const Shape& normalized_shape, double eps, bool elementwise_affine, bool bias)
    : shape_(normalized_shape), eps_(eps) {
  add_scale_and_shift(*this, shape_, elementwise_affine, bias);
}

Array LayerNorm::operator()(const Array& x) const {
  return layer_norm(x, at("weight"), at("bias"), first_axis_of("LayerNorm", x, shape_), eps_);
}

RMSNorm::RMSNorm(const Shape& normalized_shape, std::optional<double> eps, bool elementwise_affine)
    : shape_(normalized_shape), eps_(eps) {
  add_parameter("weight", elementwise_affine ? ones(shape_) : Array());
}

Array RMSNorm::operator()(const Array& x) const {
  return rms_norm(x, at("weight"), first_axis_of("RMSNorm", x, shape_), eps_);
}

GroupNorm::GroupNorm(std::int64_t num_groups, std::int64_t num_channels, double eps, bool affine)
    : groups_(num_groups), eps_(eps) {
  if (num_groups < 1 || num_channels % num_groups != 0)
    fail<ValueError>("cannot make {} groups of {} channels", num_groups, num_channels);
  add_scale_and_shift(*this, {num_channels}, affine, true);
}

}  // namespace plait::nn
