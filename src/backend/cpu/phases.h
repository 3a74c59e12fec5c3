#pragma once

#include "backend/cpu/canvas.h"
#include "backend/cpu/kernels.h"

namespace plait::cpu_backend {

/// Whether the transpose of a convolution has strides, and a window that `make_phased_kernel`
/// takes.
bool has_phases(const primitive::Convolution& op);

/// A transpose with stride s spreads its input out among zeros. Of every s results, each meets its
/// own few taps of the window, so each such phase is a plain convolution that multiplies no zero.
KernelPointer make_phased_kernel(const primitive::Convolution& op, Signature& types);

}  // namespace plait::cpu_backend
