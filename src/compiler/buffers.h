#pragma once

#include <vector>

#include "compiler/fusion.h"

namespace plait {

/// Makes each output the only owner of a computed, dense result, and gives each write a value that
/// no other write can change, by adding copies where needed. Fusion hides most of their cost.
void isolate_results(ir::Graph& graph);

/// Which buffer holds each stored node. The first buffers are the graph's inputs, and the next are
/// its outputs. Nodes share one where an update can be done in place.
struct BufferAssignment {
  struct Lifetime {
    NodeId first_node;
    std::int32_t first_block;
    std::int32_t last_block;
  };

  /// For each root node, or -1.
  std::vector<std::int32_t> buffer_of;
  /// The buffers after the outputs: constants, and temporaries with the blocks that they span.
  std::vector<Lifetime> others;
  /// The writes whose values could not be computed in their inputs' own memory.
  std::vector<ir::Graph::Write> late_writes;
};

BufferAssignment assign_buffers(const ir::Graph& graph, const Partition& partition);

}  // namespace plait
