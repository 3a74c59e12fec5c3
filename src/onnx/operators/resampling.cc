// Operators that resize and warp images.

#include <algorithm>

#include "onnx/operators/sampling.h"
#include "plait/routines/structure.h"

namespace plait::onnx {
namespace {

struct ResizedAxis {
  int axis;
  std::int64_t length;
  std::int64_t new_length = 0;
  double scale = 1;
  /// The part to keep, from 0 to 1.
  double start = 0;
  double end = 1;
};

/// Upsample, and Resize of opset 10, take scales alone and have no modes.
bool is_early_resize(const Call& call) { return call.opset() < 11; }

std::string_view transformation(const Call& call) {
  if (is_early_resize(call)) return "asymmetric";
  return call.choice("coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

std::vector<ResizedAxis> resized_axes(const Call& call) {
  const Array& x = call[0];
  const auto numbers = [&](std::size_t i) {
    return call.has_input(i) ? call.known(i).to_vector<double>() : std::vector<double>();
  };
  std::vector<double> scales = numbers(is_early_resize(call) ? 1 : 2);
  if (const auto* given = call.find<std::vector<float>>("scales"))
    scales.assign(given->begin(), given->end());
  const std::vector<double> sizes = numbers(3);
  const std::vector<double> region =
      transformation(call) == "tf_crop_and_resize" ? numbers(1) : std::vector<double>();
  const Dims listed = call.get("axes", all_axes(x.ndim()));
  if ((sizes.empty() ? scales : sizes).size() != listed.size() ||
      (!region.empty() && region.size() != 2 * listed.size()))
    fail<ShapeError>("needs a scale or a size for each of the axes {}", listed);

  std::vector<ResizedAxis> axes;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    const int axis = normalize_axis(call.op_type(), listed[i], x.ndim());
    ResizedAxis& entry = axes.emplace_back(ResizedAxis{axis, x.shape(axis)});
    const auto length = static_cast<double>(entry.length);
    if (!region.empty())
      std::tie(entry.start, entry.end) = std::pair(region[i], region[listed.size() + i]);
    entry.scale = sizes.empty() ? scales[i] : length > 0 ? sizes[i] / length : 1;
    // As ONNX Runtime does, a scale is multiplied as the float32 that it is.
    entry.new_length =
        Scalar(std::floor(sizes.empty() ? static_cast<float>(scales[i] * length) : sizes[i]))
            .as<std::int64_t>();
  }
  const std::string_view policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (sizes.empty() || policy == "stretch") return axes;
  const auto [least, most] = std::ranges::minmax_element(axes, {}, &ResizedAxis::scale);
  const double scale = (policy == "not_larger" ? least : most)->scale;
  for (ResizedAxis& entry : axes) {
    entry.scale = scale;
    entry.new_length = std::llround(entry.scale * static_cast<double>(entry.length));
  }
  return axes;
}

/// Where each new element lies among the old ones.
Array source_coordinates(std::string_view mode, const ResizedAxis& axis) {
  const Array x = arange(0, axis.new_length, 1, float64);
  const auto length = static_cast<double>(axis.length);
  const auto new_length = static_cast<double>(axis.new_length);
  if (mode == "asymmetric") return x / axis.scale;
  if (mode == "tf_half_pixel_for_nn") return (x + 0.5) / axis.scale;
  if (mode == "align_corners")
    return axis.new_length == 1 ? x : x * (length - 1) / (new_length - 1);
  if (mode == "tf_crop_and_resize") {
    const Array share = axis.new_length == 1 ? x + 0.5 : x / (new_length - 1);
    return (axis.start + share * (axis.end - axis.start)) * (length - 1);
  }
  if (mode == "pytorch_half_pixel" && axis.new_length == 1) return x;
  const double offset =
      mode == "half_pixel_symmetric" ? length / 2 * (1 - new_length / (axis.scale * length)) : 0;
  return (x + 0.5) / axis.scale - 0.5 + offset;
}

Array nearest_places(const Call& call, const ResizedAxis& axis, const Array& coordinates) {
  // Rounding to float32 first keeps a coordinate that should be whole from falling just short.
  const Array x = astype(coordinates, float32);
  if (is_early_resize(call)) return axis.scale < 1 ? ceil(x) : floor(x);
  const std::string_view mode =
      call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  if (mode == "round_prefer_floor") return ceil(x - 0.5);
  if (mode == "round_prefer_ceil") return floor(x + 0.5);
  return mode == "floor" ? floor(x) : ceil(x);
}

Array resampled(const Call& call, const Array& x, const ResizedAxis& axis,
                const Array& coordinates) {
  const auto at = [&](const Array& places) {
    return take(x, astype(clip(places, 0, axis.length - 1), int64), axis.axis);
  };
  const std::string_view mode = call.choice("mode", {"nearest", "linear", "cubic"});
  if (mode == "nearest") return at(nearest_places(call, axis, coordinates));

  // Against aliasing, the kernel widens as the image shrinks.
  const double stretch = call.flag("antialias") ? std::max(1 / axis.scale, 1.0) : 1;
  const auto reach = Scalar(std::ceil((mode == "linear" ? 1 : 2) * stretch)).as<std::int64_t>();
  const Array places =
      floor(coordinates) + expand_dims(arange(1 - reach, reach + 1, 1, float64), 1);
  const Array distances = abs(places - coordinates) / stretch;
  Array weights = mode == "linear" ? maximum(1 - distances, 0)
                                   : cubic_weight(distances, call.real("cubic_coeff_a", -0.75F));
  if (call.flag("exclude_outside"))
    weights = where((places >= 0) & (places < axis.length), weights, 0);
  weights = astype(weights / sum(weights, 0), inexact_type(widened(x.dtype())));
  Array total;
  for (std::int64_t tap = 0; tap < 2 * reach; ++tap)
    total = plus(at(places[tap]) * on_axis(weights[tap], axis.axis, x.ndim()), total);
  return total;
}

Results resize(const Call& call) {
  Array x = call[0];
  Array is_outside;
  for (const ResizedAxis& axis : resized_axes(call)) {
    if (axis.scale == 1 && axis.new_length == axis.length && axis.start == 0 && axis.end == 1)
      continue;
    if (!(axis.scale > 0) || axis.new_length < 0)
      fail<ValueError>("cannot scale an axis by {}", axis.scale);
    const Array coordinates = source_coordinates(transformation(call), axis);
    x = resampled(call, x, axis, coordinates);
    if (transformation(call) != "tf_crop_and_resize") continue;
    const Array beyond =
        on_axis((coordinates < 0) | (coordinates > axis.length - 1), axis.axis, x.ndim());
    is_outside = is_outside.is_null() ? beyond : is_outside | beyond;
  }
  if (!is_outside.is_null()) x = where(is_outside, call.real("extrapolation_value", 0), x);
  const DType dtype = call[0].dtype();
  if (x.dtype() != dtype && is_kind(dtype, Kind::integer))
    x = clip(round(x), iinfo(dtype).min, iinfo(dtype).max);
  return astype(x, dtype, false);
}

/// From the span of -1 to 1 to pixels, where that span is between the centres or the edges of the
/// outer pixels.
struct Extent {
  Extent(const Call& call, std::int64_t pixels)
      : low(call.flag("align_corners") ? 0 : -0.5),
        size(static_cast<double>(pixels - 1) - 2 * low),
        last(pixels - 1) {}

  Array to_pixels(const Array& x) const { return (x + 1) * (size / 2) + low; }
  Array brought_inside(const Array& x, std::string_view mode) const {
    if (mode == "zeros") return x;
    const bool reflects = mode == "reflection" && size > 0;
    return clip(reflects ? low + size - abs((x - low) % (2 * size) - size) : x, 0, last);
  }

  double low;
  double size;
  std::int64_t last;
};

Results grid_sample(const Call& call) {
  const Array image = wide(call[0]);
  const Array& grid = call.of_rank(1, image.ndim());
  const int rank = image.ndim() - 2;
  const Array points = reshape(wide(grid), {grid.shape(0), count_between(grid, 1, rank + 1), rank});
  std::string_view mode =
      call.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  if (mode.starts_with("bi")) mode.remove_prefix(2);
  const std::string_view padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  std::vector<Taps> taps;
  Shape shape{image.shape(0), image.shape(1)};
  for (int axis = 0; axis < rank; ++axis) {
    const Extent extent(call, image.shape(2 + axis));
    const Array coordinates = extent.to_pixels(points[{ellipsis, rank - 1 - axis}]);
    taps.push_back(
        taps_at(mode == "cubic" ? coordinates : extent.brought_inside(coordinates, padding), mode));
    for (Tap& tap : taps.back()) tap.place = extent.brought_inside(tap.place, padding);
    shape.push_back(grid.shape(1 + axis));
  }
  const bool is_float = is_kind(image.dtype(), Kind::floating);
  return cast_like(reshape(sampled(is_float ? image : astype(image, float64), taps), shape),
                   call[0]);
}

Results affine_grid(const Call& call) {
  const Array theta = wide(call.of_rank(0, 3));
  const Dims size = call.integers(1);
  const auto rank = static_cast<int>(size.size()) - 2;
  if (rank < 1 || theta.shape(1) != rank || theta.shape(2) != rank + 1)
    fail<ShapeError>("matrices of {} do not fit a size of {}", theta.shape(), size);
  Shape shape(rank + 2, 1);
  shape[0] = theta.shape(0);
  shape.back() = rank;
  const auto column = [&](int i) { return reshape(theta[{ellipsis, i}], shape); };
  Array grid = column(rank);
  for (int axis = 0; axis < rank; ++axis) {
    const Extent extent(call, size[2 + axis]);
    const Array centres = (arange(0, size[2 + axis], 1, theta.dtype()) - extent.low) *
                              (extent.size > 0 ? 2 / extent.size : 0) -
                          1;
    grid = grid + column(rank - 1 - axis) * on_axis(centres, 1 + axis, rank + 2);
  }
  return cast_like(grid, call[0]);
}

Results deformable_conv(const Call& call) {
  const Array x = wide(call[0]);
  const Array weight = wide(call[1]);
  const Dims kernel = sizes_from(weight, 2);
  const auto rank = static_cast<int>(kernel.size());
  const nn::ConvOptions window = window_options(call, x.shape(), kernel);
  const Dims space = sizes_from(call.of_rank(2, x.ndim()), 2);
  const std::int64_t batch = x.shape(0);
  const std::int64_t taps_count = checked_size(kernel);
  const std::int64_t places = checked_size(space);

  // Each group of channels that shares offsets is sampled as an image of its own.
  const std::int64_t offset_groups = call.count("offset_group", 1);
  const std::int64_t images = batch * offset_groups;
  Shape shape = x.shape();
  shape[0] = images;
  shape[1] /= offset_groups;
  Shape grid = kernel;
  grid.append(space.begin(), space.end());
  const Array offsets = reshape(wide(call[2]), {images, taps_count, rank, places});
  std::vector<Taps> taps;
  for (int i = 0; i < rank; ++i) {
    const Array regular =
        on_axis(arange(kernel[i]) * window.dilation[i], i, 2 * rank) +
        on_axis(arange(space[i]) * window.stride[i] - window.padding[i], rank + i, 2 * rank);
    const Array moved = offsets[{ellipsis, i, Slice{}}] +
                        reshape(broadcast_to(regular, grid), {taps_count, places});
    taps.push_back(taps_at(reshape(moved, {images, taps_count * places}), "linear"));
  }
  Array patches = sampled(reshape(x, shape), taps);
  if (call.has_input(4))
    patches = patches * reshape(wide(call[4]), {images, 1, taps_count * places});

  const std::int64_t groups = call.count("group", 1);
  const std::int64_t depth = weight.shape(1) * taps_count;
  const Array products = matmul(reshape(weight, {groups, weight.shape(0) / groups, depth}),
                                reshape(patches, {batch, groups, depth, places}));
  shape = {batch, weight.shape(0)};
  shape.append(space.begin(), space.end());
  const Array y = reshape(products, shape);
  return cast_like(call.has_input(3) ? y + on_axis(call[3], 1, y.ndim()) : y, call[0]);
}

constexpr auto resampling_table = std::to_array<Operator>({
    {"AffineGrid", affine_grid, Operator::all_but_first},
    {"DeformConv", deformable_conv},
    {"GridSample", grid_sample},
    {"Resize", resize, Operator::all_but_first},
    {"Upsample", resize, Operator::all_but_first},
});

}  // namespace

Family resampling_operators() { return resampling_table; }

}  // namespace plait::onnx
