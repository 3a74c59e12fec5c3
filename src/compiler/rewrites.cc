#include "compiler/rewrites.h"

#include <algorithm>

#include "ir/type_rules.h"

namespace plait {
namespace {

using namespace primitive;

/// Less than this stays in a cache.
constexpr std::int64_t min_expanded_size = 1 << 19;
constexpr std::int64_t min_expansion = 16;

/// What a region covers of each `period` elements, if its longer steps are whole periods.
std::optional<Layout::Span> span_within(const Layout& region, std::int64_t period) {
  Layout::Span span{region.offset % period, region.offset % period + 1};
  for (int axis = 0; axis < region.rank(); ++axis) {
    const std::int64_t stride = region.strides[axis];
    if (stride % period != 0)
      (stride < 0 ? span.begin : span.end) += (region.shape[axis] - 1) * stride;
  }
  return span.begin >= 0 && span.end <= period ? std::optional(span) : std::nullopt;
}

/// It may say no of regions that interleave.
bool are_apart(const Layout& a, const Layout& b, std::int64_t size) {
  Dims periods = a.strides;
  periods.push_back(size);
  return std::ranges::any_of(periods, [&](std::int64_t period) {
    const auto first = period > 0 ? span_within(a, period) : std::nullopt;
    const auto second = first ? span_within(b, period) : std::nullopt;
    return second && (first->end <= second->begin || second->end <= first->begin);
  });
}

class PlacementMerger {
 public:
  explicit PlacementMerger(ir::Graph& graph) : graph_(graph), uses_(graph.nodes.size()) {}

  void run() {
    const std::vector<bool> live = graph_.live_nodes();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      for (const NodeId input : graph_[id].inputs) uses_[input] += live[id];
    }
    for (const NodeId output : graph_.outputs) ++uses_[output];
    for (const ir::Graph::Write& write : graph_.writes) ++uses_[write.value];
    for (NodeId id = 0; id < graph_.size(); ++id) {
      Node& node = graph_.nodes[id];
      const auto* pointwise = node.op.get_if<Pointwise>();
      if (live[id] && pointwise && pointwise->function == function_of<scalar::Add>) merge(node);
      if (node.op.is_view()) node.root = graph_[node.inputs[0]].root;
    }
  }

 private:
  using Chain = SmallVector<NodeId, 8>;

  /// The updates, last first, that make a term from zeros, if nothing else sees any of them.
  Chain chain_of(NodeId id, const Node& sum) const {
    if (graph_[id].type != sum.type) return {};
    while (uses_[id] == 1 && graph_[id].op.is<Reshape>()) id = graph_[id].inputs[0];
    Chain chain;
    for (; uses_[id] == 1 && graph_[id].op.is<Update>() && chain.size() < 64;
         id = graph_[id].inputs[0])
      chain.push_back(id);
    const auto* full = graph_[id].op.get_if<Full>();
    return full && full->value.as<std::complex<double>>() == 0.0 ? chain : Chain();
  }

  void merge(Node& sum) {
    Chain earlier = chain_of(sum.inputs[0], sum);
    Chain later = chain_of(sum.inputs[1], sum);
    if (earlier.empty() || later.empty()) return;
    if (earlier[0] > later[0]) std::swap(earlier, later);
    if (earlier[0] > later.back()) return;
    const auto region = [&](NodeId id) -> const Layout& {
      return graph_[id].op.get_if<Update>()->region;
    };
    for (const NodeId a : earlier) {
      for (const NodeId b : later) {
        if (!are_apart(region(a), region(b), sum.type.layout.size())) return;
      }
    }
    graph_.nodes[later.back()].inputs[0] = earlier[0];
    sum.op = Reshape{{}, sum.type.shape()};
    sum.inputs = {later[0]};
  }

