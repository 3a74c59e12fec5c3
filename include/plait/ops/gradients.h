#pragma once

// Control over recorded gradients. `Array` has the rest: `require_grad`, `backward` and `grad`.

#include <optional>
#include <string>

#include "plait/core/array.h"

namespace plait {

/// Owns a new backprop id, and releases it when destroyed.
class PLAIT_API BackpropScope {
 public:
  /// `origin` is for the library's own layers.
  explicit BackpropScope(std::string name, std::optional<std::uint64_t> origin = {});
  BackpropScope(const BackpropScope&) = delete;
  BackpropScope& operator=(const BackpropScope&) = delete;
  ~BackpropScope();

  const BackpropId& id() const { return id_; }
  operator const BackpropId&() const { return id_; }

 private:
  BackpropId id_;
};

/// While it lives, turns recording on or off on this thread, for one id or all. The innermost wins.
class PLAIT_API GradientMode {
 public:
  explicit GradientMode(GradientScope scope);
  GradientMode(bool is_enabled, const std::optional<BackpropId>& id);
  GradientMode(const GradientMode&) = delete;
  GradientMode& operator=(const GradientMode&) = delete;
  ~GradientMode();

 private:
  std::size_t depth_;
};

/// Keep the result in a variable: `auto scope = pt::no_grad();`
[[nodiscard]] inline GradientMode no_grad(const std::optional<BackpropId>& id = {}) {
  return {false, id};
}
[[nodiscard]] inline GradientMode force_grad(const std::optional<BackpropId>& id = {}) {
  return {true, id};
}
[[nodiscard]] inline BackpropScope backprop_scope(std::string name) {
  return BackpropScope(std::move(name));
}

/// A view of `x` that gradients do not pass through, on any id, on one, or on several.
PLAIT_API Array stop_gradient(const Array& x);
PLAIT_API Array stop_gradient(const Array& x, const std::vector<BackpropId>& ids);
inline Array stop_gradient(const Array& x, const BackpropId& id) {
  return stop_gradient(x, std::vector{id});
}

/// While it lives, an op on this thread that makes a NaN from inputs with none throws `NanError`.
/// Compiled functions run op by op.
class PLAIT_API NanCheck {
 public:
  NanCheck();
  NanCheck(const NanCheck&) = delete;
  NanCheck& operator=(const NanCheck&) = delete;
  ~NanCheck();
};

[[nodiscard]] inline NanCheck debug_nans() { return {}; }

}  // namespace plait
