#include "compiler/walk.h"

#include <algorithm>

namespace plait {

Walk Walk::of(const Layout& layout, const Shape& shape, const Dims& order) {
  Walk walk;
  walk.offset = layout.offset;
  const std::int64_t added = std::ssize(shape) - layout.rank();
  for (std::size_t place = order.size(); place-- > 0;) {
    const std::int64_t axis = order[place] - added;
    const bool steps = axis >= 0 && layout.shape[axis] != 1;
    walk.nest_in({shape[order[place]], steps ? layout.strides[axis] : 0});
  }
  return walk;
}

void Walk::nest_in(Run run) {
  if (run.size == 1) return;
  if (!runs.empty() && runs.back().size * runs.back().stride == run.stride) {
    runs.back().size *= run.size;
  } else {
    runs.push_back(run);
  }
}

std::optional<Walk> Walk::repeating(std::int64_t inner, std::int64_t times) const {
  Walk result{{}, offset};
  for (const Run& run : runs) {
    const std::int64_t within = std::min(run.size, inner);
    if (run.size % within != 0 || inner % within != 0) return std::nullopt;
    result.nest_in({within, run.stride});
    inner /= within;
    if (inner == 1) result.nest_in({std::exchange(times, 1), 0});
    result.nest_in({run.size / within, run.stride * within});
  }
  result.nest_in({times, 0});
  return result;
}

bool Grid::cut(std::int64_t points) {
  const std::int64_t* above = std::lower_bound(cuts_.begin(), cuts_.end(), points);
  if (above != cuts_.end() && *above == points) return true;
  if (above != cuts_.end() && *above % points != 0) return false;
  if (above != cuts_.begin() && points % above[-1] != 0) return false;
  cuts_.insert(above, points);
  return true;
}

bool Grid::fit(const Walk& walk) {
  std::int64_t points = 1;
  return std::all_of(walk.runs.begin(), walk.runs.end(),
                     [&](const Walk::Run& run) { return cut(points *= run.size); });
}

bool Grid::fit(const Grid& other) {
  return std::all_of(other.cuts_.begin(), other.cuts_.end(),
                     [&](std::int64_t points) { return cut(points); });
}

bool Grid::has_cut_between(std::int64_t low, std::int64_t high) const {
  return std::any_of(cuts_.begin(), cuts_.end(),
                     [&](std::int64_t points) { return low < points && points < high; });
}

Shape Grid::shape() const {
  Shape shape = cuts_;
  for (std::size_t i = 1; i < cuts_.size(); ++i) shape[i] /= cuts_[i - 1];
  std::reverse(shape.begin(), shape.end());
  return shape;
}

Dims Grid::strides(const Walk& walk) const {
  Dims strides = cuts_;
  const Walk::Run* run = walk.runs.begin();
  std::int64_t run_start = 1;
  std::int64_t axis_start = 1;
  for (std::size_t i = 0; i < cuts_.size(); axis_start = cuts_[i++]) {
    if (axis_start == run_start * run->size) run_start *= (run++)->size;
    strides[cuts_.size() - 1 - i] = run->stride * (axis_start / run_start);
  }
  return strides;
}

}  // namespace plait
