#include "core/meter.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "core/system.h"

namespace plait {
namespace {

struct ThreadState {
  LimitScope* innermost = nullptr;
  /// The cycles until the next check.
  std::int64_t credit = Meter::period;
  bool is_paused = false;
  double last_interrupt_check = 0;
};

thread_local ThreadState state;
std::atomic<void (*)()> interrupt_check{nullptr};

}  // namespace

CancelToken::CancelToken() : is_cancelled_(std::make_shared<std::atomic<bool>>()) {}

LimitScope::LimitScope(Limits limits)
    : limits_(std::move(limits)), start_(system::steady_seconds()), outer_(state.innermost) {
  if (!(limits_.seconds.value_or(0) >= 0) || limits_.memory.value_or(0) < 0)
    fail<ValueError>("a limit of time or of memory must be 0 or more");
  state.innermost = this;
  state.credit = 0;
}

LimitScope::~LimitScope() { state.innermost = outer_; }

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

void Meter::check(const LimitScope* scope, bool is_own_thread) {
  const double now = system::steady_seconds();
  for (; scope; scope = scope->outer_) {
    const auto& [seconds, memory, token] = scope->limits_;
    if (token && token->is_cancelled()) fail<CancelledError>("the call was cancelled");
    if (seconds && now - scope->start_ >= *seconds)
      fail<CancelledError>("the call passed its limit of {} seconds", *seconds);
  }
  const auto hook = interrupt_check.load();
  if (!hook || !is_own_thread || now - state.last_interrupt_check < 0.05) return;
  state.last_interrupt_check = now;
  hook();
}

void Meter::check() {
  if (state.is_paused) return;
  check(state.innermost, true);
  state.credit = period;
}

void Meter::spend(std::int64_t cycles) {
  if (!state.is_paused && (state.credit -= std::min(cycles, period)) <= 0) check();
}

void Meter::take_memory(std::int64_t bytes) {
  for (const LimitScope* scope = state.innermost; scope; scope = scope->outer_) {
    if (const auto& limit = scope->limits_.memory; limit && bytes > *limit - scope->memory_used_)
      fail<MemoryError>("{} more bytes would pass the memory limit of {}", bytes, *limit);
  }
  return_memory(-bytes);
}

void Meter::return_memory(std::int64_t bytes) noexcept {
  for (LimitScope* scope = state.innermost; scope; scope = scope->outer_)
    scope->memory_used_ -= bytes;
}

Meter::Pause::Pause()
    : thread_(&state),
      scope_(std::exchange(state.innermost, nullptr)),
      was_paused_(std::exchange(state.is_paused, true)) {}

Meter::Pause::~Pause() {
  state.innermost = scope_;
  state.is_paused = was_paused_;
}

void Meter::Pause::check() const {
  if (!was_paused_) Meter::check(scope_, thread_ == &state);
}

}  // namespace plait
