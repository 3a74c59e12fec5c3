#include "compiler/buffers.h"

#include <algorithm>
#include <numeric>

namespace plait {
namespace {

bool is_computed(const Node& root) {
  return !root.op.is<primitive::Input>() && !root.op.is<primitive::Constant>();
}

bool is_update(const Node& node) {
  return node.op.is<primitive::Update>() || node.op.is<primitive::Scatter>();
}

/// Whether a node is all of a computed root, seen without gaps.
bool fills_its_root(const ir::Graph& graph, NodeId id) {
  const Layout& layout = graph[id].type.layout;
  const Node& root = graph[graph[id].root];
  return is_computed(root) && layout.offset == 0 && layout.is_dense() &&
         layout.size() == root.type.layout.size();
}

class Assigner {
 public:
  Assigner(const ir::Graph& graph, const Partition& partition)
      : graph_(graph),
        partition_(partition),
        last_read_(graph.nodes.size(), -1),
        origin_(graph.nodes.size()) {
    result_.buffer_of.resize(graph.nodes.size(), -1);
    std::iota(origin_.begin(), origin_.end(), 0);
  }

  BufferAssignment run() && {
    find_last_reads();
    chain_updates();
    std::int32_t next = 0;
    for (const ir::Graph::Input& input : graph_.inputs) buffer(input.node) = next++;
    for (const NodeId output : graph_.outputs) buffer(output) = next++;
    for (const ir::Graph::Write& write : graph_.writes) {
      if (can_write_in_place(write)) {
        buffer(write.value) = static_cast<std::int32_t>(write.input);
      } else {
        result_.late_writes.push_back(write);
      }
    }

    const std::int32_t first_other = next;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (last_read_[id] < 0) continue;
      if (buffer(id) < 0) {
        buffer(id) = next++;
        result_.others.push_back({id, partition_.block_of[id], 0});
      }
      result_.buffer_of[id] = buffer(id);
      if (buffer(id) >= first_other)
        result_.others[buffer(id) - first_other].last_block = last_read_[id];
    }
    return std::move(result_);
  }

 private:
  NodeId root_of(NodeId id) const { return graph_[id].root; }
  std::int32_t& buffer(NodeId id) { return result_.buffer_of[origin_[root_of(id)]]; }

  void find_last_reads() {
    const auto end = static_cast<std::int32_t>(partition_.blocks.size());
    for (std::int32_t block = 0; block < end; ++block) {
      for (const NodeId member : partition_.blocks[block].members) {
        for (const NodeId input : graph_[member].inputs) {
          const bool is_inside = partition_.block_of[root_of(input)] == block;
          if (!is_inside && !is_immediate(graph_, graph_[member], input))
            last_read_[root_of(input)] = block;
        }
      }
    }
    for (const NodeId output : graph_.outputs) last_read_[root_of(output)] = end;
    for (const ir::Graph::Write& write : graph_.writes) last_read_[root_of(write.value)] = end;
  }

  /// Whether `node` is an update of the whole of `root`, with values from elsewhere.
  bool updates(const Node& node, NodeId root) const {
    const auto is_root = [&](NodeId input) { return root_of(input) == root; };
    return is_update(node) && is_root(node.inputs[0]) &&
           std::ranges::count_if(node.inputs, is_root) == 1 &&
           graph_[node.inputs[0]].type == node.type &&
           node.type.layout.size() == graph_[root].type.layout.size();
  }

  /// An update takes over the buffer of a vector that nothing reads after it.
  void chain_updates() {
    for (const Block& block : partition_.blocks) {
      const NodeId id = block.members.back();
      if (!is_update(graph_[id])) continue;
      const NodeId old = root_of(graph_[id].inputs[0]);
      if (is_computed(graph_[old]) && last_read_[old] == partition_.block_of[id] &&
          updates(graph_[id], old)) {
        origin_[id] = origin_[old];
      }
    }
  }

  /// Whether the block that makes `value` reads each element of `input` only at the point that
  /// replaces it.
  bool reads_point_for_point(NodeId value, NodeId input) const {
    const Block& block = partition_.blocks[partition_.block_of[value]];
    if (!block.space) return updates(graph_[value], input);
    return std::all_of(block.members.begin(), block.members.end(), [&](NodeId member) {
      const auto& inputs = graph_[member].inputs;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (root_of(inputs[i]) != input) continue;
        if (member == block.space->product ||
            partition_.input_walk(member, i) != partition_.result_walk(value))
          return false;
      }
      return true;
    });
  }

  bool can_write_in_place(const ir::Graph::Write& write) {
    const NodeId input = graph_.inputs[write.input].node;
    if (buffer(write.value) >= 0 || !fills_its_root(graph_, write.value) ||
        graph_[write.value].type != graph_[input].type) {
      return false;
    }
    const NodeId first = origin_[root_of(write.value)];
    const std::int32_t block = partition_.block_of[first];
    if (block < 0) return false;  // It is empty.
    return last_read_[input] < block ||
           (last_read_[input] == block && reads_point_for_point(first, input));
  }

  const ir::Graph& graph_;
  const Partition& partition_;
  BufferAssignment result_;
  /// The last block that reads each root from memory. Results are read after every block.
  std::vector<std::int32_t> last_read_;
  /// The first node of each chain of updates.
  std::vector<NodeId> origin_;
};

}  // namespace

void isolate_results(ir::Graph& graph) {
  std::vector<bool> is_taken(graph.nodes.size());
  const auto isolate = [&](NodeId& id, bool can_stay) {
    const NodeId root = graph[id].root;
    if (!can_stay || is_taken[root]) {
      id = graph.add_copy(id, graph[id].type.layout.memory_order());
    } else {
      is_taken[root] = true;
    }
  };
  for (ir::Graph::Write& write : graph.writes)
    isolate(write.value, is_computed(graph[graph[write.value].root]));
  for (NodeId& output : graph.outputs) isolate(output, fills_its_root(graph, output));
}

BufferAssignment assign_buffers(const ir::Graph& graph, const Partition& partition) {
  return Assigner(graph, partition).run();
}

}  // namespace plait
