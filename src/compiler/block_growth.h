#pragma once

#include <algorithm>
#include <span>

#include "ir/graph.h"

namespace plait {

/// Grows blocks over nodes that come in topological order, and never makes a cycle.
///
/// A block is open until a node outside it reads one of its results. A new node may join, and so
/// merge, any open blocks among its inputs: nothing depends on those, so they can always run later.
class BlockGrowth {
 public:
  using Members = SmallVector<NodeId, 8>;

  explicit BlockGrowth(std::size_t node_count) : block_of_(node_count, -1) {}

  /// -1 for a node that is in none.
  std::int32_t block_of(NodeId node) const { return block_of_[node]; }
  bool is_in_open_block(NodeId node) const {
    return block_of_[node] >= 0 && blocks_[block_of_[node]].is_open;
  }
  std::int32_t block_count() const { return static_cast<std::int32_t>(blocks_.size()); }
  /// The last is the one that was added last. A block that was merged into another has none.
  const Members& members(std::int32_t block) const { return blocks_[block].members; }

  /// Merges some distinct blocks with a node, or with none starts a block. Gives that block.
  std::int32_t add(NodeId node, std::span<const std::int32_t> joined = {}) {
    if (joined.empty()) blocks_.emplace_back();
    // Moving the smaller ones into the largest moves a node log(n) times at most.
    const std::int32_t target =
        joined.empty() ? block_count() - 1
                       : *std::ranges::max_element(
                             joined, {}, [&](std::int32_t block) { return members(block).size(); });
    for (const std::int32_t other : joined) {
      if (other == target) continue;
      for (const NodeId member : std::exchange(blocks_[other].members, {})) place(member, target);
    }
    place(node, target);
    return target;
  }

  /// Call this for each input of each node, once the node is placed. True if it crosses a border.
  bool read(NodeId reader, NodeId source) {
    const bool crosses = block_of_[source] >= 0 && block_of_[source] != block_of_[reader];
    if (crosses) close(block_of_[source]);
    return crosses;
  }
  void close(std::int32_t block) { blocks_[block].is_open = false; }

 private:
  struct Growing {
    Members members;
    bool is_open = true;
  };

  void place(NodeId node, std::int32_t block) {
    block_of_[blocks_[block].members.push_back(node)] = block;
  }

  std::vector<std::int32_t> block_of_;
  memory::Vector<Growing> blocks_;
};

}  // namespace plait
