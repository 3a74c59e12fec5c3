#pragma once

// Reverse-mode derivatives of graphs, as rewrites from one graph to another.

#include <span>
#include <vector>

#include "ir/graph.h"

namespace plait {

/// What it takes to go backward through a graph later, from some of its inputs.
struct Linearization {
  /// The nodes whose gradients can reach a tracked input.
  std::vector<bool> is_active;
  /// The costly results that the backward pass needs. It recomputes elementwise ones, as they fuse.
  std::vector<NodeId> residuals;
  /// The inputs that it needs.
  std::vector<bool> needs_input;
};

/// `ids` are the serials of the backprop ids that `is_tracked` is about.
Linearization linearize(const ir::Graph& graph, const std::vector<bool>& is_tracked,
                        std::span<const std::uint64_t> ids);

/// A graph for the gradients of some inputs. It takes the inputs, then the residuals, then a
/// gradient for each output.
struct PullbackGraph {
  ir::Graph graph;
  /// The input that each output is the gradient of.
  std::vector<std::size_t> targets;
};

/// The residuals are the last `residual_count` outputs of `graph`. `arguments` are examples of what
/// the result will be called with: null for an input that it does not need or a gradient of zero.
PullbackGraph make_pullback(const ir::Graph& graph, std::size_t residual_count,
                            std::span<const Array> arguments, const std::vector<bool>& is_wanted,
                            std::uint64_t id);

}  // namespace plait
