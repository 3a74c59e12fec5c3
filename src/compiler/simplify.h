#pragma once

#include "ir/graph.h"

namespace plait {

/// Folds constants, merges common subexpressions and drops copies that change nothing, in one pass.
/// A node is only ever replaced by one of exactly its type, and no rule uses algebra, so results
/// keep their bits. Replaced nodes stay in the graph, dead. Gradient scopes lose their meaning.
void simplify(ir::Graph& graph);

}  // namespace plait
