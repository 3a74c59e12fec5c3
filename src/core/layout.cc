#include "plait/core/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/fail.h"

namespace plait {

std::string to_string(const Dims& dims) {
  const std::string list = listed(dims, [](std::int64_t size) { return std::to_string(size); });
  return "(" + list + (dims.size() == 1 ? ",)" : ")");
}

std::string to_string(const ArrayType& type) {
  return text(type.device == cpu ? "{} {}" : "{} {} on {}", type.dtype, type.shape(), type.device);
}

std::int64_t checked_size(const Shape& shape) {
  // Leaves room to count the bytes of the widest dtype.
  constexpr std::int64_t max_size = std::int64_t{1} << 58;
  if (shape.size() > max_rank) {
    fail<ShapeError>("an array can have {} axes at most, got {}", max_rank, shape.size());
  }
  std::int64_t product = 1;  // Without the zeros, so that an empty array's strides fit too.
  bool is_empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) fail<ShapeError>("shape {} has a negative size", shape);
    if (size == 0) {
      is_empty = true;
    } else if (__builtin_mul_overflow(product, size, &product) || product > max_size) {
      fail<ShapeError>("shape {} has too many elements", shape);
    }
  }
  return is_empty ? 0 : product;
}

Layout Layout::row_major(const Shape& shape) {
  checked_size(shape);
  Layout layout{shape, shape};
  std::int64_t stride = 1;
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    layout.strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return layout;
}

Layout Layout::dense(const Shape& shape, const Dims& order) {
  checked_size(shape);
  Layout layout{shape, shape};
  std::int64_t stride = 1;
  for (int place = layout.rank() - 1; place >= 0; --place) {
    layout.strides[order[place]] = stride;
    stride *= std::max<std::int64_t>(shape[order[place]], 1);
  }
  return layout;
}

Layout::Span Layout::span() const {
  Span span{offset, offset + 1};
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 0) return {offset, offset};
    (strides[axis] < 0 ? span.begin : span.end) += (shape[axis] - 1) * strides[axis];
  }
  return span;
}

bool Layout::is_row_major() const {
  std::int64_t expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return size() == 0;
    expected *= shape[axis];
  }
  return true;
}

bool Layout::is_dense() const { return is_row_major() || permuted(memory_order()).is_row_major(); }

bool Layout::is_broadcast() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (strides[axis] == 0 && shape[axis] > 1) return size() > 0;
  }
  return false;
}

Dims Layout::memory_order() const {
  Dims order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  const auto steps = [&](int axis) { return shape[axis] > 1 && strides[axis] != 0; };
  for (int outer = 0; outer < rank(); ++outer) {
    if (!steps(outer)) continue;
    for (int inner = outer + 1; inner < rank(); ++inner) {
      if (steps(inner) && std::abs(strides[order[inner]]) > std::abs(strides[order[outer]])) {
        std::swap(order[outer], order[inner]);
      }
    }
  }
  return order;
}

Layout Layout::permuted(const Dims& axes) const {
  Layout result = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    result.shape[axis] = shape[axes[axis]];
    result.strides[axis] = strides[axes[axis]];
  }
  return result;
}

Layout Layout::broadcast(const Shape& target) const {
  Layout result{target, Dims(target.size()), offset};
  const int added = result.rank() - rank();
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1) result.strides[added + axis] = strides[axis];
  }
  return result;
}

std::optional<Layout> Layout::reshaped(const Shape& target) const {
  Layout result = row_major(target);
  result.offset = offset;
  if (is_row_major()) return result;

  // From the inside out, each new axis takes its size from a run of evenly spaced elements.
  int source = rank();
  std::int64_t run = 1;
  std::int64_t stride = 1;
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    while (run % target[axis] != 0) {
      if (shape[--source] == 1) continue;
      if (run == 1) stride = strides[source];
      if (strides[source] != run * stride) return std::nullopt;
      run *= shape[source];
    }
    result.strides[axis] = stride;
    stride *= target[axis];
    run /= target[axis];
  }
  return result;
}

bool Layout::steps_like(const Layout& other) const {
  if (rank() != other.rank()) return false;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != other.shape[axis]) return false;
    if (shape[axis] > 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

}  // namespace plait
