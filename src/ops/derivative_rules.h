#pragma once

// The derivatives of the primitives, in both directions. Rules are made of ordinary ops, so they
// have derivatives too. A null array stands for zeros.

#include <span>

#include "ir/primitives.h"

namespace plait {

/// Where a derivative is taken.
struct Point {
  std::span<const ArrayType> input_types;
  /// The first three inputs and then the result. Only those that `needed_values` named are set.
  std::span<const Array> values;
};

inline constexpr std::size_t result_value = max_arity;

/// The entries of `Point::values` that the derivative for one input needs, one bit each.
unsigned needed_values(const Op& op, std::size_t input, DType input_dtype);

/// The gradient of one input, from that of the result.
Array pull_back(const Op& op, const Point& at, std::size_t input, const Array& gradient);
/// The tangent of the result, from those of the inputs. One at least is not null.
Array push_forward(const Op& op, const Point& at, std::span<const Array> tangents);

/// Ops that no derivative rule is asked for: they have no inexact input, no inexact result, or
/// rules of their own.
template <class P>
concept NeverDerived =
    is_one_of<P, primitive::Input, primitive::Constant, primitive::Full, primitive::Iota,
              primitive::ArgReduce, primitive::Random, primitive::Call, primitive::Result>;

}  // namespace plait
