#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "plait/core/export.h"

namespace plait {

/// A number that code branches on, such as a module's train mode. Copies are the same one. A
/// compiled function that reads one has a plan for each value, and one that sets it does so on
/// every call.
class PLAIT_API Mode {
 public:
  explicit Mode(std::int64_t value);

  std::int64_t get() const;
  void set(std::int64_t value) const;
  bool operator==(const Mode&) const = default;

 private:
  std::shared_ptr<std::atomic<std::int64_t>> value_;
};

}  // namespace plait
