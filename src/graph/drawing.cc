#include "graph/dot.h"
#include "graph/state.h"

namespace plait {
namespace {

using State = detail::GraphState;
using NodeKind = GraphNode::Kind;

/// Values are drawn as edges, from the box that `sources` gives for each.
using Sources = std::unordered_map<State::Id, std::string>;

void draw(State& state, Dot& dot, Sources& sources) {
  const auto source_of = [&](State::Id id) -> const std::string& {
    const auto [found, is_new] = sources.try_emplace(id, text("n{}", id));
    const State::Entry& value = state.at(id);
    const bool is_number = !value.array.is_null() && value.array.size() == 1 &&
                           value.array.is_read_only() && !is_kind(value.type.dtype, Kind::complex);
    if (is_new)
      dot.add_end(found->second, is_number ? text("{:g}", value.array.item<double>()) : value.name);
    return found->second;
  };
  for (const State::Id input : state.inputs) source_of(input);
  for (const State::Id id : state.topological_order()) {
    const State::Entry& entry = state.at(id);
    const std::string box = text("n{}", id);
    if (entry.op) {
      dot.add_box(box, text("{}\n{}", entry.op->name(), entry.name));
      for (const State::Id input : entry.inputs)
        dot.add_edge(source_of(input), box, to_string(state.at(input).type));
      for (const State::Id output : entry.outputs) sources[output] = box;
    } else if (entry.subgraph) {
      State& inner = *entry.subgraph;
      Sources inside;
      for (std::size_t i = 0; i < entry.inputs.size(); ++i)
        inside[inner.inputs[i]] = source_of(entry.inputs[i]);
      dot.open_cluster(box, entry.name);
      draw(inner, dot, inside);
      dot.close_cluster();
      for (std::size_t i = 0; i < entry.outputs.size(); ++i)
        sources[entry.outputs[i]] = inside[inner.outputs.at(i)];
    }
  }
  for (const State::Id result : state.results()) source_of(result);
}

}  // namespace

std::string Graph::to_dot() const {
  Dot dot;
  Sources sources;
  draw(*state_, dot, sources);
  int count = 0;
  const auto add_exit = [&](State::Id value, const std::string& label) {
    const std::string id = text("exit{}", count++);
    dot.add_end(id, label);
    dot.add_edge(sources[value], id, to_string(state_->at(value).type));
  };
  for (std::size_t i = 0; i < state_->outputs.size(); ++i)
    add_exit(state_->outputs[i], text("output {}", i));
  for (const State::Write& write : state_->writes)
    add_exit(write.value, "write to " + state_->at(write.target).name);
  return dot.finish();
}

}  // namespace plait
