#pragma once

#include "ir/backend.h"

namespace plait::cpu_backend {

/// Runs the commonest eager ops as one loop, where preparing a kernel would cost more than a small
/// array's work. Returns false, having done nothing, for the others.
bool run_directly(const Op& op, InputTypes inputs, const ArrayType& result, Buffers buffers);

}  // namespace plait::cpu_backend
