#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string_view>

#include "core/fail.h"
#include "plait/core/array.h"

namespace plait {

/// A set of axes, one bit each.
using AxisMask = std::uint64_t;

constexpr AxisMask axis_bit(std::int64_t axis) { return AxisMask{1} << axis; }
constexpr bool has_axis(AxisMask mask, std::int64_t axis) { return (mask & axis_bit(axis)) != 0; }

/// Checks an axis that may count from the end, and gives it counted from the start.
inline int normalize_axis(std::string_view op, std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail<ShapeError>("{}: axis {} is out of range for an array of {} axes", op, axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

/// Checks a list of axes, which must be distinct.
inline AxisMask axis_mask(std::string_view op, const Dims& axes, int rank) {
  if (rank > max_rank) fail<ShapeError>("{}: an array can have {} axes at most", op, max_rank);
  AxisMask mask = 0;
  for (const std::int64_t axis : axes) {
    const int index = normalize_axis(op, axis, rank);
    if (has_axis(mask, index)) fail<ShapeError>("{}: axes {} name one axis twice", op, axes);
    mask |= axis_bit(index);
  }
  return mask;
}

/// The same, or all axes if there is no list.
inline AxisMask axis_mask(std::string_view op, const Axes& axes, int rank) {
  return axes.list   ? axis_mask(op, *axes.list, rank)
         : rank == 0 ? 0
                     : ~AxisMask{0} >> (max_rank - rank);
}

/// Checks that `axes` names each axis of `shape` once, and gives them counted from the start.
inline Dims checked_order(std::string_view op, const Shape& shape, Dims axes) {
  if (axes.size() != shape.size())
    fail<ShapeError>("{}: shape {} cannot take the axes {}", op, shape, axes);
  const int rank = static_cast<int>(shape.size());
  axis_mask(op, axes, rank);
  for (std::int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  return axes;
}

/// The product of the sizes of some axes.
inline std::int64_t count_over(const Shape& shape, AxisMask axes) {
  std::int64_t count = 1;
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    count *= has_axis(axes, axis) ? shape[axis] : 1;
  return count;
}

/// 0, 1, ..., rank - 1.
inline Dims all_axes(int rank) {
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// The axes from the outermost in memory to the innermost.
inline Dims axes_in(Order order, int rank) {
  Dims axes = all_axes(rank);
  if (order == Order::column_major) std::reverse(axes.begin(), axes.end());
  return axes;
}

/// The permutation that undoes `order`.
inline Dims inverse_order(const Dims& order) {
  Dims inverse = order;
  for (int place = 0; place < std::ssize(order); ++place) inverse[order[place]] = place;
  return inverse;
}

/// The axis order of images in memory: batch, then space, then channels.
inline Dims channels_last(int rank) {
  Dims order{0};
  for (int axis = 2; axis < rank; ++axis) order.push_back(axis);
  order.push_back(1);
  return order;
}

}  // namespace plait
