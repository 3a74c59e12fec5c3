#include "ops/gradient_mode.h"

#include <algorithm>

#include "plait/ops/gradients.h"

namespace plait {
namespace {

std::atomic<std::uint64_t> next_serial{1};

void leave_scopes_above(std::size_t depth) {
  GradientScopes& scopes = gradient_scopes();
  scopes.resize(std::min(depth, scopes.size()));
}

}  // namespace

GradientScopes& gradient_scopes() {
  thread_local GradientScopes scopes;
  return scopes;
}

std::uint64_t next_backprop_serial() { return next_serial.load(std::memory_order_relaxed); }

bool allows_recording(std::span<const GradientScope> scopes, std::uint64_t serial) {
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (!scope->id || scope->id == serial) return scope->is_enabled;
  }
  return true;
}

ScopeSwap::ScopeSwap(std::size_t depth, const GradientScopes& scopes) : saved_(gradient_scopes()) {
  leave_scopes_above(depth);
  gradient_scopes().insert(gradient_scopes().end(), scopes.begin(), scopes.end());
}

BackpropScope::BackpropScope(std::string name) {
  id_.state_ = std::make_shared<BackpropId::State>();
  id_.state_->serial = next_serial++;
  id_.state_->name = std::move(name);
}

BackpropScope::~BackpropScope() { id_.state_->released = true; }

GradientMode::GradientMode(GradientScope scope) : depth_(gradient_scopes().size()) {
  gradient_scopes().push_back(scope);
}

GradientMode::~GradientMode() { leave_scopes_above(depth_); }

}  // namespace plait
