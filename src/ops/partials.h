#pragma once

// The factors that a primitive's gradient and its tangent have in common.

#include "ir/operator.h"
#include "ops/derivative_rules.h"

namespace plait {

/// `seed` through the derivative of a pointwise function for one input, or null for zero. For
/// complex numbers, reverse is the adjoint of forward when they are taken as pairs of reals.
Array through_function(ScalarFunction function, std::size_t input, const Point& at,
                       Direction direction, const Array& seed);

/// For each element, the product of those before it on an axis, or of all the others. Dividing
/// would fail at a zero.
Array products_before(const Array& x, int axis);
Array products_of_others(const Array& x, int axis);

/// The h for which `h[i] = terms[i] + factors[i] * h[i - 1]` along an axis.
Array linear_recurrence(Array terms, Array factors, int axis);

/// Which elements are the extreme of a `max` or a `min`, and how many tie for it.
std::pair<Array, Array> extremes(const primitive::Reduce& op, const Point& at);

Array reversed(const Array& x, int axis);
/// `conj`, at no cost for real numbers.
Array conjugated(const Array& x);

}  // namespace plait
