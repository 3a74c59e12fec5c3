#pragma once

#include <cstdint>
#include <span>

#include "ir/graph.h"

namespace plait {

/// The `no_grad` and `force_grad` scopes that this thread is in.
GradientScopes& gradient_scopes();

/// The serial that the next backprop id will get. No scope names that id yet.
std::uint64_t next_backprop_serial();

/// What the innermost scope that covers the id with this serial says, and true if none does.
bool allows_recording(std::span<const GradientScope> scopes, std::uint64_t serial,
                      std::uint64_t origin = detail::Body::all_ids);
/// Throws if the id has been released. `op` names the caller.
void check_live(std::string_view op, const BackpropId& id);

inline bool is_recording(const BackpropId& id) {
  return !id.is_released() && allows_recording(gradient_scopes(), id.serial(), id.origin());
}

/// Puts other scopes in the place of those above `depth`, and undoes that when it is destroyed.
class ScopeSwap {
 public:
  ScopeSwap(std::size_t depth, const GradientScopes& scopes);
  /// Adds the scopes that a view was made under.
  explicit ScopeSwap(const detail::Body& view);
  ScopeSwap(const ScopeSwap&) = delete;
  ScopeSwap& operator=(const ScopeSwap&) = delete;
  ~ScopeSwap() { gradient_scopes().swap(saved_); }

 private:
  GradientScopes saved_;
};

}  // namespace plait
