#pragma once

#include <atomic>
#include <memory>

#include "plait/core/export.h"

namespace plait {

/// A switch that code branches on, such as a module's train mode. Copies are the same switch. A
/// compiled function that reads one has a plan for each position, and one that sets it does so on
/// every call.
class PLAIT_API Mode {
 public:
  explicit Mode(bool is_on) : is_on_(std::make_shared<std::atomic<bool>>(is_on)) {}

  bool get() const;
  void set(bool is_on) const;
  bool operator==(const Mode&) const = default;

 private:
  std::shared_ptr<std::atomic<bool>> is_on_;
};

}  // namespace plait
