#include "compiler/fusion.h"

#include <algorithm>

#include "compiler/block_growth.h"
#include "ir/backend.h"

namespace plait {
namespace {

using Space = Block::Space;

/// Bounds the cost of a merge, and the temporaries of a tile.
constexpr std::size_t max_block_size = 96;

/// The one run of reduced points in a fold.
struct ReducedRun {
  std::int64_t inner = 1;
  std::int64_t length = 0;
};

std::optional<ReducedRun> only_reduced_run(const Walk& fold) {
  ReducedRun found;
  for (const Walk::Run& run : fold.runs) {
    if (run.stride != 0 && found.length == 0) found.inner *= run.size;
    if (run.stride == 0 && std::exchange(found.length, run.size) != 0) return std::nullopt;
  }
  return found;
}

bool is_runnable(const Space& space, const Backend& backend) {
  if (space.product >= 0 && (space.fold || space.grid.has_cut_between(1, space.product_width)))
    return false;
  if (!space.is_staged) return true;
  const std::optional<ReducedRun> run = space.fold ? only_reduced_run(*space.fold) : std::nullopt;
  return run && !space.grid.has_cut_between(run->inner, run->inner * run->length) &&
         backend.can_stage(run->length, run->inner);
}

std::optional<Space> merged(Space a, const Space& b) {
  if (a.size != b.size || (a.product >= 0 && b.product >= 0)) return std::nullopt;
  if ((a.fold && b.fold && a.fold != b.fold) || !a.grid.fit(b.grid)) return std::nullopt;
  if (b.fold) a.fold = b.fold;
  a.is_staged |= b.is_staged;
  a.is_revisited |= b.is_revisited;
  a.product = std::max(a.product, b.product);
  a.product_width = std::max(a.product_width, b.product_width);
  return a;
}

bool is_tile_op(const ir::Graph& graph, const Node& node) {
  // A sum of nothing has no space to run over.
  return node.op.is_elementwise() || node.op.is<primitive::Full>() ||
         (node.op.is<primitive::Reduce>() && graph[node.inputs[0]].type.layout.size() > 0);
}

class Fuser {
 public:
  explicit Fuser(const ir::Graph& graph)
      : graph_(graph), growth_(graph.nodes.size()), is_folded_(graph.nodes.size()) {
    result_.block_of.resize(graph.nodes.size(), -1);
    result_.is_stored.resize(graph.nodes.size());
    result_.first_walk.resize(graph.nodes.size());
    result_.walks.reserve(2 * graph.nodes.size());
    spaces_.reserve(graph.nodes.size() / 4);
  }

  Partition run() && {
    const std::vector<bool> live = graph_.live_nodes();
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Node& node = graph_[id];
      if (!live[id] || node.root != id || node.type.layout.size() == 0) continue;
      if (node.op.is<primitive::Input>() || node.op.is<primitive::Constant>()) continue;
      if (node.op.is<primitive::Result>()) {  // Its call's kernel fills it.
        growth_.add(id, std::array{growth_.block_of(node.inputs[0])});
        continue;
      }
      if (is_tile_op(graph_, node)) {
        add_tile_node(id);
      } else if (!join_update(id)) {
        add_kernel_node(id);
      }
      if (node.has_effect()) result_.is_stored[id] = true;
      close_inputs(id);
    }
    for (const NodeId output : graph_.outputs) result_.is_stored[graph_[output].root] = true;
    for (const ir::Graph::Write& write : graph_.writes)
      result_.is_stored[graph_[write.value].root] = true;
    return finish();
  }

 private:
  /// One way for a node to run: its walks (result first), and the blocks that it then joins.
  struct Placement {
    SmallVector<Walk, max_arity + 1> walks;
    Space space{};
    SmallVector<std::int32_t, max_arity> joins{};
    bool is_folded = false;
  };

  NodeId root_of(NodeId id) const { return graph_[id].root; }

  /// The space of the block of an input's root if that is open, or else null.
  const Space* open_space(NodeId input) const {
    return growth_.is_in_open_block(root_of(input)) ? &*spaces_[growth_.block_of(root_of(input))]
                                                    : nullptr;
  }

