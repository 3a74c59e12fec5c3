// The methods of `Array` that set and read its gradient state.

#include <algorithm>

#include "core/fail.h"
#include "ops/apply.h"
#include "ops/gradient_mode.h"
#include "ops/passes.h"
#include "ops/tracer.h"
#include "plait/ops/creation.h"

namespace plait {
namespace {

/// The array as gradient state sees it. A trace notes that it now depends on that state.
Array consulted(std::string_view op, const Array& x, const BackpropId& id) {
  check_live(op, id);
  if (Tracer* tracer = Tracer::current()) tracer->consult(id);
  return resolved(x);
}

std::shared_ptr<GradientCell> cell_of(std::string_view op, const Array& x, const BackpropId& id) {
  const Array current = consulted(op, x, id);
  const Link* link = find_link(current, id);
  return link ? link->cell : nullptr;
}

}  // namespace

const Array& Array::require_grad(const BackpropId& id) const& {
  if (!is_kind(dtype(), Kind::inexact))
    fail<TypeError>("require_grad: needs a floating or complex dtype, got {}", dtype());
  if (cell_of("require_grad", *this, id)) return *this;
  const Array target = adopted(*this);
  if (const Edge edge = edge_of(target, id); edge.node) set_link(target, {id, edge});
  make_leaf(target, id, std::make_shared<GradientCell>());
  return *this;
}

void Array::release_grad(const BackpropId& id) const {
  check_live("release_grad", id);
  if (Tracer::current() || is_traced())
    fail<TraceError>(
        "release_grad: cannot be traced. Use stop_gradient, or freeze before the call");
  set_link(*this, {id, {}});
}

bool Array::is_grad_required(const BackpropId& id) const {
  return find_link(consulted("is_grad_required", *this, id), id) != nullptr;
}

bool Array::is_leaf(const BackpropId& id) const { return cell_of("is_leaf", *this, id) != nullptr; }

std::vector<BackpropId> Array::grad_ids() const {
  const Array current = consulted("grad_ids", *this, {});
  std::vector<BackpropId> ids;
  for (const Link& link : links_of(current)) {
    if (!link.id.is_released() && is_grad_required(link.id)) ids.push_back(link.id);
  }
  std::ranges::sort(ids, {}, &BackpropId::serial);
  return ids;
}

void Array::backward(const BackpropId& id, bool double_backprop) const {
  const Edge edge = edge_of(consulted("backward", *this, id), id);
  if (!edge.node) {
    fail<GradientError>(
        R"(backward: this array was not computed from one that requires a gradient on "{}")",
        id.name());
  }
  if (id.is_overtaken()) {
    fail<GradientError>(
        R"(backward: an outer id has already gone backward through the graph of "{}". Take the inner ids, which were made later, first)",
        id.name());
  }
  accumulate_gradients(std::array{Seed{edge, ones_like(*this)}}, id,
                       double_backprop ? Aftermath::extended : Aftermath::freed);
}

std::optional<Array> Array::get_grad(const BackpropId& id) const {
  const auto cell = cell_of("get_grad", *this, id);
  if (!cell || cell->get().is_null()) return std::nullopt;
  return cell->get();
}

Array Array::grad() const {
  if (std::optional<Array> gradient = get_grad()) return *std::move(gradient);
  fail<GradientError>(
      "grad: this array has no gradient. Call require_grad on it, and backward on a result");
}

void Array::set_grad(const Array& gradient, const BackpropId& id) const {
  if (gradient.shape() != shape())
    fail<ShapeError>("set_grad: needs {}, got {}", type(), gradient.type());
  if (gradient.dtype() != dtype())
    fail<TypeError>("set_grad: needs {}, got {}", type(), gradient.type());
  if (gradient.device() != device())
    fail<DeviceError>("set_grad: needs {}, got {}", device(), gradient.device());
  cell_of("set_grad", require_grad(id), id)->get() = gradient;
}

void Array::clear_grad(const BackpropId& id) const {
  if (const auto cell = cell_of("clear_grad", *this, id)) cell->get() = Array();
}

}  // namespace plait
