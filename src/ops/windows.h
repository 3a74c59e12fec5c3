#pragma once

#include "plait/ops/windows.h"

namespace plait::nn {

/// The element of `values` at the first greatest key of each window. Both are alike, and of a float
/// that is not narrow.
Array at_window_maxima(const Array& values, const Array& keys, const Dims& kernel_size,
                       const PoolOptions& options);

}  // namespace plait::nn
