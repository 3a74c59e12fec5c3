#pragma once

#include "compiler/lower.h"

namespace plait {

/// Finds neighbouring steps that each need only the same rows of the results before, as in
/// attention: a batch of products, a softmax, and another batch of products. Each such chain is
/// made to run on a few rows at a time, so that what passes along it stays in one thread's cache,
/// and takes no room in the arena unless something else reads it. Convolutions that pass a large
/// image along are chained likewise, over bands of its lines.
///
/// A chain's last step does all its work, and the others are left with no kernel.
void join_chains(const ir::Graph& graph, const Partition& partition, BufferAssignment& assignment,
                 std::vector<Step>& steps);

}  // namespace plait
