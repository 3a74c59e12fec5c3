#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "plait/core/export.h"

namespace plait {

/// Names one graph of recorded gradients. A default-constructed id is the default graph, which is
/// never released. `BackpropScope` makes the others.
class PLAIT_API BackpropId {
 public:
  BackpropId() = default;

  /// Counts up from 0, the default id. An id that was made earlier is outer.
  std::uint64_t serial() const { return state_ ? state_->serial : 0; }
  std::string name() const { return state_ ? state_->name : "default"; }
  bool is_released() const { return state_ && state_->released.load(std::memory_order_relaxed); }

  /// For the library's own layers. An id also obeys the scopes of the one with the serial `origin`.
  std::uint64_t origin() const { return state_ ? state_->origin : 0; }
  /// An id is overtaken once an outer one has gone backward through part of its graph.
  bool is_overtaken() const { return state_ && state_->overtaken; }
  void overtake() const { state_->overtaken = true; }

  bool operator==(const BackpropId&) const = default;

 private:
  friend class BackpropScope;
  struct State {
    std::uint64_t serial = 0;
    std::uint64_t origin = 0;
    std::string name;
    std::atomic<bool> released{false};
    std::atomic<bool> overtaken{false};
  };
  std::shared_ptr<State> state_;
};

/// One `no_grad` or `force_grad` scope.
struct GradientScope {
  bool operator==(const GradientScope&) const = default;

  /// The serial of the id that it covers. Absent for all ids.
  std::optional<std::uint64_t> id;
  bool is_enabled;
};

}  // namespace plait
