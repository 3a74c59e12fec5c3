#pragma once

// The partial derivatives of the scalar definitions, as data. That lets a rule evaluate just the
// one it needs, and lets the record see which values it must keep.

#include <span>
#include <vector>

#include "ir/scalar_function.h"
#include "plait/core/array.h"

namespace plait {

/// An expression in a function's inputs and its result.
struct Formula {
  enum class Term : std::uint8_t { number, variable, call };
  /// The inputs are variables 0, 1 and 2.
  static constexpr int result_variable = max_arity;

  Formula(double value) : term(Term::number), number(value) {}

  /// The variables that it uses, one bit each.
  unsigned variables() const;
  /// Numbers become arrays of the dtype and on the device of `like`.
  Array evaluate(std::span<const Array> values, const Array& like) const;

  Term term;
  double number = 0;
  int variable = 0;
  ScalarFunction function{};
  std::vector<Formula> arguments;
};

/// The partial derivative of a function from floats to floats.
const Formula& partial_derivative(ScalarFunction function, std::size_t input);

}  // namespace plait
