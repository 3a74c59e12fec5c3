#include "core/parallel.h"

#include <atomic>
#include <charconv>
#include <cstdlib>
#include <optional>

#include "core/fail.h"
#include "core/system.h"
#include "core/thread_pool.h"
#include "plait/core/runtime.h"

namespace plait {
namespace {

std::atomic<int> thread_count{0};  // Read from the environment on first use.
thread_local int thread_limit = max_threads;

int initial_thread_count() {
  const char* setting = std::getenv("PLAIT_NUM_THREADS");
  if (!setting || !*setting) return system::usable_cpus();
  const std::string_view digits = setting;
  int count = 0;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), count).ptr;
  if (*end != '\0' || count < 1 || count > max_threads) {
    fail<ValueError>(R"(PLAIT_NUM_THREADS must be from 1 to {}, got "{}")", max_threads, digits);
  }
  return count;
}

}  // namespace

int get_num_threads() {
  if (thread_count.load(std::memory_order_relaxed) == 0) thread_count = initial_thread_count();
  return std::min(thread_count.load(std::memory_order_relaxed), thread_limit);
}

ThreadLimit::ThreadLimit(std::optional<int> count) : outer_(thread_limit) {
  if (count && *count < 1) fail<ValueError>("needs 1 thread or more, got {}", *count);
  thread_limit = std::min(outer_, count.value_or(max_threads));
}

ThreadLimit::~ThreadLimit() { thread_limit = outer_; }

void set_num_threads(int count) {
  if (count < 1 || count > max_threads) {
    fail<ValueError>("set_num_threads: needs a count from 1 to {}, got {}", max_threads, count);
  }
  thread_count = count;
}

void run_on_threads(std::int64_t count, std::int64_t cycles, RangeFunction body) {
  const int threads = get_num_threads();
  if (threads == 1) return body(0, count);
  share_out(count, std::max<std::int64_t>(count / (2 * cycles / min_parallel_cycles), 1), threads,
            body);
}

}  // namespace plait
