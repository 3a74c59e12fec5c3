#pragma once

#include <span>

#include "ir/primitives.h"

namespace plait {

/// What a rule has to work with. Rules are made of ordinary ops, so they have derivatives too.
struct Pullback {
  /// The gradient of the op's result.
  const Array& gradient;
  /// Which input's gradient is wanted.
  std::size_t input;
  std::span<const ArrayType> input_types;
  /// The first three inputs and then the result. Only those that `needed_values` named are set.
  std::span<const Array> values;
};

inline constexpr std::size_t result_value = max_arity;

/// The entries of `Pullback::values` that the gradient of one input needs, one bit each.
unsigned needed_values(const Op& op, std::size_t input);

/// The gradient of one input, or null for zero.
Array pull_back(const Op& op, const Pullback& context);

}  // namespace plait
