#pragma once

// Functions that find which bin, interval or distinct value each element falls on. Those whose
// result has a size that depends on the values cannot be traced.

#include <optional>
#include <utility>

#include "plait/core/array.h"

namespace plait {

/// How often each of 0, 1, 2, ... occurs in a vector of integers, or the sum of the weights of
/// each.
PLAIT_API Array bincount(const Array& x, const Array& weights = {}, std::int64_t minlength = 0);

/// The count, or the sum of the weights, in each bin, and the bins' edges. A bin holds its left
/// edge, and the last its right one too. `bins` is the increasing edges, or a number of equal bins
/// over `range`, which is otherwise that of `x`. With `density`, the result integrates to 1.
PLAIT_API std::pair<Array, Array> histogram(const Array& x, const Operand& bins = 10,
                                            std::optional<std::pair<double, double>> range = {},
                                            const Array& weights = {}, bool density = false);

/// The piecewise linear function through the points (xp, fp), at `x`. `xp` increases. Outside it
/// the function is `left` and `right`, or else flat.
PLAIT_API Array interp(const Array& x, const Array& xp, const Array& fp,
                       std::optional<Scalar> left = {}, std::optional<Scalar> right = {});

/// The distinct values of an array, sorted. Each NaN is distinct.
struct Unique {
  Array values;
  /// Where each first occurs in the flattened array.
  Array indices;
  /// For each element, the index of its value.
  Array inverse_indices;
  Array counts;
};

PLAIT_API Unique unique_all(const Array& x);
PLAIT_API Array unique_values(const Array& x);
/// The values, and their counts or the inverse indices.
PLAIT_API std::pair<Array, Array> unique_counts(const Array& x);
PLAIT_API std::pair<Array, Array> unique_inverse(const Array& x);

/// Whether each element of `x` is among `values`.
PLAIT_API Array isin(const Operand& x, const Operand& values, bool invert = false);

}  // namespace plait
