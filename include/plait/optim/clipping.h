#pragma once

#include <vector>

#include "plait/core/array.h"

namespace plait::optim {

/// The gradients, scaled down together so that the 2-norm of them all is `max_norm` at most, and
/// the norm that they had. Null ones stay null.
PLAIT_API std::pair<std::vector<Array>, Array> clip_by_global_norm(
    const std::vector<Array>& gradients, double max_norm);

/// Does that to the gradients that `backward` left, and gives the norm.
PLAIT_API Array clip_grad_norm_(const std::vector<Array>& parameters, double max_norm);
/// Limits each element of those to [-clip_value, clip_value].
PLAIT_API void clip_grad_value_(const std::vector<Array>& parameters, double clip_value);

}  // namespace plait::optim
