#include "ops/gradient_mode.h"

#include <algorithm>

#include "core/fail.h"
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

bool allows_recording(std::span<const GradientScope> scopes, std::uint64_t serial,
                      std::uint64_t origin) {
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (!scope->id || scope->id == serial || scope->id == origin) return scope->is_enabled;
  }
  return true;
}

ScopeSwap::ScopeSwap(std::size_t depth, const GradientScopes& scopes) : saved_(gradient_scopes()) {
  leave_scopes_above(depth);
  gradient_scopes().insert(gradient_scopes().end(), scopes.begin(), scopes.end());
}

ScopeSwap::ScopeSwap(const detail::Body& view) : saved_(gradient_scopes()) {
  for (const std::uint64_t serial : view.cuts)
    gradient_scopes().push_back(
        {serial == detail::Body::all_ids ? std::nullopt : std::optional(serial), false});
}

void check_live(std::string_view op, const BackpropId& id) {
  if (id.is_released())
    fail<GradientError>(R"({}: the backprop id "{}" has been released)", op, id.name());
}

BackpropScope::BackpropScope(std::string name, std::optional<std::uint64_t> origin) {
  id_.state_ = std::make_shared<BackpropId::State>();
  id_.state_->serial = next_serial++;
  id_.state_->origin = origin.value_or(id_.serial());
  id_.state_->name = std::move(name);
}

BackpropScope::~BackpropScope() { id_.state_->released = true; }

GradientMode::GradientMode(GradientScope scope) : depth_(gradient_scopes().size()) {
  gradient_scopes().push_back(scope);
}

GradientMode::GradientMode(bool is_enabled, const std::optional<BackpropId>& id)
    : GradientMode({id ? std::optional(id->serial()) : std::nullopt, is_enabled}) {
  if (id) check_live(is_enabled ? "force_grad" : "no_grad", *id);
}

GradientMode::~GradientMode() { leave_scopes_above(depth_); }

}  // namespace plait
