#pragma once

#include "core/parallel.h"

namespace plait {

inline constexpr int max_threads = 1024;

/// Runs `body` over [0, count) on this thread and on up to `threads - 1` idle workers, in ranges of
/// `grain` items or more, and then throws the first exception that any met.
///
/// The nth thread starts on the nth part of the range, so it finds in its own cache what it wrote
/// in the call before. One that is done helps the others, so none waits for a thread that has no
/// CPU.
void share_out(std::int64_t count, std::int64_t grain, int threads, RangeFunction body);

}  // namespace plait
