#pragma once

#include "ir/graph.h"

namespace plait {

/// Whether the graph will be differentiated, so that no node may cross a gradient scope and no
/// custom rule be dropped.
enum class KeepScopes : bool { no, yes };

/// Folds constants, merges common subexpressions and drops copies that change nothing, in one pass.
/// A node is only ever replaced by one of exactly its type, and no rule uses algebra, so results
/// keep their bits. Replaced nodes stay in the graph, dead.
void simplify(ir::Graph& graph, KeepScopes keeps = KeepScopes::no);

}  // namespace plait
