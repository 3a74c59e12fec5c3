#include <algorithm>
#include <deque>
#include <set>
#include <unordered_set>

#include "compiler/block_growth.h"
#include "graph/state.h"

namespace plait {
namespace {

using State = detail::GraphState;
using NodeKind = GraphNode::Kind;

/// A topological order that keeps to wanted nodes, or to the others, for as long as any is ready. A
/// block closes when a node outside reads from it, so this lets blocks grow first.
State::Ids order_in_runs(State& state, const std::unordered_set<State::Id>& wanted) {
  std::unordered_map<State::Id, std::size_t> waiting;
  std::array<std::deque<State::Id>, 2> ready;
  for (const auto& [id, entry] : state.entries) {
    if ((waiting[id] = entry.inputs.size()) == 0) ready[wanted.contains(id)].push_back(id);
  }
  State::Ids order;
  for (bool side = false; !ready[0].empty() || !ready[1].empty(); side = !side) {
    for (; !ready[side].empty(); ready[side].pop_front()) {
      for (const State::Id next : state.at(order.emplace_back(ready[side].front())).outputs) {
        if (--waiting[next] == 0)
          ready[state.at(next).kind == NodeKind::value ? side : wanted.contains(next)].push_back(
              next);
      }
    }
  }
  return order;
}

}  // namespace

Graph::Nodes Graph::partition(const std::function<bool(const GraphNode&)>& is_wanted) {
  State& state = *state_;
  std::unordered_set<State::Id> wanted;
  for (const GraphNode& node : functions()) {
    if (is_wanted(node)) wanted.insert(node.id());
  }

  BlockGrowth growth(state.family->next_id);
  for (const State::Id id : order_in_runs(state, wanted)) {
    if (state.at(id).kind == NodeKind::value) continue;
    State::Ids sources;
    std::set<std::int32_t> open;
    for (const State::Id input : state.at(id).inputs) {
      for (const State::Id source : state.at(input).inputs) {
        if (growth.is_in_open_block(sources.emplace_back(source)))
          open.insert(growth.block_of(source));
      }
    }
    if (wanted.contains(id)) growth.add(id, std::vector(open.begin(), open.end()));
    for (const State::Id source : sources) growth.read(id, source);
  }

  std::vector<State::Ids> groups;
  for (std::int32_t block = 0; block < growth.block_count(); ++block) {
    const BlockGrowth::Members& members = growth.members(block);
    if (!members.empty()) groups.emplace_back(members.begin(), members.end());
  }
  return state.handles(state.make_blocks(groups));
}

State::Ids State::make_blocks(const std::vector<Ids>& groups) {
  std::unordered_map<Id, std::size_t> group_of;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    for (const Id member : groups[group]) group_of[member] = group;
  }
  const Ids result_list = results();
  const std::unordered_set<Id> needed(result_list.begin(), result_list.end());

  Ids blocks;
  for (std::size_t group = 0; group < groups.size(); ++group) {
    const auto is_inside = [&](Id id) { return group_of.contains(id) && group_of[id] == group; };
    const auto inner = std::make_shared<GraphState>();
    inner->family = family;
    const auto adopt = [&](Id id, Entry entry) -> Entry& {
      inner->by_name[entry.name] = id;
      return inner->entries.emplace(id, std::move(entry)).first->second;
    };
    // A value on the border is in both graphs, under one id.
    const auto border = [&](Id id, Ids makers) {
      const Entry& value = at(id);
      adopt(id, {.kind = NodeKind::value,
                 .name = value.name,
                 .inputs = std::move(makers),
                 .attributes = value.attributes,
                 .type = value.type,
                 .array = value.array,
                 .is_weak = value.is_weak});
    };
    for (const Id member : std::set(groups[group].begin(), groups[group].end())) {
      const Entry& function = adopt(member, extract(member));
      for (const Id input : function.inputs) {
        if (inner->entries.contains(input) ||
            (!at(input).inputs.empty() && is_inside(at(input).inputs[0])))
          continue;
        border(input, {});
        inner->inputs.push_back(input);
      }
      for (const Id output : function.outputs) {
        border(output, {member});
        if (needed.contains(output) || !std::ranges::all_of(at(output).outputs, is_inside)) {
          inner->outputs.push_back(output);
        } else {
          extract(output);
        }
      }
    }
    inner->relink();
    blocks.push_back(insert({.kind = NodeKind::block,
                             .name = text("block_{}", family->next_id),
                             .inputs = inner->inputs,
                             .outputs = inner->outputs,
                             .subgraph = inner}));
    for (const Id output : inner->outputs) at(output).inputs = {blocks.back()};
  }
  relink();
  note_edit();
  return blocks;
}

}  // namespace plait
