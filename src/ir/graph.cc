#include "ir/graph.h"

#include <algorithm>

#include "ir/operator.h"

namespace plait {

bool Operator::has_effect() const {
  return effect != Effect::none || std::ranges::any_of(bodies(), [](const ir::Graph& body) {
           return std::ranges::any_of(body.nodes, &Node::has_effect);
         });
}

bool Node::has_effect() const {
  const auto* call = op.get_if<primitive::Call>();
  return call && call->target->has_effect();
}

namespace ir {

NodeId Graph::add(Op op, SmallVector<NodeId, 3> node_inputs, ArrayType type,
                  std::int32_t node_scopes) {
  const NodeId id = size();
  const NodeId root = op.is_view() ? nodes[node_inputs[0]].root : id;
  nodes.push_back({std::move(op), std::move(node_inputs), std::move(type), root, node_scopes});
  return id;
}

NodeId Graph::add_copy(NodeId node, const Dims& order) {
  const ArrayType& type = nodes[node].type;
  return add(primitive::Copy{type.dtype, order}, {node},
             {type.dtype, type.device, Layout::dense(type.shape(), order)});
}

SmallVector<const ArrayType*, 4> Graph::input_types(const Node& node) const {
  SmallVector<const ArrayType*, 4> types;
  for (const NodeId input : node.inputs) types.push_back(&nodes[input].type);
  return types;
}

std::vector<bool> Graph::live_nodes() const {
  std::vector<bool> live(nodes.size());
  for (const NodeId output : outputs) live[output] = true;
  for (const Write& write : writes) live[write.value] = true;
  for (NodeId id = size() - 1; id >= 0; --id) {
    if (!live[id] && !nodes[id].has_effect()) continue;
    live[id] = true;
    for (const NodeId input : nodes[id].inputs) live[input] = true;
  }
  return live;
}

std::vector<int> Graph::use_counts() const {
  const std::vector<bool> live = live_nodes();
  std::vector<int> uses(nodes.size());
  for (NodeId id = 0; id < size(); ++id) {
    for (const NodeId input : nodes[id].inputs) uses[input] += live[id];
  }
  for (const NodeId output : outputs) ++uses[output];
  for (const Write& write : writes) ++uses[write.value];
  return uses;
}

std::string_view Graph::name_of(NodeId node) const {
  const auto next = names.upper_bound(node);
  return next == names.begin() ? std::string_view() : std::prev(next)->second;
}

}  // namespace ir
}  // namespace plait
