#pragma once

#include "ir/backend.h"

namespace plait::cpu_backend {

/// Runs one op now. Preparing a kernel costs more than a small array's work, so the commonest ops
/// run as one loop, and each thread keeps the kernels that it last prepared for the others.
void run_eagerly(const Backend& backend, const Op& op, InputTypes inputs, const ArrayType& result,
                 Buffers buffers);

}  // namespace plait::cpu_backend
