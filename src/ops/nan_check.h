#pragma once

#include "ir/evaluate.h"

namespace plait {

/// Whether this thread is in a `NanCheck` scope.
bool is_checking_nans();
/// Throws if `result` holds a NaN and none of the inputs does.
void check_nans(const Op& op, const Inputs& inputs, const Array& result);

}  // namespace plait
