#include "transforms/replay.h"

#include <algorithm>

#include "ops/apply.h"
#include "ops/batching_rules.h"
#include "ops/gradient_mode.h"
#include "ops/tape.h"

namespace plait {
namespace {

Arrays replay_call(const ir::Graph& graph, const Node& node, const Arrays& values, Lanes lanes) {
  const auto& target = node.op.get_if<primitive::Call>()->target;
  Arrays inputs;
  std::vector<bool> is_batched;
  for (const NodeId input : node.inputs)
    is_batched.push_back(inputs.emplace_back(values[input]).ndim() >
                         graph[input].type.layout.rank());
  return lanes ? target->batch(inputs, is_batched, *lanes)
               : apply_operator(target, std::move(inputs));
}

/// The value of each live node.
Arrays replay_nodes(const ir::Graph& graph, std::span<const Array> inputs, Lanes lanes) {
  Arrays values(graph.nodes.size());
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) values[graph.inputs[i].node] = inputs[i];
  const std::vector<bool> live = graph.live_nodes();
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!live[id] || node.op.is<primitive::Input>() || node.op.is<primitive::Result>()) continue;
    std::optional<ScopeSwap> entered;
    if (node.scopes != 0) entered.emplace(gradient_scopes().size(), graph.scopes[node.scopes]);
    if (node.op.is<primitive::Call>()) {
      std::ranges::copy(replay_call(graph, node, values, lanes), values.begin() + id + 1);
      continue;
    }
    Inputs operands;
    for (const NodeId input : node.inputs) operands.push_back(&values[input]);
    values[id] = lanes ? apply_to_lanes(node.op, operands, graph.input_types(node), *lanes)
                       : apply_again(node.op, std::move(operands));
  }
  return values;
}

}  // namespace

Arrays replay(const ir::Graph& graph, std::span<const Array> inputs, Lanes lanes) {
  const Arrays values = replay_nodes(graph, inputs, lanes);
  Arrays results;
  for (const NodeId output : graph.outputs) results.push_back(values[output]);
  for (const ir::Graph::Write& write : graph.writes) results.push_back(values[write.value]);
  return results;
}

void write_back(const ir::Graph& graph, const ir::Graph::Write& write, const Array& target,
                const Array& value) {
  const ScopeSwap entered(gradient_scopes().size(), graph.scopes[graph[write.value].scopes]);
  target.assign(value);
}

Arrays derive_graph(const ir::Graph& graph, const Operator::Derivative& derivative) {
  const auto call = [&](const Arrays& inputs) { return replay(graph, inputs); };
  return Tape(derivative.inputs, derivative.is_tracked, call, derivative.origin)
      .derive(derivative.direction, derivative.seeds);
}

}  // namespace plait
