#pragma once

// Finds how a number that differs between traces follows from the sizes of arrays.

#include <optional>
#include <vector>

#include "plait/core/layout.h"

namespace plait::onnx {

/// A number's value in each trace.
using Series = std::vector<std::int64_t>;

/// `(the product of some sizes + shift) / divisor`, rounded down.
struct Term {
  /// Places in the list of known sizes. One may repeat.
  Dims factors;
  std::int64_t shift = 0;
  std::int64_t divisor = 1;
};

/// `offset`, plus each term times its coefficient.
struct IntegerFormula {
  std::vector<std::pair<std::int64_t, Term>> terms;
  std::int64_t offset = 0;
};

/// `factor * term ^ power`
struct RealFormula {
  double factor;
  Term term;
  double power;
};

/// A formula has three free numbers at most, so each further trace checks it.
std::optional<IntegerFormula> fit_integers(const Series& wanted, const std::vector<Series>& sizes);
std::optional<RealFormula> fit_reals(const std::vector<double>& wanted, double tolerance,
                                     const std::vector<Series>& sizes);

}  // namespace plait::onnx
