#include "compiler/pieces.h"

#include <algorithm>
#include <map>

#include "compiler/rebuilder.h"
#include "plait/core/odometer.h"

namespace plait {
namespace {

using namespace primitive;

/// Less than this is copied within a cache.
constexpr std::int64_t min_cut_size = 1 << 16;
constexpr std::int64_t max_boxes = 32;
/// Vectors and cache lines are wasted on shorter rows.
constexpr std::int64_t min_box_row = 32;

bool is_large_concat(const Node& node) {
  return node.op.is<Concat>() && node.type.device == cpu && node.type.layout.size() >= min_cut_size;
}

/// A pointwise node, with the pointwise nodes and concatenations of its shape that only it needs.
struct Formula {
  /// In graph order.
  std::vector<NodeId> members;
  /// For each axis, where its pieces start, and then its size.
  std::vector<Dims> cuts;
};

/// For each node, the last of its formula, or -1.
std::vector<NodeId> find_owners(const ir::Graph& graph) {
  constexpr NodeId unseen = -2;
  const std::vector<bool> live = graph.live_nodes();
  std::vector<NodeId> owners(graph.nodes.size(), unseen);
  for (const NodeId output : graph.outputs) owners[output] = -1;
  for (const ir::Graph::Write& write : graph.writes) owners[write.value] = -1;
  for (NodeId id = graph.size(); id-- > 0;) {
    const Node& node = graph[id];
    const bool is_pointwise = node.op.is<Pointwise>();
    NodeId& owner = owners[id];
    if (!live[id] || (!is_pointwise && !is_large_concat(node))) owner = -1;
    if (!live[id]) continue;
    if (is_pointwise && owner < 0) owner = id;
    for (const NodeId input : node.inputs) {
      const bool stays = is_pointwise && graph[input].type.shape() == node.type.shape() &&
                         (owners[input] == unseen || owners[input] == owner);
      owners[input] = stays ? owner : -1;
    }
  }
  return owners;
}

Shape box_counts(const Formula& formula) {
  Shape counts;
  for (const Dims& cuts : formula.cuts) counts.push_back(std::ssize(cuts) - 1);
  return counts;
}

/// Gives whether they are few enough, and far enough apart.
bool find_cuts(const ir::Graph& graph, Formula& formula) {
  const Layout& whole = graph[formula.members.back()].type.layout;
  for (const std::int64_t size : whole.shape) formula.cuts.push_back({0, size});
  for (const NodeId member : formula.members) {
    const auto* concat = graph[member].op.get_if<Concat>();
    if (!concat) continue;
    Dims& cuts = formula.cuts[concat->axis];
    for (std::int64_t end = 0; const NodeId part : graph[member].inputs) {
      end += graph[part].type.shape()[concat->axis];
      if (const auto* next = std::ranges::lower_bound(cuts, end); *next != end)
        cuts.insert(next, end);
      if (checked_size(box_counts(formula)) > max_boxes) return false;
    }
  }
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const Dims& cuts = formula.cuts[axis];
    const auto is_long = [&](std::int64_t start, std::int64_t end) {
      return (end - start) * whole.strides[axis] >= min_box_row;
    };
    if (cuts.size() > 2 && std::ranges::adjacent_find(cuts, is_long) == cuts.end()) return false;
  }
  return true;
}

/// Those that are worth cutting, by their last nodes.
std::map<NodeId, Formula> find_formulas(const ir::Graph& graph) {
  const std::vector<NodeId> owners = find_owners(graph);
  std::map<NodeId, Formula> formulas;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (owners[id] >= 0 && graph[id].op.is<Concat>()) formulas.try_emplace(owners[id]);
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    const auto found = formulas.find(owners[id]);
    if (found == formulas.end()) continue;
    found->second.members.push_back(id);
    if (owners[id] == id && !find_cuts(graph, found->second)) formulas.erase(found);
  }
  return formulas;
}

struct Box {
  Layout within(Layout layout) const {
    for (int axis = 0; axis < layout.rank(); ++axis)
      layout.offset += corner[axis] * layout.strides[axis];
    layout.shape = shape;
    return layout;
  }

  Dims corner;
  Shape shape;
};

/// The view of one part that holds a box of a concatenation.
NodeId part_of(Rebuilder& fresh, const ir::Graph& old, const Node& concat, Box box) {
  const int axis = concat.op.get_if<Concat>()->axis;
  const NodeId* part = concat.inputs.begin();
  while (box.corner[axis] >= old[*part].type.shape()[axis])
    box.corner[axis] -= old[*part++].type.shape()[axis];
  return fresh.view(fresh.place(*part), box.within(old[*part].type.layout));
}

NodeId compute_box(Rebuilder& fresh, const ir::Graph& old, const Formula& formula, const Box& box) {
  std::map<NodeId, NodeId> values;
  for (const NodeId member : formula.members) {
    const Node& node = old[member];
    SmallVector<NodeId, 3> inputs;
    if (node.op.is<Concat>()) {
      values[member] = part_of(fresh, old, node, box);
      continue;
    }
    for (const NodeId input : node.inputs) {
      const Layout spread = old[input].type.layout.broadcast(node.type.shape());
      inputs.push_back(values.contains(input) ? values[input]
                                              : fresh.view(fresh.place(input), box.within(spread)));
    }
    values[member] = fresh.add(node.op, inputs);
  }
  return values[formula.members.back()];
}

NodeId assemble(Rebuilder& fresh, const ir::Graph& old, const Formula& formula) {
  const ArrayType& type = old[formula.members.back()].type;
  NodeId vector = fresh.add(Full{{type.layout.size()}, type.dtype, type.device, 0, true}, {});
  const Shape counts = box_counts(formula);
  Odometer<0> position(counts, {}, 0);
  for (std::int64_t i = 0; i < checked_size(counts); ++i, position.advance()) {
    Box box;
    for (std::size_t axis = 0; const std::int64_t piece : position.index()) {
      const Dims& cuts = formula.cuts[axis++];
      box.shape.push_back(cuts[piece + 1] - box.corner.push_back(cuts[piece]));
    }
    vector =
        fresh.add(Update{box.within(type.layout)}, {vector, compute_box(fresh, old, formula, box)});
  }
  return fresh.view(vector, type.layout);
}

}  // namespace

void cut_at_concatenations(ir::Graph& graph) {
  if (std::ranges::none_of(graph.nodes, is_large_concat)) return;
  const std::map<NodeId, Formula> formulas = find_formulas(graph);
  if (formulas.empty()) return;
  Rebuilder::rebuild(graph, [&](Rebuilder& fresh, const Node& node) {
    const auto found = formulas.find(static_cast<NodeId>(&node - graph.nodes.data()));
    return found == formulas.end() ? fresh.keep(node) : assemble(fresh, graph, found->second);
  });
}

}  // namespace plait
