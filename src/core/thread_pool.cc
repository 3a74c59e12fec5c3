#include "core/thread_pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <exception>
#include <mutex>
#include <span>
#include <system_error>
#include <thread>

#include "core/allocator.h"
#include "core/system.h"
#include "plait/core/small_vector.h"

namespace plait {
namespace {

using namespace std::chrono_literals;

/// A waiting thread spins, then lets others have its CPU, and then sleeps. Waking one costs tens of
/// microseconds, so it stays up through the gaps between one program's ops.
constexpr auto spin_time = 20us;
constexpr auto wake_time = 500us;

/// False if it is time to sleep.
template <class Condition>
bool wait_awake(Condition is_over) {
  const auto start = std::chrono::steady_clock::now();
  for (int spins = 1; !is_over(); ++spins) {
    system::pause();
    if (spins % 16 != 0) continue;
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > wake_time) return false;
    if (waited > spin_time) std::this_thread::yield();
  }
  return true;
}

/// What is left of one thread's part of a range.
struct alignas(memory::alignment) Share {
  std::atomic<std::int64_t> next;
  std::int64_t end;
};

struct Job {
  void work(std::size_t first) noexcept {
    try {
      for (std::size_t i = 0; i < shares.size(); ++i) finish(*shares[(first + i) % shares.size()]);
    } catch (...) {
      if (!has_failed.test_and_set()) error = std::current_exception();
    }
  }

  /// Takes ever smaller pieces, so that there are few, and yet the threads end together.
  void finish(Share& share) const {
    for (std::int64_t begin = share.next.load(std::memory_order_relaxed); begin < share.end;) {
      const std::int64_t end =
          std::min(begin + std::max(grain, (share.end - begin) / 3), share.end);
      if (!share.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
      body(begin, end);
      begin = end;
    }
  }

  RangeFunction body;
  std::int64_t grain;
  system::FloatMode float_mode = system::FloatMode::current();
  SmallVector<Share*, 8> shares{};
  std::atomic_flag has_failed{};
  std::exception_ptr error{};
};

/// A thread that lives as long as the process. One caller at a time hires it.
class Worker {
 public:
  Worker() { std::thread(&Worker::serve, this).detach(); }

  bool hire() { return !is_hired_.exchange(true, std::memory_order_acquire); }

  void offer(Job& job, std::size_t place) {
    job_ = &job;
    place_ = place;
    enter(State::offered);
  }

  /// Takes the offer back, or else waits until the work is done.
  void release() {
    if (State state = State::offered; !state_.compare_exchange_strong(state, State::idle))
      wait_while(State::working);
    is_hired_.store(false, std::memory_order_release);
  }

  Share share;

 private:
  enum class State : int { idle, offered, working };

  void enter(State state) {
    state_ = state;
    state_.notify_all();
  }

  void wait_while(State state) {
    if (!wait_awake([&] { return state_ != state; })) state_.wait(state);
  }

  void serve() {
    for (;;) {
      wait_while(State::idle);
      if (State state = State::offered; !state_.compare_exchange_strong(state, State::working))
        continue;
      job_->float_mode.adopt();
      job_->work(place_);
      enter(State::idle);
    }
  }

  alignas(memory::alignment) std::atomic<State> state_{State::idle};
  Job* job_ = nullptr;
  std::size_t place_ = 0;
  alignas(memory::alignment) std::atomic<bool> is_hired_{false};
};

class Pool {
 public:
  static Pool& instance() {
    // A forked child has none of the workers, and starts its own.
    static Pool* pool = (system::on_fork(nullptr, nullptr, [] { pool = new Pool; }), new Pool);
    return *pool;
  }

  /// The first `count` workers, or as many as the system will start.
  std::span<Worker* const> workers(int count) {
    if (size_.load(std::memory_order_acquire) < count) {
      const std::lock_guard lock(mutex_);
      try {
        for (; size_ < count; ++size_) workers_[size_] = new Worker;
      } catch (const std::system_error&) {
        count = size_;
      }
    }
    return std::span(workers_).first(count);
  }

  /// The threads that are inside `share_out`. Each has a CPU that a worker cannot have.
  std::atomic<int> callers{0};

 private:
  std::mutex mutex_;
  std::atomic<int> size_{0};
  std::array<Worker*, max_threads> workers_{};
};

}  // namespace

void share_out(std::int64_t count, std::int64_t grain, int threads, RangeFunction body) {
  Pool& pool = Pool::instance();
  const auto workers = pool.workers(threads - 1);
  Share own;
  Job job{body, grain};
  SmallVector<Worker*, 8> hired;
  job.shares.reserve(threads);
  hired.reserve(threads);
  job.shares.push_back(&own);

  const std::int64_t wanted = std::min<std::int64_t>(threads - ++pool.callers, count / grain - 1);
  for (Worker* worker : workers) {
    if (std::ssize(hired) >= wanted) break;
    if (worker->hire()) job.shares.push_back(&hired.push_back(worker)->share);
  }
  const std::int64_t parts = std::ssize(job.shares);
  for (std::int64_t i = 0; i < parts; ++i) {
    job.shares[i]->next.store(count * i / parts, std::memory_order_relaxed);
    job.shares[i]->end = count * (i + 1) / parts;
  }
  for (std::size_t i = 0; i < hired.size(); ++i) hired[i]->offer(job, i + 1);
  job.work(0);
  for (Worker* worker : hired) worker->release();
  --pool.callers;
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace plait
