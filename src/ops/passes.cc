#include "ops/passes.h"

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "plait/ops/gradients.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"

namespace plait {
namespace {

/// Nodes by their serials, each with the derivatives of its outputs so far.
class Pending {
 public:
  struct Entry {
    RecordRef node;
    RecordNode::Derivatives outputs;
    /// How many reads of the outputs a forward walk has still to make.
    int readers = 0;
  };

  Entry& operator[](const RecordRef& node) {
    Entry& entry = entries[node->serial()];
    if (!entry.node) entry.node = node;
    return entry;
  }

  void add(const Edge& edge, Array value) {
    if (!edge.node || value.is_null()) return;
    RecordNode::Derivatives& outputs = (*this)[edge.node].outputs;
    if (outputs.size() <= edge.output) outputs.resize(edge.output + 1);
    Array& total = outputs[edge.output];
    total = total.is_null() ? std::move(value) : total + value;
  }

  /// One of the reads that were counted. The last lets the values go.
  Array read(const Edge& edge) {
    if (!edge.node) return {};
    Entry& entry = (*this)[edge.node];
    Array value = edge.output < entry.outputs.size() ? entry.outputs[edge.output] : Array();
    if (--entry.readers == 0) entry.outputs.clear();
    return value;
  }

  std::map<std::uint64_t, Entry> entries;
};

const RecordNode::Lane& lane_of(const RecordRef& node, const BackpropId& id) {
  if (const RecordNode::Lane* lane = node->lane(id)) return *lane;
  fail<GradientError>(
      "backward: part of this graph is gone. An earlier backward freed it (pass double_backprop to "
      "keep it), or a compiled function changed the arrays that it came from");
}

}  // namespace

std::vector<Seed> run_backward(std::span<const Seed> seeds, const BackpropId& id,
                               Aftermath aftermath, bool overtakes) {
  const GradientMode mode(aftermath == Aftermath::extended, id);
  Pending pending;
  for (const Seed& seed : seeds) pending.add(seed.edge, seed.value);

  std::vector<Seed> arrivals;
  while (!pending.entries.empty()) {
    // Every user of the latest node's outputs came after it, so its gradients are complete.
    const Pending::Entry entry =
        std::move(pending.entries.extract(std::prev(pending.entries.end())).mapped());
    const RecordRef& node = entry.node;
    const RecordNode::Lane& lane = lane_of(node, id);
    for (const RecordNode::Lane& other : node->lanes()) {
      if (overtakes && other.id.serial() > id.serial()) other.id.overtake();
    }
    if (dynamic_cast<const LeafNode*>(node.get())) arrivals.push_back({{node}, entry.outputs[0]});
    RecordNode::Derivatives inputs = node->derive(Direction::reverse, node, lane, entry.outputs);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      pending.add(lane.inputs[i], std::move(inputs[i]));
    if (aftermath == Aftermath::freed) node->free_lane(id);
  }
  return arrivals;
}

Arrays run_forward(std::span<const Seed> seeds, std::span<const Edge> outputs, const BackpropId& id,
                   Aftermath aftermath) {
  const GradientMode mode(aftermath == Aftermath::extended, id);
  Pending pending;
  const auto count_read = [&](const Edge& edge) {
    if (edge.node) ++pending[edge.node].readers;
  };
  std::for_each(outputs.begin(), outputs.end(), count_read);
  // A node's inputs came before it, so this finds each in time.
  for (auto entry = pending.entries.end(); entry != pending.entries.begin();) {
    for (const Edge& input : lane_of((--entry)->second.node, id).inputs) count_read(input);
  }

  for (const Seed& seed : seeds) pending.add(seed.edge, seed.value);
  for (auto& [serial, entry] : pending.entries) {
    const RecordNode::Lane& lane = lane_of(entry.node, id);
    RecordNode::Derivatives inputs;
    for (const Edge& input : lane.inputs) inputs.push_back(pending.read(input));
    if (!std::all_of(inputs.begin(), inputs.end(), std::mem_fn(&Array::is_null)))
      entry.outputs = entry.node->derive(Direction::forward, entry.node, lane, inputs);
    if (aftermath == Aftermath::freed) entry.node->free_lane(id);
  }
  Arrays tangents;
  for (const Edge& output : outputs) tangents.push_back(pending.read(output));
  return tangents;
}

void accumulate_gradients(std::span<const Seed> seeds, const BackpropId& id, Aftermath aftermath) {
  // Leaves get nothing until the whole pass has worked.
  const std::vector<Seed> arrivals = run_backward(seeds, id, aftermath, true);
  const GradientMode mode(aftermath == Aftermath::extended, id);
  for (const auto& [edge, gradient] : arrivals) {
    const auto cell = static_cast<const LeafNode&>(*edge.node).cell.lock();
    if (!cell) continue;
    Array& total = cell->get();
    total = total.is_null() ? unshared(gradient) : total + gradient;
  }
}

Array unshared(const Array& x) {
  const detail::Body& body = x.body();
  const std::uint32_t holders = body.base && !body.borrows_storage ? 2 : 1;
  const bool is_sole =
      body.storage && x.handle().use_count() == 1 && body.storage.use_count() == holders &&
      (!body.base || body.base.use_count() == 1) && !body.storage->has_outside_alias();
  return is_sole && x.layout().is_dense() ? x : astype(x, x.dtype());
}

}  // namespace plait
