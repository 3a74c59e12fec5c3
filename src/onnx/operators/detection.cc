// Operators on boxes. Each reads the boxes on the host.

#include <algorithm>

#include "onnx/operators/sampling.h"

namespace plait::onnx {
namespace {

struct Box {
  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  std::array<float, 2> low;
  std::array<float, 2> high;
};

Box box_at(const float* numbers, bool is_centred) {
  Box box{};
  for (int i = 0; i < 2; ++i) {
    const float a = numbers[i];
    const float b = numbers[2 + i];
    box.low[i] = is_centred ? a - b / 2 : std::min(a, b);
    box.high[i] = is_centred ? a + b / 2 : std::max(a, b);
  }
  return box;
}

float intersection_over_union(const Box& a, const Box& b) {
  float shared = 1;
  for (int i = 0; i < 2; ++i)
    shared *= std::max(0.F, std::min(a.high[i], b.high[i]) - std::max(a.low[i], b.low[i]));
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

Results non_max_suppression(const Call& call) {
  const Shape& shape = call.of_rank(1, 3).shape();
  const std::int64_t count = shape[2];
  if (call[0].shape() != Shape{shape[0], count, 4})
    fail<ShapeError>("boxes of {} do not fit scores of {}", call[0].shape(), shape);
  const std::vector<float> corners = call.known(0).to_vector<float>();
  const std::vector<float> all_scores = call.known(1).to_vector<float>();
  const std::int64_t limit = call.has_input(2) ? call.number(2) : 0;
  const float max_overlap = call.has_input(3) ? call.known(3).item<float>() : 0;
  const double min_score = call.has_input(4) ? call.known(4).item<double>() : -infinity;
  const bool is_centred = call.flag("center_point_box");

  std::vector<std::int64_t> chosen;
  for (std::int64_t row = 0; row < shape[0] * shape[1]; ++row) {
    const std::int64_t image = row / shape[1];
    const float* scores = all_scores.data() + row * count;
    std::vector<std::int64_t> order;
    for (std::int64_t i = 0; i < count; ++i) {
      if (scores[i] > min_score) order.push_back(i);
    }
    std::ranges::stable_sort(order,
                             [&](std::int64_t a, std::int64_t b) { return scores[a] > scores[b]; });
    std::vector<Box> kept;
    for (auto i = order.begin(); i != order.end() && std::ssize(kept) < limit; ++i) {
      const Box box = box_at(&corners[4 * (image * count + *i)], is_centred);
      if (std::ranges::any_of(kept, [&](const Box& other) {
            return intersection_over_union(box, other) > max_overlap;
          }))
        continue;
      kept.push_back(box);
      chosen.insert(chosen.end(), {image, row % shape[1], *i});
    }
  }
  return asarray(chosen, {std::ssize(chosen) / 3, 3});
}

/// The rows of input 1, each of `width` numbers.
std::vector<float> regions_of(const Call& call, std::int64_t width) {
  if (call.of_rank(1, 2).shape(1) != width)
    fail<ShapeError>("needs regions of {} numbers, got {}", width, call[1].shape());
  return call.known(1).to_vector<float>();
}

Array stacked(const std::vector<Array>& regions, const Array& image, const Dims& bins) {
  return regions.empty() ? zeros({0, image.shape(1), bins[0], bins[1]}, image.dtype())
                         : cast_like(stack(regions), image);
}

/// Samples spread evenly along one axis of a region. Within a pixel of the image, they move
/// onto its edge.
Array sample_coordinates(double start, double extent, std::int64_t count, std::int64_t size,
                         DType dtype) {
  const Array x =
      start + (arange(0, count, 1, dtype) + 0.5) * (extent / static_cast<double>(count));
  return where((x < -1) | (x > size), -2, clip(x, 0, size - 1));
}

Results roi_align(const Call& call) {
  const Array images = wide(call.of_rank(0, 4));
  const std::vector<float> corners = regions_of(call, 4);
  const Dims owners = call.integers(2);
  if (4 * owners.size() != corners.size())
    fail<ShapeError>("needs one batch index for each region");
  const Dims bins{call.count("output_height", 1), call.count("output_width", 1)};
  const double scale = call.real("spatial_scale", 1);
  const bool is_shifted =
      call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";

  std::vector<Array> regions;
  for (std::size_t region = 0; region < owners.size(); ++region) {
    Shape shape{images.shape(1)};
    std::vector<Array> coordinates;
    for (int axis = 0; axis < 2; ++axis) {
      const double start = corners[4 * region + 1 - axis] * scale;
      const double extent =
          std::max(corners[4 * region + 3 - axis] * scale - start, is_shifted ? -infinity : 1.0);
      const std::int64_t given = call.integer("sampling_ratio", 0);
      const auto needed =
          Scalar(std::ceil(extent / static_cast<double>(bins[axis]))).as<std::int64_t>();
      const std::int64_t per_bin = given > 0 ? given : needed;
      if (per_bin < 1) break;
      shape.push_back(bins[axis]);
      shape.push_back(per_bin);
      coordinates.push_back(sample_coordinates(start - (is_shifted ? 0.5 : 0), extent,
                                               bins[axis] * per_bin, images.shape(2 + axis),
                                               images.dtype()));
    }
    // A region with no area has no samples, unless their number is given.
    if (coordinates.size() < 2) {
      regions.push_back(zeros({images.shape(1), bins[0], bins[1]}, images.dtype()));
      continue;
    }
    std::vector<Taps> taps;
    for (const Array& grid : meshgrid(coordinates, "ij"))
      taps.push_back(taps_at(reshape(grid, {1, grid.size()}), "linear"));
    const Array image = expand_dims(images[owners[region]], 0);
    // The maximum is over the weighted corners, and not over their sums, as in ONNX Runtime.
    regions.push_back(
        call.choice("mode", {"avg", "max"}) == "avg"
            ? mean(reshape(sampled(image, taps), shape), {2, 4})
            : max(reshape(max(stack(weighted_pixels(image, taps)), 0), shape), {2, 4}));
  }
  return stacked(regions, call[0], bins);
}

Results max_roi_pool(const Call& call) {
  const Array& images = call.of_rank(0, 4);
  const std::vector<float> rows = regions_of(call, 5);
  const Dims bins = call.list("pooled_shape", 2, 1);
  std::vector<Array> regions;
  for (const float* row = rows.data(); row != rows.data() + rows.size(); row += 5) {
    Array x = images[Scalar(row[0]).as<std::int64_t>()];
    for (int axis = 0; axis < 2; ++axis) {
      const auto corner = [&](int i) {
        return std::llround(row[i - axis] * call.real("spatial_scale", 1));
      };
      const std::int64_t start = corner(2);
      const std::int64_t extent = std::max<std::int64_t>(corner(4) - start + 1, 1);
      std::vector<Array> strips;
      for (std::int64_t bin = 0; bin < bins[axis]; ++bin) {
        const auto inside = [&](std::int64_t place) {
          return std::clamp<std::int64_t>(start + place, 0, x.shape(1 + axis));
        };
        const Array strip = slice_axis(
            x, 1 + axis,
            {inside(bin * extent / bins[axis]), inside(divide_up((bin + 1) * extent, bins[axis]))});
        strips.push_back(strip.size() > 0 ? max(strip, 1 + axis) : sum(strip, 1 + axis));
      }
      x = stack(strips, 1 + axis);
    }
    regions.push_back(x);
  }
  return stacked(regions, images, bins);
}

constexpr auto detection_table = std::to_array<Operator>({
    {"MaxRoiPool", max_roi_pool, Operator::all_but_first, Nature::reads_data},
    {"NonMaxSuppression", non_max_suppression, 0, Nature::reads_data},
    {"RoiAlign", roi_align, Operator::all_but_first, Nature::reads_data},
});

}  // namespace

Family detection_operators() { return detection_table; }

}  // namespace plait::onnx
