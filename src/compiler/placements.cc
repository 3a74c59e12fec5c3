#include "compiler/placements.h"

#include <algorithm>

#include "ir/type_rules.h"

namespace plait {
namespace {

using namespace primitive;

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
  explicit PlacementMerger(ir::Graph& graph) : graph_(graph), uses_(graph.use_counts()) {}

  void run() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      Node& node = graph_.nodes[id];
      const auto* pointwise = node.op.get_if<Pointwise>();
      if (uses_[id] > 0 && pointwise && pointwise->function == function_of<scalar::Add>)
        merge(node);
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

}  // namespace

void merge_placements(ir::Graph& graph) {
  if (std::ranges::any_of(graph.nodes, [](const Node& node) { return node.op.is<Update>(); }))
    PlacementMerger(graph).run();
}

}  // namespace plait
