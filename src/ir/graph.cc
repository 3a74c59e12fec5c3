#include "ir/graph.h"

namespace plait::ir {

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
    if (!live[id]) continue;
    for (const NodeId input : nodes[id].inputs) live[input] = true;
  }
  return live;
}

std::string Graph::to_dot() const {
  std::string dot = "digraph {\n  node [shape=box];\n";
  const auto add_edge = [&](NodeId from, const std::string& to) {
    dot += text("  n{} -> {} [label=\"{}\"];\n", from, to, nodes[from].type);
  };
  const auto add_exit = [&](NodeId from, std::string_view kind, std::size_t index) {
    dot += text("  {0}{1} [label=\"{0} {1}\", shape=ellipse];\n", kind, index);
    add_edge(from, text("{}{}", kind, index));
  };

  for (std::size_t i = 0; i < inputs.size(); ++i) {
    dot += text("  n{} [label=\"input {}\", shape=ellipse];\n", inputs[i].node, i);
  }
  const std::vector<bool> live = live_nodes();
  for (NodeId id = 0; id < size(); ++id) {
    if (!live[id] || nodes[id].op.is<primitive::Input>()) continue;
    dot += text("  n{} [label=\"{}\"];\n", id, nodes[id].op.name());
    for (const NodeId input : nodes[id].inputs) add_edge(input, text("n{}", id));
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) add_exit(outputs[i], "output", i);
  for (const Write& write : writes) add_exit(write.value, "write", write.input);
  return dot + "}\n";
}

}  // namespace plait::ir
