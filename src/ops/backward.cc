#include "ops/backward.h"

#include <map>

#include "ops/apply.h"
#include "ops/tracer.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"

namespace plait {
namespace {

void accumulate(Array& total, Array gradient) {
  total = total.is_null() ? std::move(gradient) : total + gradient;
}

/// Rules pass arrays on and broadcast them, but users write to the gradients that they are given.
Array unshared(const Array& gradient) {
  const detail::Body& body = gradient.body();
  const std::uint32_t holders = body.base && !body.borrows_storage ? 2 : 1;
  const bool is_sole =
      body.storage && gradient.handle().use_count() == 1 && body.storage.use_count() == holders &&
      (!body.base || body.base.use_count() == 1) && !body.storage->has_outside_alias();
  return is_sole && gradient.layout().is_dense() ? gradient : astype(gradient, gradient.dtype());
}

/// The nodes that wait for their turn, each with the gradients of its outputs so far.
class Frontier {
 public:
  struct Entry {
    RecordRef node;
    RecordNode::Gradients outputs;
  };

  void add(const Edge& edge, Array gradient) {
    Entry& entry = entries_[edge.node->serial()];
    if (!entry.node) entry.node = edge.node;
    if (entry.outputs.size() <= edge.output) entry.outputs.resize(edge.output + 1);
    accumulate(entry.outputs[edge.output], std::move(gradient));
  }
  bool empty() const { return entries_.empty(); }
  /// The latest node. Every user of its outputs came after it, so its gradients are complete.
  Entry pop() { return std::move(entries_.extract(std::prev(entries_.end())).mapped()); }

 private:
  std::map<std::uint64_t, Entry> entries_;
};

void check_live(std::string_view op, const BackpropId& id) {
  if (id.is_released())
    fail<GradientError>(R"({}: the backprop id "{}" has been released)", op, id.name());
}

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

void run_backward(std::span<const Seed> seeds, const BackpropId& id, bool keep_graph) {
  const GradientMode mode(keep_graph, id);
  Frontier frontier;
  for (const Seed& seed : seeds) {
    const Array output = resolved(seed.output);
    if (const Link* link = find_link(output, id)) frontier.add(link->edge, seed.gradient);
  }

  // Leaves get nothing until the whole pass has worked.
  std::vector<std::pair<std::shared_ptr<GradientCell>, Array>> arrivals;
  while (!frontier.empty()) {
    auto [node, outputs] = frontier.pop();
    const RecordNode::Lane* lane = node->lane(id);
    if (!lane) {
      fail<GradientError>(
          "backward: part of this graph is gone. An earlier backward freed it (pass "
          "double_backprop to keep it), or a "
          "compiled function changed the arrays that it came from");
    }
    if (const auto* leaf = dynamic_cast<const LeafNode*>(node.get())) {
      if (auto cell = leaf->cell.lock()) arrivals.emplace_back(std::move(cell), outputs[0]);
    }
    RecordNode::Gradients inputs = node->pull_back(node, *lane, outputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (lane->inputs[i].node && !inputs[i].is_null())
        frontier.add(lane->inputs[i], std::move(inputs[i]));
    }
    if (!keep_graph) node->free_lane(id);
  }
  for (auto& [cell, gradient] : arrivals) {
    Array& total = cell->get();
    total = total.is_null() ? unshared(gradient) : total + gradient;
  }
}

void Watch::add(const Array& x) {
  make_leaf(x, id(), cells_.emplace_back(std::make_shared<GradientCell>()));
}

std::vector<Array> Watch::gradients(std::span<const Seed> seeds) const {
  run_backward(seeds, id(), false);
  std::vector<Array> result;
  result.reserve(cells_.size());
  for (const auto& cell : cells_) result.push_back(cell->value);
  return result;
}

const Array& Array::require_grad(const BackpropId& id) const& {
  if (!is_kind(dtype(), Kind::floating))
    fail<TypeError>("require_grad: needs a floating dtype, got {}", dtype());
  if (cell_of("require_grad", *this, id)) return *this;
  const Array target = adopted(*this);
  const Array current = resolved(target);
  if (const Link* link = find_link(current, id)) set_link(target, *link);
  make_leaf(target, id, std::make_shared<GradientCell>());
  return *this;
}

bool Array::is_grad_required(const BackpropId& id) const {
  return find_link(consulted("is_grad_required", *this, id), id) != nullptr;
}

void Array::backward(const BackpropId& id, bool double_backprop) const {
  if (!find_link(consulted("backward", *this, id), id)) {
    fail<GradientError>(
        R"(backward: this array was not computed from one that requires a gradient on "{}")",
        id.name());
  }
  run_backward(std::array{Seed{*this, ones_like(*this)}}, id, double_backprop);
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