  ir::Graph& graph_;
  std::vector<int> uses_;
};

bool is_expansion(const ir::Graph& graph, const Node& node) {
  const auto* pointwise = node.op.get_if<Pointwise>();
  if (!pointwise || info(pointwise->function).cost > 1) return false;
  const std::int64_t size = node.type.layout.size();
  return size >= min_expanded_size && std::ranges::all_of(node.inputs, [&](NodeId input) {
           const Layout::Span span = graph[input].type.layout.span();
           return (span.end - span.begin) * min_expansion <= size;
         });
}

/// A product of one row, which loses nothing as a sum of elementwise products.
bool is_weighted_sum(const ir::Graph& graph, const Node& node) {
  return node.op.is<Matmul>() && node.type.layout.size() == node.type.shape().back() &&
         is_expansion(graph, graph[graph[node.inputs[1]].root]) &&
         graph[node.inputs[0]].type.dtype == node.type.dtype &&
         graph[node.inputs[1]].type.dtype == node.type.dtype;
}

/// Builds the graph again, with a node's own copy of an expansion just before it.
class ExpansionRepeater {
 public:
  explicit ExpansionRepeater(ir::Graph& graph) : old_(graph), places_(graph.nodes.size()) {}

  void run() {
    for (NodeId id = 0; id < old_.size(); ++id) {
      if (const auto name = old_.names.find(id); name != old_.names.end())
        new_.names[new_.size()] = name->second;
      places_[id] = copy(old_[id]);
    }
    for (ir::Graph::Input& input : old_.inputs) input.node = places_[input.node];
    for (NodeId& output : old_.outputs) output = places_[output];
    for (ir::Graph::Write& write : old_.writes) write.value = places_[write.value];
    old_.nodes = std::move(new_.nodes);
    old_.names = std::move(new_.names);
  }

 private:
  NodeId copy(const Node& node) {
    const bool sums = is_weighted_sum(old_, node);
    const bool fuses = sums || node.op.is_elementwise() || node.op.is<Reduce>();
    SmallVector<NodeId, 3> inputs;
    for (const NodeId input : node.inputs) {
      const bool repeats = fuses && is_expansion(old_, old_[old_[input].root]);
      inputs.push_back(!inputs.empty() && input == node.inputs[0] ? inputs[0]
                       : repeats                                  ? repeat(input)
                                                                  : places_[input]);
    }
    if (!sums) return new_.add(node.op, inputs, node.type, node.scopes);
    const int depth_axis = node.type.layout.rank() - 2;
    Dims order = all_axes(depth_axis + 2);
    std::swap(order[depth_axis], order.back());
    const NodeId weights = add(Permute{{}, order}, {inputs[0]});
    const NodeId terms = add(Pointwise{function_of<scalar::Multiply>}, {inputs[1], weights});
    return new_.add(Reduce{function_of<scalar::Add>, axis_bit(depth_axis), node.type.dtype},
                    {terms}, node.type);
  }

  /// An expansion, or a view of one with all that leads to it.
  NodeId repeat(NodeId id) {
    const Node& node = old_[id];
    SmallVector<NodeId, 3> inputs;
    for (const NodeId input : node.inputs)
      inputs.push_back(node.op.is_view() ? repeat(input) : places_[input]);
    return new_.add(node.op, inputs, node.type, node.scopes);
  }

  NodeId add(const Op& op, const SmallVector<NodeId, 3>& inputs) {
    SmallVector<const ArrayType*, 4> types;
    for (const NodeId input : inputs) types.push_back(&new_[input].type);
    return new_.add(op, inputs, infer_type(op, types));
  }

  ir::Graph& old_;
  ir::Graph new_;
  std::vector<NodeId> places_;
};

}  // namespace

void merge_placements(ir::Graph& graph) {
  if (std::ranges::any_of(graph.nodes, [](const Node& node) { return node.op.is<Update>(); }))
    PlacementMerger(graph).run();
}

void repeat_expansions(ir::Graph& graph) {
  if (std::ranges::any_of(graph.nodes, [&](const Node& node) { return is_expansion(graph, node); }))
    ExpansionRepeater(graph).run();
}

}  // namespace plait
