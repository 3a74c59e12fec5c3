#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "plait/core/export.h"
#include "plait/core/small_vector.h"

namespace plait {

/// One integer for each axis.
using Dims = SmallVector<std::int64_t, 6>;
using Shape = Dims;

inline constexpr int max_rank = 64;

/// Formats as Python does: `(2, 3)`, `(5,)`.
PLAIT_API std::string to_string(const Dims& dims);

/// The number of elements. Throws for negative sizes, too many axes or overflow.
PLAIT_API std::int64_t checked_size(const Shape& shape);

/// Where each element of an array lies in its storage. All counts are in elements.
struct PLAIT_API Layout {
  /// The half-open range of storage between the lowest and the highest element.
  struct Span {
    std::int64_t begin;
    std::int64_t end;
  };

  static Layout row_major(const Shape& shape);
  /// Without gaps, and with the axes nested as in `order`, outermost first.
  static Layout dense(const Shape& shape, const Dims& order);

  int rank() const { return static_cast<int>(shape.size()); }
  std::int64_t size() const {
    std::int64_t count = 1;
    for (const std::int64_t extent : shape) count *= extent;
    return count;
  }
  Span span() const;

  bool is_row_major() const;
  /// Whether the elements fill their span, in some order of the axes and with positive strides.
  bool is_dense() const;
  /// Whether a zero stride makes several indices name one element.
  bool is_broadcast() const;
  /// The axes from the largest stride to the smallest. Those that never step keep their places.
  Dims memory_order() const;

  Layout permuted(const Dims& axes) const;
  /// Repeats along new leading axes and those of size 1. The shapes must be compatible.
  Layout broadcast(const Shape& target) const;
  /// The same elements in row-major order under a new shape, if strides can express that.
  std::optional<Layout> reshaped(const Shape& target) const;

  /// Whether both have one shape and step alike. The stride of an axis of size 1 means nothing.
  bool steps_like(const Layout& other) const;
  bool operator==(const Layout& other) const { return offset == other.offset && steps_like(other); }

  Shape shape;
  Dims strides;
  std::int64_t offset = 0;
};

}  // namespace plait
