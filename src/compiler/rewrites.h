#pragma once

#include "ir/graph.h"

namespace plait {

/// The gradients of several slices of one array are each placed in zeros, and then added. Where
/// they do not overlap, this places them all in the same zeros.
void merge_placements(ir::Graph& graph);

/// A large result of cheap arithmetic on much smaller arrays, such as an outer product, is quicker
/// to make again than to store and read. This gives each user that could fuse with it a copy.
void repeat_expansions(ir::Graph& graph);

}  // namespace plait
