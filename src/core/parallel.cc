#include "core/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <charconv>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>

#include "core/allocator.h"
#include "core/fail.h"
#include "core/system.h"
#include "plait/core/runtime.h"

namespace plait {
namespace {

constexpr int max_threads = 1024;

std::atomic<int> thread_count{0};  // Read from the environment on first use.
std::atomic<bool> is_forked{false};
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

/// What is left of one thread's part of a range.
struct alignas(memory::alignment) Share {
  /// Takes ever smaller pieces, so that there are few, and yet the threads end together.
  void finish(std::int64_t grain, RangeFunction body) {
    for (std::int64_t begin = next.load(std::memory_order_relaxed); begin < end;) {
      const std::int64_t stop = std::min(begin + std::max(grain, (end - begin) / 3), end);
      if (next.compare_exchange_weak(begin, stop, std::memory_order_relaxed))
        body(std::exchange(begin, stop), stop);
    }
  }

  std::atomic<std::int64_t> next;
  std::int64_t end;
};

/// An arena for each thread count that was used. None is destroyed, as a call may be inside it.
tbb::task_arena& arena_of(int threads) {
  struct Pool {
    std::optional<tbb::global_control> limit;
    tbb::task_arena arena;
  };
  static std::mutex mutex;
  static auto& pools = *new std::map<int, Pool>;

  const std::lock_guard lock(mutex);
  // oneTBB can hang in the child of a process that has used it.
  if (pools.empty()) system::on_fork(nullptr, nullptr, [] { is_forked = true; });
  const auto [pool, is_new] = pools.try_emplace(threads);
  if (is_new) {
    constexpr auto parallelism = tbb::global_control::max_allowed_parallelism;
    if (std::cmp_greater(threads, tbb::global_control::active_value(parallelism))) {
      for (auto& other : pools) other.second.limit.reset();  // The lowest limit would win.
      pool->second.limit.emplace(parallelism, threads);
    }
    pool->second.arena.initialize(threads);
  }
  return pool->second.arena;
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
  if (threads == 1 || is_forked) return body(0, count);
  const std::int64_t grain = std::max<std::int64_t>(count / (2 * cycles / min_parallel_cycles), 1);
  memory::Vector<Share> shares(std::min<std::int64_t>(threads, count / grain));
  const std::int64_t parts = std::ssize(shares);
  for (std::int64_t i = 0; i < parts; ++i) {
    shares[i].next.store(count * i / parts, std::memory_order_relaxed);
    shares[i].end = count * (i + 1) / parts;
  }
  // The nth thread starts on the nth share, so that it finds in its own cache what it wrote in the
  // call before. One that is done helps the others.
  const auto work = [&](std::int64_t first) {
    for (std::int64_t i = 0; i < parts; ++i) shares[(first + i) % parts].finish(grain, body);
  };
  // This gives every thread the caller's rounding mode.
  tbb::task_group_context context(tbb::task_group_context::isolated,
                                  tbb::task_group_context::fp_settings);
  thread_local std::pair<int, tbb::task_arena*> last{};
  if (last.first != threads) last = {threads, &arena_of(threads)};
  last.second->execute(
      [&] { tbb::parallel_for(std::int64_t{0}, parts, work, tbb::static_partitioner(), context); });
}

}  // namespace plait
