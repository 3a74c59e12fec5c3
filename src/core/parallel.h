#pragma once

#include <cstdint>
#include <optional>

#include "core/function_ref.h"
#include "plait/core/export.h"

namespace plait {

using RangeFunction = FunctionRef<void(std::int64_t begin, std::int64_t end)>;

/// Work of fewer CPU cycles than this is done sooner than another thread could join it.
inline constexpr std::int64_t min_parallel_cycles = 10'000;

/// While it lives, this thread's ops use no more than so many threads.
class ThreadLimit {
 public:
  explicit ThreadLimit(std::optional<int> count);
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  int outer_;
};

PLAIT_API void run_on_threads(std::int64_t count, std::int64_t cycles, RangeFunction body);

/// Calls `body` on ranges that cover [0, count), on several threads if the work is worth it.
/// `cycles` is a rough cost of all of it. The ranges vary from run to run, so the result for an
/// item must not depend on the range that it falls in.
inline void parallel_for(std::int64_t count, std::int64_t cycles, RangeFunction body) {
  if (count > 1 && cycles >= min_parallel_cycles) return run_on_threads(count, cycles, body);
  if (count > 0) body(0, count);
}

}  // namespace plait
