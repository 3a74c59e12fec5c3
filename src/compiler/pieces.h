#pragma once

#include "ir/graph.h"

namespace plait {

/// A formula on large concatenations, as a roll or a rotary embedding is, need not have them in
/// memory. This cuts it into boxes that each lie within one part of every concatenation, and that
/// each go straight to their place in the result.
void cut_at_concatenations(ir::Graph& graph);

}  // namespace plait
