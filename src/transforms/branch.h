#pragma once

#include "transforms/closure.h"

namespace plait {

using Arm = FunctionRef<Arrays()>;

/// What the first arm gives if a bool of no axes is true, and otherwise what the second does, as
/// one op. With `may_be_batched`, a result may have lanes in one arm alone.
PLAIT_API Arrays branch(const Array& condition, Arm if_true, Arm if_false,
                        bool may_be_batched = false);

/// What `arm` gives, as one op that keeps only its inputs for a derivative, and computes the rest
/// again.
Arrays recomputed(Arm arm);

}  // namespace plait