  void add_kernel_node(NodeId id) {
    const Node& node = graph_[id];
    const std::int64_t width =
        backend_of(node.type.device).epilogue_width(node.op, graph_.input_types(node), node.type);
    if (width == 0) return growth_.close(place(id, {}, std::nullopt));
    const std::int64_t size = node.type.layout.size();
    Placement placement{{Walk{{{size, 1}}}}, {.size = size, .product = id, .product_width = width}};
    placement.space.grid.cut(width);
    placement.space.grid.cut(size);
    commit(id, std::move(placement));
  }

  /// Whether a node is all of a computed result, and has no other reader than the one that asks.
  bool is_spare(NodeId id) {
    if (uses_.empty()) uses_ = graph_.use_counts();
    const Node& root = graph_[root_of(id)];
    if (growth_.block_of(root_of(id)) < 0 ||
        root.type.layout.size() != graph_[id].type.layout.size())
      return false;
    while (uses_[id] == 1 && id != root_of(id)) id = graph_[id].inputs[0];
    return uses_[id] == 1;
  }

  /// An update that can take over its vector's buffer is a store, in the block of its values.
  bool join_update(NodeId id) {
    const Node& node = graph_[id];
    const auto* update = node.op.get_if<primitive::Update>();
    if (!update) return false;
    const NodeId vector = node.inputs[0];
    const NodeId values = node.inputs[1];
    const Space* const space = open_space(values);
    if (!space || space->fold || graph_[values].type.shape() != update->region.shape ||
        growth_.block_of(root_of(vector)) == growth_.block_of(root_of(values)) ||
        graph_[vector].type != node.type || !is_spare(vector))
      return false;
    const Node copy{
        primitive::Copy{}, {values}, {node.type.dtype, node.type.device, update->region}};
    Placement placement = place_alone(copy);
    join_inputs(copy, placement);
    if (placement.joins.empty()) return false;
    placement.walks.insert(placement.walks.begin() + 1, Walk{});  // The vector is not read.
    commit(id, std::move(placement));
    growth_.close(growth_.block_of(id));
    return true;
  }

  void add_tile_node(NodeId id) {
    const Node& node = graph_[id];
    Placement placement = place_alone(node);
    if (std::optional<Placement> staged = place_after_reduction(node, placement)) {
      join_inputs(node, *staged);
      if (!staged->joins.empty()) return commit(id, *std::move(staged));
    }
    join_inputs(node, placement);
    commit(id, std::move(placement));
    // Its users take it as a number, and it runs only if something needs it in memory.
    if (node.op.is<primitive::Full>()) growth_.close(growth_.block_of(id));
  }

  /// Takes the axes in the order of an input that could be fused, as that one's block does.
  Placement place_alone(const Node& node) const {
    const bool reduces = node.op.is<primitive::Reduce>();
    const Layout* guide = reduces ? &graph_[node.inputs[0]].type.layout : &node.type.layout;
    const Shape& shape = guide->shape;
    for (const NodeId input : node.inputs) {
      const Layout& layout = graph_[input].type.layout;
      if (open_space(input) && layout.shape == shape && !layout.is_broadcast()) {
        guide = &layout;
        break;
      }
    }
    const Dims order = guide->memory_order();

    Placement placement{{}, {.size = guide->size()}, {}, reduces};
    placement.walks.push_back(Walk::of(node.type.layout, shape, order));
    for (const NodeId input : node.inputs)
      placement.walks.push_back(Walk::of(graph_[input].type.layout, shape, order));
    for (const Walk& walk : placement.walks) placement.space.grid.fit(walk);
    if (reduces) placement.space.fold = placement.walks[0];
    return placement;
  }

