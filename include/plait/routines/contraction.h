#pragma once

#include <string>
#include <vector>

#include "plait/core/array.h"

namespace plait {

/// Einstein summation, in NumPy's notation: "ij,jk->ik", "...ii". Operands are contracted in pairs,
/// the cheapest first, each pair as one batched matmul.
PLAIT_API Array einsum(const std::string& subscripts, const std::vector<Array>& operands);

/// Sums products over the last `axes` axes of `a` and the first of `b`, or over the listed pairs.
PLAIT_API Array tensordot(const Array& a, const Array& b, int axes = 2);
PLAIT_API Array tensordot(const Array& a, const Array& b, const Dims& a_axes, const Dims& b_axes);

/// Sums `conj(a) * b` over one axis, which is best counted from the end. The others broadcast.
PLAIT_API Array vecdot(const Array& a, const Array& b, int axis = -1);

}  // namespace plait
