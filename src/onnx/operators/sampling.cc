#include "onnx/operators/sampling.h"

namespace plait::onnx {

Array cubic_weight(const Array& distance, double a) {
  const Array& d = distance;
  return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1,
               where(d < 2, (((d - 5) * d + 8) * d - 4) * a, 0));
}

Taps taps_at(const Array& coordinates, std::string_view mode) {
  if (mode == "nearest") return {{round(coordinates), ones_like(coordinates)}};
  const Array below = floor(coordinates);
  const Array rest = coordinates - below;
  if (mode == "linear") return {{below, 1 - rest}, {below + 1, rest}};
  Taps taps;
  for (int i = -1; i <= 2; ++i) taps.push_back({below + i, cubic_weight(abs(rest - i), -0.75)});
  return taps;
}

std::vector<Array> weighted_pixels(const Array& image, const std::vector<Taps>& taps) {
  struct Corner {
    Array index;
    Array weight;
    Array is_inside;
  };
  std::vector<Corner> corners{{zeros({1, 1}, int64), ones({}, image.dtype()), full({}, true)}};
  for (int axis = 0; axis < std::ssize(taps); ++axis) {
    const std::int64_t size = image.shape(2 + axis);
    std::vector<Corner> finer;
    for (const Tap& tap : taps[axis]) {
      const Array is_inside = (tap.place >= 0) & (tap.place < size);
      const Array index = astype(where(is_inside, tap.place, 0), int64);
      for (const Corner& corner : corners)
        finer.push_back({corner.index * size + index, corner.weight * tap.weight,
                         corner.is_inside & is_inside});
    }
    corners = std::move(finer);
  }
  const Array flat =
      reshape(image, {image.shape(0), image.shape(1), count_between(image, 2, image.ndim())});
  std::vector<Array> terms;
  for (const auto& [index, weight, is_inside] : corners) {
    const Array pixels = take_along_axis(flat, expand_dims(index, 1), 2);
    terms.push_back(
        where(expand_dims(is_inside, -2), pixels * expand_dims(cast_like(weight, image), -2), 0));
  }
  return terms;
}

Array sampled(const Array& image, const std::vector<Taps>& taps) {
  Array total;
  for (const Array& term : weighted_pixels(image, taps)) total = plus(term, total);
  return total;
}

}  // namespace plait::onnx
