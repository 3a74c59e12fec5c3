// Products, windows and normalisation.

#include "core/arithmetic.h"
#include "core/axes.h"
#include "onnx/operator.h"
#include "plait/nn/functions.h"
#include "plait/ops/creation.h"
#include "plait/ops/matmul.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"

namespace plait::onnx {
namespace {

Array scaled(const Array& x, float factor) {
  return factor == 1 ? x : astype(x * factor, x.dtype(), false);
}

Results gemm(const Call& call) {
  const auto operand = [&](std::size_t i, std::string_view flag) {
    return call.integer(flag, 0) != 0 ? matrix_transpose(call[i]) : call[i];
  };
  Array product =
      scaled(matmul(operand(0, "transA"), operand(1, "transB")), call.get("alpha", 1.0F));
  const float beta = call.get("beta", 1.0F);
  return call.has_input(2) && beta != 0 ? product + scaled(call[2], beta) : product;
}

/// The attributes that convolution and pooling share.
nn::ConvOptions window_options(const Call& call, const Dims& kernel) {
  const std::size_t rank = kernel.size();
  nn::ConvOptions options{call.get("strides", Dims(rank, 1)), call.get("pads", Dims(2 * rank)),
                          call.get("dilations", Dims(rank, 1))};
  if (call[0].shape().size() != rank + 2 || options.stride.size() != rank ||
      options.dilation.size() != rank) {
    fail<ShapeError>("a kernel of {} with strides {} and dilations {} does not fit an input of {}",
                     kernel, options.stride, options.dilation, call[0].shape());
  }
  const auto mode = call.get<std::string>("auto_pad", "NOTSET");
  if (mode == "NOTSET" || mode.empty()) return options;
  options.padding = Dims(2 * rank);
  if (mode == "VALID") return options;
  if (mode != "SAME_UPPER" && mode != "SAME_LOWER")
    fail<FormatError>(R"(auto_pad cannot be "{}")", mode);

  for (std::size_t i = 0; i < rank; ++i) {
    const std::int64_t length = call[0].shape()[2 + i];
    const std::int64_t stride = std::max<std::int64_t>(options.stride[i], 1);
    const std::int64_t reach =
        (divide_up(length, stride) - 1) * stride + (kernel[i] - 1) * options.dilation[i] + 1;
    const std::int64_t total = std::max<std::int64_t>(reach - length, 0);
    options.padding[i] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    options.padding[rank + i] = total - options.padding[i];
  }
  return options;
}

Results convolve(const Call& call) {
  const Shape& weight = call[1].shape();
  nn::ConvOptions options = window_options(
      call, {weight.begin() + std::min<std::size_t>(2, weight.size()), weight.end()});
  options.groups = call.integer("group", 1);
  return nn::conv(call[0], call[1], call.optional(2), options);
}

template <Array (*F)(const Array&, const Dims&, const nn::PoolOptions&)>
Results pool(const Call& call) {
  const Dims& kernel = call.required<Dims>("kernel_shape");
  const nn::ConvOptions window = window_options(call, kernel);
  const bool is_integer =
      is_kind(call[0].dtype(), Kind::integer);  // Of 8 bits, so float32 holds them all.
  const nn::PoolOptions options{window.stride, window.padding, window.dilation,
                                call.integer("ceil_mode", 0) != 0,
                                call.integer("count_include_pad", 0) != 0};
  return astype(F(is_integer ? astype(call[0], float32) : call[0], kernel, options),
                call[0].dtype(), false);
}

template <Array (*F)(const Array&, const Axes&, bool)>
Results global_pool(const Call& call) {
  Dims space;
  for (int axis = 2; axis < call[0].ndim(); ++axis) space.push_back(axis);
  return F(call[0], space, keepdims);
}

/// Before opset 13, it runs over every axis from `axis` on.
template <Array (*F)(const Array&, int)>
Results softmax(const Call& call) {
  const Array& x = call[0];
  const int axis = call.axis(call.opset() < 13 ? 1 : -1, x.ndim());
  if (call.opset() >= 13 || axis == x.ndim() - 1) return F(x, axis);
  const Shape flat{checked_size({x.shape().begin(), x.shape().begin() + axis}),
                   checked_size({x.shape().begin() + axis, x.shape().end()})};
  return reshape(F(reshape(x, flat), 1), x.shape());
}

Results batch_normalization(const Call& call) {
  if (call.integer("training_mode", 0) != 0)
    fail<UnsupportedError>("training mode is not supported");
  return astype(nn::batch_norm(call[0], call[3], call[4], call[1], call[2],
                               {.eps = call.get("epsilon", 1e-5F)}),
                call[0].dtype(), false);
}

Results layer_normalization(const Call& call) {
  return nn::layer_norm(call[0], call[1], call.optional(2), call.axis(-1, call[0].ndim()),
                        call.get("epsilon", 1e-5F));
}

Results dropout(const Call& call) {
  if (call.has_input(2) && call[2].item<bool>())
    fail<UnsupportedError>("training mode is not supported");
  return {call[0], ones_like(call[0], call.opset() < 10 ? call[0].dtype() : bool_)};
}

constexpr auto operators = std::to_array<Operator>({
    {"AveragePool", pool<nn::avg_pool>},
    {"BatchNormalization", batch_normalization},
    {"Conv", convolve},
    {"Dropout", dropout, 1U << 2, 2},
    {"Gemm", gemm},
    {"GlobalAveragePool", global_pool<mean>},
    {"GlobalMaxPool", global_pool<max>},
    {"LayerNormalization", layer_normalization},
    {"LogSoftmax", softmax<nn::log_softmax>},
    {"MatMul", [](const Call& c) -> Results { return matmul(c[0], c[1]); }},
    {"MaxPool", pool<nn::max_pool>},
    {"Softmax", softmax<nn::softmax>},
});

}  // namespace

std::span<const Operator> network_operators() { return operators; }

}  // namespace plait::onnx
