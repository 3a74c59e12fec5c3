#pragma once

#include <string>
#include <vector>

#include "plait/core/export.h"

namespace plait {

/// How many threads one op may use, the caller's included. It starts as `PLAIT_NUM_THREADS`, or
/// else as the number of CPUs that affinity and the cgroup's quota allow.
PLAIT_API int get_num_threads();
PLAIT_API void set_num_threads(int count);

/// The instruction sets that Plait has kernels for and this CPU runs, best first.
PLAIT_API std::vector<std::string> simd_targets();
/// The one in use: `PLAIT_SIMD`, or else the best.
PLAIT_API std::string simd_target();

PLAIT_API const char* version();

}  // namespace plait
