// Convolution and pooling.

#include "ops/windows.h"

#include <algorithm>

#include "onnx/operators/common.h"
#include "ops/apply.h"

namespace plait::onnx {
namespace {

std::string_view auto_pad(const Call& call) {
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

/// Shares a total padding between the two ends of an axis.
void share_padding(const Call& call, Dims& padding, std::size_t axis, std::int64_t total) {
  const std::int64_t half = total >> 1;
  padding[axis] = auto_pad(call) == "SAME_UPPER" ? half : total - half;
  padding[padding.size() / 2 + axis] = total - padding[axis];
}

Results convolve_transposed(const Call& call) {
  const Array x = wide(call[0]);
  const Dims kernel = sizes_from(call.of_rank(1, x.ndim()), 2);
  const std::size_t rank = kernel.size();
  nn::ConvOptions options{call.list("strides", rank, 1), call.list("pads", 2 * rank, 0),
                          call.list("dilations", rank, 1), call.count("group", 1)};
  const Dims extra = call.list("output_padding", rank, 0);
  const Dims* wanted = call.find<Dims>("output_shape");
  if (wanted && wanted->size() < rank)
    fail<ShapeError>("output_shape {} has too few axes", *wanted);
  // Negative padding is room beyond the reach of the window, which holds the bias alone.
  Dims before(rank + 2);
  Dims after(rank + 2);
  for (std::size_t i = 0; i < rank; ++i) {
    const std::int64_t length = x.shape()[2 + i];
    const std::int64_t reach =
        (length - 1) * options.stride[i] + (kernel[i] - 1) * options.dilation[i] + 1 + extra[i];
    if (wanted || auto_pad(call).starts_with("SAME"))
      share_padding(
          call, options.padding, i,
          reach - (wanted ? (*wanted)[wanted->size() - rank + i] : length * options.stride[i]));
    options.padding[rank + i] -= extra[i];
    options.padding[i] += before[2 + i] = std::max<std::int64_t>(-options.padding[i], 0);
    options.padding[rank + i] += after[2 + i] =
        std::max<std::int64_t>(-options.padding[rank + i], 0);
  }
  const Array y = padded(nn::conv_transpose(x, wide(call[1]), {}, options), before, after);
  return cast_like(call.has_input(2) ? y + on_axis(call[2], 1, y.ndim()) : y, call[0]);
}

Results convolve_with_state(const Call& call) {
  const Array& x = call.of_rank(0, 3);
  const std::int64_t dilation = call.count("dilation", 1);
  const std::int64_t kept = (call.of_rank(1, 3).shape(2) - 1) * dilation;
  const Array all = concat(
      {call.has_input(3) ? call[3] : zeros({x.shape(0), x.shape(1), kept}, x.dtype()), x}, 2);
  const Array state = part(all, 2, x.shape(2), kept);
  if (x.size() == 0) return {x, state};
  const Array y = nn::conv(wide(all), wide(call[1]), wide(call.optional(2)),
                           {.dilation = {dilation}, .groups = x.shape(1)});
  return {cast_like(
              call.choice("activation", {"none", "silu", "swish"}) == "none" ? y : nn::silu(y), x),
          state};
}

nn::PoolOptions pool_options(const Call& call) {
  const nn::ConvOptions window =
      window_options(call, call[0].shape(), call.required<Dims>("kernel_shape"));
  return {window.stride, window.padding, window.dilation, call.flag("ceil_mode"),
          call.flag("count_include_pad")};
}

Results max_pool(const Call& call) {
  const Dims& kernel = call.required<Dims>("kernel_shape");
  // Integers have 8 bits, so float32 holds them all.
  const Array x = is_kind(call[0].dtype(), Kind::integer) ? astype(call[0], float32) : call[0];
  const Array y = cast_like(nn::max_pool(x, kernel, pool_options(call)), call[0]);
  if (!call.wants(1)) return y;
  Dims order = all_axes(x.ndim());
  if (call.flag("storage_order")) std::reverse(order.begin() + 2, order.end());
  const Array places = apply(primitive::Restride{{}, Layout::dense(x.shape(), order)},
                             arange(0, x.size(), 1, float64));
  return {y, astype(nn::at_window_maxima(places, astype(x, float64), kernel, pool_options(call)),
                    int64)};
}

Results average_pool(const Call& call) {
  return nn::avg_pool(call[0], call.required<Dims>("kernel_shape"), pool_options(call));
}

Results power_pool(const Call& call) {
  const std::int64_t p = call.count("p", 2);
  const Array powers = pow(abs(wide(call[0])), p);
  const auto root = [&](const Array& sums) {
    return cast_like(pow(sums, 1.0 / static_cast<double>(p)), call[0]);
  };
  if (call.op_type() == "GlobalLpPool") return root(sum(powers, spatial_axes(powers), keepdims));
  nn::PoolOptions options = pool_options(call);
  options.divisor_override = 1;
  return root(nn::avg_pool(powers, call.required<Dims>("kernel_shape"), options));
}

template <Array (*F)(const Array&, const Axes&, bool)>
Results global_pool(const Call& call) {
  return F(call[0], spatial_axes(call[0]), keepdims);
}

Results max_unpool(const Call& call) {
  const Array& x = call[0];
  const Dims& kernel = call.required<Dims>("kernel_shape");
  const nn::ConvOptions window = window_options(call, x.shape(), kernel);
  Shape shape = x.shape();
  for (std::size_t i = 0; i < kernel.size(); ++i)
    shape[2 + i] = (shape[2 + i] - 1) * window.stride[i] + kernel[i] - window.padding[i] -
                   window.padding[kernel.size() + i];
  if (call.has_input(2)) shape = call.integers(2);
  return reshape(scattered(zeros({checked_size(shape)}, x.dtype()), call[1], x, 0, false), shape);
}

/// Adds each column of patches back into an image.
Results columns_to_image(const Call& call) {
  const Array& columns = call.of_rank(0, 3);
  const Dims image = call.integers(1);
  const Dims kernel = call.integers(2);
  const auto rank = static_cast<int>(image.size());
  const std::int64_t taps = std::max<std::int64_t>(checked_size(kernel), 1);
  Shape shape{columns.shape(0), columns.shape(1) / taps};
  shape.append(image.begin(), image.end());
  const nn::ConvOptions window = window_options(call, shape, kernel);

  Array places = zeros({}, int64);
  Dims before(shape.size());
  Dims after(shape.size());
  for (int i = 0; i < rank; ++i) {
    const std::int64_t length = shape[2 + i] += window.padding[i] + window.padding[rank + i];
    const std::int64_t reach = (kernel[i] - 1) * window.dilation[i];
    places = places * length + on_axis(arange(kernel[i]) * window.dilation[i], i, 2 * rank) +
             on_axis(arange(0, length - reach, window.stride[i]), rank + i, 2 * rank);
    before[2 + i] = -window.padding[i];
    after[2 + i] = -window.padding[rank + i];
  }
  const Array empty =
      zeros({shape[0], shape[1], checked_size({shape.begin() + 2, shape.end()})}, columns.dtype());
  const Array values = reshape(columns, {shape[0], shape[1], places.size()});
  return padded(reshape(scatter_add(empty, reshape(places, {places.size()}), values, 2), shape),
                before, after);
}

constexpr auto window_table = std::to_array<Operator>({
    {"AveragePool", average_pool},
    {"CausalConvWithState", convolve_with_state},
    {"Col2Im", columns_to_image, Operator::all_but_first},
    {"Conv", [](const Call& c) -> Results { return convolved(c, c[0], c[1], c.optional(2)); }},
    {"ConvTranspose", convolve_transposed},
    {"GlobalAveragePool", global_pool<mean>},
    {"GlobalLpPool", power_pool},
    {"GlobalMaxPool", global_pool<max>},
    {"LpPool", power_pool},
    {"MaxPool", max_pool},
    {"MaxUnpool", max_unpool, 1U << 2},
});

}  // namespace

nn::ConvOptions window_options(const Call& call, const Shape& image, const Dims& kernel) {
  const std::size_t rank = kernel.size();
  if (image.size() != rank + 2)
    fail<ShapeError>("a kernel of {} does not fit an input of {}", kernel, image);
  nn::ConvOptions options{call.list("strides", rank, 1), call.list("pads", 2 * rank, 0),
                          call.list("dilations", rank, 1)};
  if (auto_pad(call) == "VALID") options.padding = Dims(2 * rank);
  for (std::size_t i = 0; i < rank; ++i) {
    const std::int64_t stride = options.stride[i];
    if (stride < 1) fail<ValueError>("strides must be 1 or more, got {}", options.stride);
    if (!auto_pad(call).starts_with("SAME")) continue;
    const std::int64_t reach =
        (divide_up(image[2 + i], stride) - 1) * stride + (kernel[i] - 1) * options.dilation[i] + 1;
    share_padding(call, options.padding, i, std::max<std::int64_t>(reach - image[2 + i], 0));
  }
  return options;
}

Array convolved(const Call& call, const Array& x, const Array& weight, const Array& bias) {
  nn::ConvOptions options = window_options(call, x.shape(), sizes_from(weight, 2));
  options.groups = call.integer("group", 1);
  return cast_like(nn::conv(wide(x), wide(weight), wide(bias), options), x);
}

Family window_operators() { return window_table; }

}  // namespace plait::onnx
