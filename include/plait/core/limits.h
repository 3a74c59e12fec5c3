#pragma once

// Bounds on the time and the memory of calls. docs/reliability.md says where they are checked.

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

#include "plait/core/export.h"

namespace plait {

/// Lets one thread stop the calls of others. Copies are the same token.
class PLAIT_API CancelToken {
 public:
  CancelToken();

  /// It is safe in a signal handler.
  void cancel() const { *is_cancelled_ = true; }
  bool is_cancelled() const { return *is_cancelled_; }

 private:
  std::shared_ptr<std::atomic<bool>> is_cancelled_;
};

struct Limits {
  /// From the start of the scope.
  std::optional<double> seconds{};
  /// How many more bytes of the host's memory may be held than at that start.
  std::optional<std::int64_t> memory{};
  std::optional<CancelToken> token{};
};

/// While one lives, this thread's calls throw `MemoryError` rather than pass its memory, and
/// `CancelledError` soon after its time is up or its token is cancelled. Outer scopes still hold.
class PLAIT_API LimitScope {
 public:
  explicit LimitScope(Limits limits);
  LimitScope(const LimitScope&) = delete;
  LimitScope& operator=(const LimitScope&) = delete;
  ~LimitScope();

  /// What this thread has taken since the start, less what it has given back.
  std::int64_t memory_used() const { return memory_used_; }

 private:
  friend class Meter;

  Limits limits_;
  /// In seconds, on a steady clock.
  double start_;
  std::int64_t memory_used_ = 0;
  LimitScope* outer_;
};

/// Has long work call `check` on the thread that asked for it, about 20 times a second. What that
/// throws stops the work. Python's handling of Ctrl-C is one.
PLAIT_API void set_interrupt_check(void (*check)());

}  // namespace plait
