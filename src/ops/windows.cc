#include "ops/windows.h"

#include <algorithm>

#include "ir/type_rules.h"
#include "ops/apply.h"
#include "ops/products.h"
#include "ops/promotion.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"

namespace plait::nn {
namespace {

constexpr std::int64_t max_setting = 1 << 28;

/// Checks the options of a window over `image`, and spells them out for each axis.
Window window_over(std::string_view op, const Shape& image, const Dims& sizes, const Dims& stride,
                   const Dims& padding, const Dims& dilation) {
  if (image.size() < 3 || image.size() > 5) {
    fail<ShapeError>("{}: needs a shape of (batch, channels, and 1 to 3 spatial axes), got {}", op,
                     image);
  }
  const std::size_t rank = image.size() - 2;
  const auto entry = [&](std::string_view name, const Dims& values, std::size_t i,
                         std::int64_t least) {
    if (values.size() != 1 && values.size() != rank &&
        !(&values == &padding && values.size() == 2 * rank)) {
      fail<ShapeError>("{}: {} {} does not fit {} spatial axes", op, name, values, rank);
    }
    const std::int64_t value = values[i % values.size()];
    if (value < least || value > max_setting)
      fail<ValueError>("{}: {} must be from {} to {}, got {}", op, name, least, max_setting,
                       values);
    return static_cast<std::int32_t>(value);
  };
  Window window;
  for (std::size_t i = 0; i < rank; ++i) {
    window.push_back({entry("kernel size", sizes, i, 1), entry("stride", stride, i, 1),
                      entry("dilation", dilation, i, 1), entry("padding", padding, i, 0),
                      entry("padding", padding, rank + i, 0)});
  }
  return window;
}

Window conv_window(std::string_view op, const Array& x, const Array& weight,
                   const ConvOptions& options) {
  Window window = window_over(op, x.shape(), {weight.shape().begin() + 2, weight.shape().end()},
                              options.stride, options.padding, options.dilation);
  for (WindowAxis& axis : window) {
    if (!options.pads_to_same) continue;
    if (axis.stride != 1 || axis.extent() > max_setting)
      fail<ValueError>("{}: only with strides of 1 can it pad to the same size", op);
    axis.pad_before = static_cast<std::int32_t>((axis.extent() - 1) / 2);
    axis.pad_after = static_cast<std::int32_t>(axis.extent() / 2);
  }
  return window;
}

Array convolved(std::string_view name, primitive::Convolution op, const Array& a, const Array& b,
                const Array& bias) {
  const DType dtype = promote_types(a.dtype(), b.dtype());
  const auto [operands, allows_tf32] = ProductType(dtype, a.device());
  op.allows_tf32 = allows_tf32;
  Array result =
      astype(apply(op, astype(a, operands, false), astype(b, operands, false)), dtype, false);
  if (bias.is_null()) return result;
  Shape channels{op.shape[1]};
  if (bias.shape() != channels)
    fail<ShapeError>("{}: needs a bias of shape {}, got {}", name, channels, bias.shape());
  channels.resize(1 + op.window.size(), 1);
  return result + reshape(bias, channels);
}

Window pool_window(std::string_view op, const Array& x, const Dims& kernel_size,
                   const PoolOptions& options) {
  if (!is_kind(x.dtype(), Kind::floating))
    fail<TypeError>("{}: needs a floating dtype, got {}", op, x.dtype());
  const Dims& stride = options.stride.empty() ? kernel_size : options.stride;
  return window_over(op, x.shape(), kernel_size, stride, options.padding, options.dilation);
}

/// Pads each end further where `ceil_mode` asks for one more window.
Window rounded(std::string_view op, Window window, const Shape& image, const PoolOptions& options) {
  const std::int64_t* length = image.begin() + 2;
  for (WindowAxis& axis : window) {
    const std::int64_t end = *length++ + axis.pad_before;
    if (!options.ceil_mode) continue;
    const std::int64_t slack = end + axis.pad_after - axis.extent();
    std::int64_t last_start = (slack + axis.stride - 1) / axis.stride * axis.stride;
    if (last_start >= end) last_start -= axis.stride;
    axis.pad_after =
        static_cast<std::int32_t>(std::max<std::int64_t>(last_start + axis.extent() - end, 0));
  }
  windowed_shape(op, image, window, 1);
  return window;
}

/// How many taps of each window an average counts, as an array that broadcasts over the result.
Array tap_counts(const Array& x, const Window& given, const Window& used, bool counts_padding) {
  Shape shape{1, 1};
  Window window = used;
  for (std::size_t i = 0; i < window.size(); ++i) {
    shape.push_back(x.shape()[2 + i]);
    if (!counts_padding) continue;
    const std::int32_t counted_after = std::min(given[i].pad_after, used[i].pad_after);
    shape.back() += std::exchange(window[i].pad_before, 0) + counted_after;
    window[i].pad_after -= counted_after;
  }
  return apply(primitive::Pool{false, shape, window}, ones(shape, x.dtype(), x.device()));
}

}  // namespace

Array conv(const Array& x, const Array& weight, const Array& bias, const ConvOptions& options) {
  const std::int64_t groups = options.groups;
  if (x.ndim() < 3 || weight.ndim() != x.ndim() || groups < 1 || x.shape(1) % groups != 0 ||
      weight.shape(1) != x.shape(1) / groups || weight.shape(0) % groups != 0) {
    fail<ShapeError>("conv: an input of {} in {} group(s) does not fit a weight of {}", x.shape(),
                     groups, weight.shape());
  }
  const Window window = conv_window("conv", x, weight, options);
  const primitive::Convolution op{primitive::Convolution::Role::output,
                                  windowed_shape("conv", x.shape(), window, weight.shape(0)),
                                  window, groups};
  return convolved("conv", op, x, weight, bias);
}

Array conv_transpose(const Array& x, const Array& weight, const Array& bias,
                     const ConvOptions& options) {
  constexpr std::string_view name = "conv_transpose";
  const std::int64_t groups = options.groups;
  if (x.ndim() < 3 || weight.ndim() != x.ndim() || groups < 1 || x.shape(1) % groups != 0 ||
      weight.shape(0) != x.shape(1)) {
    fail<ShapeError>("{}: an input of {} in {} group(s) does not fit a weight of {}", name,
                     x.shape(), groups, weight.shape());
  }
  const Window window = conv_window(name, x, weight, options);
  const Dims& extras = options.output_padding;
  if (options.pads_to_same || (extras.size() != 1 && extras.size() != window.size()))
    fail<ValueError>(
        "{}: needs padding in numbers, and one output_padding for all axes or for each", name);
  Shape shape{x.shape(0), weight.shape(1) * groups};
  for (const WindowAxis& axis : window) {
    const std::int64_t extra = extras[(shape.size() - 2) % extras.size()];
    if (extra < 0 || extra >= std::max(axis.stride, axis.dilation))
      fail<ValueError>("{}: output_padding must be under the stride or the dilation, got {}", name,
                       extras);
    shape.push_back((x.shape()[shape.size()] - 1) * axis.stride + axis.extent() - axis.pad_before -
                    axis.pad_after + extra);
    if (shape.back() < 1)
      fail<ShapeError>("{}: its padding leaves nothing of an input of {}", name, x.shape());
  }
  return convolved(name, {primitive::Convolution::Role::input, shape, window, groups}, weight, x,
                   bias);
}

Array at_window_maxima(const Array& values, const Array& keys, const Dims& kernel_size,
                       const PoolOptions& options) {
  const Window window = rounded("max_pool", pool_window("max_pool", keys, kernel_size, options),
                                keys.shape(), options);
  return apply(primitive::Pool{false, keys.shape(), window}, values, keys);
}

Array max_pool(const Array& x, const Dims& kernel_size, const PoolOptions& options) {
  const Array wide = astype(x, widened(x.dtype()), false);
  return astype(at_window_maxima(wide, wide, kernel_size, options), x.dtype(), false);
}

Array avg_pool(const Array& x, const Dims& kernel_size, const PoolOptions& options) {
  const Window given = pool_window("avg_pool", x, kernel_size, options);
  const Window used = rounded("avg_pool", given, x.shape(), options);
  const Array wide = astype(x, widened(x.dtype()), false);
  const Array sums = apply(primitive::Pool{false, x.shape(), used}, wide);
  const Array divisor = options.divisor_override
                            ? full({}, *options.divisor_override, wide.dtype(), x.device())
                            : tap_counts(wide, given, used, options.count_include_pad);
  return astype(sums / divisor, x.dtype(), false);
}

}  // namespace plait::nn
