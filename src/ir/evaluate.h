#pragma once

#include "ir/primitives.h"

namespace plait {

/// The arrays that an op is applied to, borrowed.
using Inputs = SmallVector<const Array*, 4>;

SmallVector<const ArrayType*, 4> types_of(const Inputs& inputs);

/// Runs an op's kernel on arrays that have elements, and fills `result`. Nothing is recorded.
void evaluate_into(const Op& op, const Inputs& inputs, const Array& result);

/// The same, into a new array.
Array evaluate(const Op& op, const Inputs& inputs, const ArrayType& result);
Array evaluate(const Op& op, const Inputs& inputs);

}  // namespace plait