  /// Places a node with one element for each result of a reduction, such as a mean's division, in
  /// the reduction's own space.
  std::optional<Placement> place_after_reduction(const Node& node, const Placement& alone) const {
    const NodeId* input = std::find_if(node.inputs.begin(), node.inputs.end(), [&](NodeId id) {
      return open_space(id) && is_folded_[root_of(id)];
    });
    if (alone.is_folded || input == node.inputs.end()) return std::nullopt;
    const Space& host = *open_space(*input);
    // A block of its own size could not follow it there. To join that instead closes the host,
    // which costs nothing if that is done with its long axes.
    const auto is_alike = [&](NodeId id) {
      return open_space(id) && open_space(id)->size == alone.space.size && alone.space.size > 1;
    };
    if (!host.is_revisited && std::ranges::any_of(node.inputs, is_alike)) return std::nullopt;
    const std::optional<ReducedRun> run = only_reduced_run(*host.fold);
    if (!run || alone.space.size * run->length != host.size) return std::nullopt;

    Placement placement{{}, {.size = host.size, .fold = host.fold, .is_staged = true}, {}, true};
    for (const Walk& walk : alone.walks) {
      std::optional<Walk> lifted = walk.repeating(run->inner, run->length);
      if (!lifted || !placement.space.grid.fit(*lifted)) return std::nullopt;
      placement.walks.push_back(*std::move(lifted));
    }
    return placement;
  }

  void join_inputs(const Node& node, Placement& placement) const {
    std::size_t size = 1;
    for (const NodeId candidate : node.inputs) {
      const Space* other = open_space(candidate);
      const std::int32_t index = growth_.block_of(root_of(candidate));
      if (!other || size + growth_.members(index).size() > max_block_size ||
          std::count(placement.joins.begin(), placement.joins.end(), index) != 0) {
        continue;
      }
      std::optional<Space> space = merged(placement.space, *other);
      for (std::size_t i = 0; space && i < node.inputs.size(); ++i) {
        const NodeId root = root_of(node.inputs[i]);
        if (growth_.block_of(root) != index) continue;
        space->is_staged |= is_folded_[root];
        space->is_revisited |= is_folded_[root] && !placement.is_folded;
        if (placement.walks[1 + i] != result_.result_walk(root)) space.reset();
      }
      if (!space || !is_runnable(*space, backend_of(node.type.device))) continue;
      placement.space = *std::move(space);
      placement.joins.push_back(index);
      size += growth_.members(index).size();
    }
  }

  std::int32_t place(NodeId id, std::span<const std::int32_t> joins, std::optional<Space> space) {
    const std::int32_t block = growth_.add(id, joins);
    spaces_.resize(growth_.block_count());
    spaces_[block] = std::move(space);
    return block;
  }

  void commit(NodeId id, Placement placement) {
    is_folded_[id] = placement.is_folded;
    result_.first_walk[id] = static_cast<std::int32_t>(result_.walks.size());
    for (Walk& walk : placement.walks) result_.walks.push_back(std::move(walk));
    place(id, placement.joins, std::move(placement.space));
  }

  void close_inputs(NodeId id) {
    for (const NodeId input : graph_[id].inputs) {
      if (!is_immediate(graph_, graph_[id], input) && growth_.read(id, root_of(input)))
        result_.is_stored[root_of(input)] = true;
    }
  }

  /// Each block runs where its last member stood.
  Partition finish() {
    result_.blocks.reserve(spaces_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const std::int32_t grown = growth_.block_of(id);
      if (grown < 0 || growth_.members(grown).back() != id || !result_.is_stored[id]) continue;
      Block block{growth_.members(grown), std::move(spaces_[grown])};
      std::sort(block.members.begin(), block.members.end());
      if (block.space && block.space->product == id) block.space.reset();  // No epilogue came.
      for (const NodeId member : block.members)
        result_.block_of[member] = static_cast<std::int32_t>(result_.blocks.size());
      result_.blocks.push_back(std::move(block));
    }
    return std::move(result_);
  }

  const ir::Graph& graph_;
  Partition result_;
  BlockGrowth growth_;
  /// For each of its blocks.
  memory::Vector<std::optional<Space>> spaces_;
  /// Whether a node has one value for the whole of its block's reduced axes.
  std::vector<bool> is_folded_;
  /// Counted when an update first needs them.
  std::vector<int> uses_;
};

}  // namespace

bool is_immediate(const ir::Graph& graph, const Node& user, NodeId input) {
  return graph[graph[input].root].op.is<primitive::Full>() && is_tile_op(graph, user);
}

Partition partition(const ir::Graph& graph) { return Fuser(graph).run(); }

}  // namespace plait
