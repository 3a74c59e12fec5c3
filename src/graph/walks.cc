// Looking nodes up, and visiting them. No walk recurses, so a graph may be of any depth.

#include <algorithm>
#include <deque>
#include <queue>
#include <unordered_set>

#include "graph/state.h"

namespace plait {
namespace {

using State = detail::GraphState;

Graph::Nodes walk(State& state, const Graph::Nodes& starts, Graph::Towards towards,
                  bool is_depth_first) {
  std::deque<State::Id> pending;
  for (const GraphNode& start : starts) pending.push_back(state.id_of(start));
  std::unordered_set<State::Id> seen;
  State::Ids order;
  while (!pending.empty()) {
    const State::Id id = pending.front();
    pending.pop_front();
    if (!seen.insert(id).second) continue;
    order.push_back(id);
    const State::Ids& next =
        towards == Graph::Towards::outputs ? state.at(id).outputs : state.at(id).inputs;
    pending.insert(is_depth_first ? pending.begin() : pending.end(), next.begin(), next.end());
  }
  return state.handles(order);
}

}  // namespace

/// Of the nodes that are ready, the oldest comes first, which keeps the order of a trace.
State::Ids State::topological_order() const {
  std::unordered_map<Id, std::size_t> waiting;
  std::priority_queue<Id, Ids, std::greater<>> ready;
  for (const auto& [id, entry] : entries) {
    if ((waiting[id] = entry.inputs.size()) == 0) ready.push(id);
  }
  Ids order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const Id next : entries.at(order.back()).outputs) {
      if (--waiting[next] == 0) ready.push(next);
    }
  }
  if (order.size() != entries.size()) fail<ValueError>("the graph has a cycle");
  return order;
}

Graph::Nodes Graph::inputs() const { return state_->handles(state_->inputs); }

Graph::Nodes Graph::outputs() const { return state_->handles(state_->outputs); }

GraphNode Graph::node(GraphNode::Id id) const {
  state_->at(id);
  return state_->handle(id);
}

GraphNode Graph::node(const std::string& name) const {
  const auto found = state_->by_name.find(name);
  if (found == state_->by_name.end()) fail<ValueError>(R"(the graph has no node "{}")", name);
  return state_->handle(found->second);
}

bool Graph::contains(const GraphNode& node) const {
  return &State::of(node) == state_.get() && state_->entries.contains(node.id());
}

Graph::Nodes Graph::topological_order() const {
  return state_->handles(state_->topological_order());
}

Graph::Nodes Graph::functions(std::string_view op) const {
  State::Ids ids = state_->topological_order();
  std::erase_if(ids, [&](State::Id id) {
    const std::optional<Op>& own = state_->at(id).op;
    return !own || (!op.empty() && own->name() != op);
  });
  return state_->handles(ids);
}

Graph::Nodes Graph::depth_first(const Nodes& starts, Towards towards) const {
  return walk(*state_, starts, towards, true);
}

Graph::Nodes Graph::breadth_first(const Nodes& starts, Towards towards) const {
  return walk(*state_, starts, towards, false);
}

std::vector<std::string> Graph::op_names() const {
  std::vector<std::string> names;
  for (const GraphNode& node : topological_order()) {
    if (node.kind() == GraphNode::Kind::function) names.push_back(node.op());
    if (node.kind() == GraphNode::Kind::block)
      std::ranges::copy(node.subgraph().op_names(), std::back_inserter(names));
  }
  return names;
}

}  // namespace plait
