#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/core/array.h"

namespace plait {

/// Stable. NaN is greater than every number, so it comes last, or first when descending.
PLAIT_API Array sort(const Array& x, int axis = -1, bool descending = false);
PLAIT_API Array argsort(const Array& x, int axis = -1, bool descending = false);

/// The `k` largest or smallest elements along an axis, in order, and their indices.
PLAIT_API std::pair<Array, Array> top_k(const Array& x, std::int64_t k, int axis = -1,
                                        bool largest = true);

/// Where each value would go in a sorted vector: before its equals on the "left" side, or after
/// them on the "right". `sorter` holds the indices that sort the vector, if it is not sorted.
PLAIT_API Array searchsorted(const Array& sorted, const Operand& values,
                             std::string_view side = "left", const Array& sorter = {});

/// The positions of the non-zero elements: for each axis, or in row-major order. The size of the
/// result depends on the values, so these cannot be traced.
PLAIT_API std::vector<Array> nonzero(const Array& x);
PLAIT_API Array flatnonzero(const Array& x);

}  // namespace plait
