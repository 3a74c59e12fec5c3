#include "core/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>

#include "core/allocator.h"
#include "core/fail.h"
#include "core/meter.h"
#include "core/system.h"
#include "plait/core/runtime.h"

#ifdef PLAIT_SANITIZE_THREAD
#include <sanitizer/tsan_interface.h>
#endif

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

/// The thread sanitizer cannot see how oneTBB orders work, so it is told, and does not watch this
/// file.
void hand_on([[maybe_unused]] void* place) {
#ifdef PLAIT_SANITIZE_THREAD
  __tsan_release(place);
#endif
}

void take_over([[maybe_unused]] void* place) {
#ifdef PLAIT_SANITIZE_THREAD
  __tsan_acquire(place);
#endif
}

/// A range that some threads work through. Each has a share of it.
class Job {
 public:
  Job(std::int64_t count, std::int64_t cycles, int threads, RangeFunction body)
      : body_(body),
        is_long_(cycles > Meter::period),
        grain_(std::max<std::int64_t>(count / (2 * cycles / min_parallel_cycles), 1)),
        most_(std::max<std::int64_t>(count / (cycles / Meter::period + 1), 1)),
        shares_(std::min<std::int64_t>(threads, count / grain_)) {
    for (std::int64_t i = 0; i < size(); ++i) {
      shares_[i].next.store(count * i / size(), std::memory_order_relaxed);
      shares_[i].end = count * (i + 1) / size();
    }
    hand_on(&body_);
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { take_over(&shares_); }

  std::int64_t size() const { return std::ssize(shares_); }

  /// The nth thread starts on the nth share, so that it finds in its own cache what it wrote in the
  /// call before. One that is done helps the others.
  void work(std::int64_t first) {
    take_over(&body_);
    const Meter::Pause pause;  // This may be another caller's thread, with limits of its own.
    try {
      for (std::int64_t i = 0; i < size(); ++i) finish(shares_[(first + i) % size()]);
    } catch (...) {
      for (Share& share : shares_) share.next = share.end;
      hand_on(&shares_);
      throw;
    }
    hand_on(&shares_);
  }

 private:
  /// What is left of one thread's part.
  struct alignas(memory::alignment) Share {
    std::atomic<std::int64_t> next;
    std::int64_t end;
  };

  /// Takes ever smaller pieces, so that there are few, and yet the threads end together.
  void finish(Share& share) const {
    for (std::int64_t begin = share.next.load(std::memory_order_relaxed); begin < share.end;) {
      const std::int64_t wanted = size() == 1 ? most_ : std::max(grain_, (share.end - begin) / 3);
      const std::int64_t stop = std::min(begin + std::min(wanted, most_), share.end);
      if (!share.next.compare_exchange_weak(begin, stop, std::memory_order_relaxed)) continue;
      body_(std::exchange(begin, stop), stop);
      if (is_long_) caller_.check();
    }
  }

  Meter::Pause caller_;
  RangeFunction body_;
  bool is_long_;
  std::int64_t grain_;
  std::int64_t most_;
  memory::Vector<Share> shares_;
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
  Meter::spend(cycles);
  const int threads = is_forked ? 1 : get_num_threads();
  Job job(count, cycles, threads, body);
  if (threads == 1) return job.work(0);
  const auto work = [&](std::int64_t first) { job.work(first); };
  // This gives every thread the caller's rounding mode.
  tbb::task_group_context context(tbb::task_group_context::isolated,
                                  tbb::task_group_context::fp_settings);
  thread_local std::pair<int, tbb::task_arena*> last{};
  if (last.first != threads) last = {threads, &arena_of(threads)};
  last.second->execute([&] {
    tbb::parallel_for(std::int64_t{0}, job.size(), work, tbb::static_partitioner(), context);
  });
}

}  // namespace plait
