#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

#include "plait/core/array.h"

namespace plait {

/// As in NumPy.
struct PrintOptions {
  /// The most digits after the point.
  int precision = 8;
  /// An array with more elements than this shows only `edgeitems` at each end of an axis.
  std::int64_t threshold = 1000;
  std::int64_t edgeitems = 3;
  std::int64_t linewidth = 75;
  /// Whether small numbers are rounded to zero, and not put in scientific notation.
  bool suppress = false;
};

PLAIT_API PrintOptions get_printoptions();
PLAIT_API void set_printoptions(const PrintOptions& options);

/// The elements, as NumPy's `str` lays them out.
PLAIT_API std::string to_string(const Array& x, const PrintOptions& options = get_printoptions());
PLAIT_API std::ostream& operator<<(std::ostream& stream, const Array& x);
/// The same with commas and the dtype, as NumPy's `repr` has them.
PLAIT_API std::string repr(const Array& x);

/// For debugging: the shape, strides, offset, dtype, device and order, and some of the storage's
/// elements as they lie in memory.
PLAIT_API std::string describe(const Array& x, std::int64_t start = 0, std::int64_t count = 16);

}  // namespace plait
