#include <algorithm>
#include <unordered_set>

#include "graph/state.h"
#include "transforms/closure.h"

namespace plait {
namespace {

using State = detail::GraphState;
using NodeKind = GraphNode::Kind;

State::Ids added(State& state, const Closure& closure, State::Ids values) {
  if (!closure.graph.writes.empty())
    fail<ValueError>("a function that is added to a graph must not write to arrays outside it");
  if (std::ranges::any_of(closure.results, &Array::is_null))
    fail<ValueError>("a function that is added to a graph gave a null array");
  for (const Array& array : closure.captured)
    values.push_back(state.insert(
        {.kind = NodeKind::value, .name = "captured", .type = array.type(), .array = array}));
  const State::Ids ids = state.splice(closure.graph, values);
  State::Ids results;
  for (const NodeId output : closure.graph.outputs) results.push_back(ids[output]);
  return results;
}

/// Makes `users`, and the graph's results, read one value in the place of another.
void redirect(State& state, State::Id from, State::Id to, const State::Ids& users) {
  if (from == to) return;
  const std::unordered_set<State::Id> moved(users.begin(), users.end());
  for (const State::Id user : moved) std::ranges::replace(state.at(user).inputs, from, to);
  std::erase_if(state.at(from).outputs, [&](State::Id user) { return moved.contains(user); });
  State::Ids& new_users = state.at(to).outputs;
  new_users.insert(new_users.end(), users.begin(), users.end());
  std::ranges::replace(state.outputs, from, to);
  for (State::Write& write : state.writes) write.value = write.value == from ? to : write.value;
  state.note_edit();
}

std::unordered_set<State::Id> ancestors(const Graph& graph, const Graph::Nodes& nodes) {
  std::unordered_set<State::Id> found;
  for (const GraphNode& node : graph.depth_first(nodes, Graph::Towards::inputs))
    found.insert(node.id());
  return found;
}

}  // namespace

Graph::Nodes Graph::add(const ArrayFunction& f, const Nodes& values) {
  const State::Ids ids = state_->value_ids(values);
  return state_->handles(added(*state_, Closure("add", state_->examples(ids), f), ids));
}

Graph::Nodes Graph::replace(const GraphNode& node, const ArrayFunction& f) {
  State& state = *state_;
  const State::Id id = state.id_of(node);
  const bool is_value = node.kind() == NodeKind::value;
  const State::Ids sources = is_value ? State::Ids{id} : state.at(id).inputs;
  const State::Ids old_values = is_value ? State::Ids{id} : state.at(id).outputs;
  const Closure closure("replace", state.examples(sources), f);
  if (closure.results.size() != old_values.size())
    fail<ValueError>(R"(the replacement of "{}" must give {} array(s), got {})", node.name(),
                     old_values.size(), closure.results.size());
  std::vector<State::Ids> users;
  for (const State::Id value : old_values) {
    detail::check_same_type(text(R"(the replacement of "{}")", node.name()), state.at(value).type,
                            closure.results[users.size()].type());
    users.push_back(state.at(value).outputs);
  }

  const State::Ids new_values = added(state, closure, sources);
  for (std::size_t i = 0; i < users.size(); ++i)
    redirect(state, old_values[i], new_values[i], users[i]);
  if (!is_value) erase(node);
  return state.handles(new_values);
}

void Graph::replace_uses(const GraphNode& old_value, const GraphNode& new_value) {
  const State::Ids ids = state_->value_ids({old_value, new_value});
  detail::check_same_type(text(R"(the replacement of "{}")", old_value.name()), old_value.type(),
                          new_value.type());
  const auto kept = ancestors(*this, {new_value});
  State::Ids users = state_->at(ids[0]).outputs;
  std::erase_if(users, [&](State::Id user) { return kept.contains(user); });
  redirect(*state_, ids[0], ids[1], users);
}

void Graph::erase(const GraphNode& node) {
  State& state = *state_;
  const State::Id id = state.id_of(node);
  const bool is_value = node.kind() == NodeKind::value;
  if (is_value && node.array().is_null())
    fail<ValueError>(R"(value "{}" is an input, or goes with the node that makes it)", node.name());
  const State::Ids values = is_value ? State::Ids{id} : state.at(id).outputs;
  const State::Ids results = state.results();
  for (const State::Id value : values) {
    if (!state.at(value).outputs.empty() || std::ranges::count(results, value) > 0)
      fail<ValueError>(R"(cannot delete "{}", as "{}" is in use)", node.name(),
                       state.at(value).name);
  }
  for (const State::Id value : values) state.extract(value);
  if (is_value) return;
  for (const State::Id input : state.extract(id).inputs) std::erase(state.at(input).outputs, id);
}

void Graph::remove_unused() {
  State& state = *state_;
  std::unordered_set<State::Id> kept = ancestors(*this, state.handles(state.results()));
  kept.insert(state.inputs.begin(), state.inputs.end());
  for (const State::Id id : state.topological_order()) {
    const State::Entry& entry = state.at(id);
    const bool goes_with_maker =
        entry.kind == NodeKind::value && !entry.inputs.empty() && kept.contains(entry.inputs[0]);
    if (!kept.contains(id) && !goes_with_maker) state.extract(id);
  }
  state.relink();
}

void Graph::set_outputs(const Nodes& values) {
  state_->outputs = state_->value_ids(values);
  state_->note_edit();
}

}  // namespace plait
