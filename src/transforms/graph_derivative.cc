#include "transforms/graph_derivative.h"

#include <algorithm>

#include "ops/apply.h"
#include "ops/backward.h"
#include "ops/derivative_rules.h"
#include "ops/gradient_mode.h"
#include "ops/tracer.h"
#include "plait/ops/movement.h"

namespace plait {
namespace {

/// Applies a graph's ops again under their gradient scopes, to the inputs that `values` holds. On
/// the watch's id, records what the graph would have recorded on the id with serial `id`.
void replay(const ir::Graph& graph, std::vector<Array>& values, const Watch& watch,
            std::uint64_t id) {
  const std::vector<bool> live = graph.live_nodes();
  for (NodeId i = 0; i < graph.size(); ++i) {
    const Node& node = graph[i];
    if (!live[i] || node.op.is<primitive::Input>()) continue;
    const GradientScopes& scopes = graph.scopes[node.scopes];
    const ScopeSwap entered(gradient_scopes().size(), scopes);
    const GradientMode mode(allows_recording(scopes, id), watch.id());
    Inputs inputs;
    for (const NodeId input : node.inputs) inputs.push_back(&values[input]);
    // The strides may differ from those that were traced, and then a reshape may need a copy.
    const auto* reshaping = node.op.get_if<primitive::Reshape>();
    values[i] =
        reshaping ? reshape(*inputs[0], reshaping->shape) : apply(node.op, std::move(inputs));
  }
}

}  // namespace

Linearization linearize(const ir::Graph& graph, const std::vector<bool>& is_tracked,
                        std::span<const std::uint64_t> ids) {
  Linearization result;
  std::vector<bool>& is_active = result.is_active;
  is_active.resize(graph.nodes.size());
  for (std::size_t i = 0; i < graph.inputs.size(); ++i)
    is_active[graph.inputs[i].node] = is_tracked[i];
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (std::none_of(node.inputs.begin(), node.inputs.end(),
                     [&](NodeId input) { return is_active[input]; }))
      continue;
    is_active[id] = is_kind(node.type.dtype, Kind::inexact) &&
                    std::any_of(ids.begin(), ids.end(), [&](std::uint64_t serial) {
                      return allows_recording(graph.scopes[node.scopes], serial);
                    });
  }

  std::vector<bool> has_gradient(graph.nodes.size());
  std::vector<bool> is_needed(graph.nodes.size());
  for (const NodeId output : graph.outputs) has_gradient[output] = is_active[output];
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph[id];
    // A higher derivative comes back through whatever is kept or recomputed.
    if (is_needed[id]) has_gradient[id] = is_active[id];
    unsigned needed = 0;
    for (std::size_t i = 0; has_gradient[id] && i < node.inputs.size(); ++i) {
      if (!is_active[node.inputs[i]]) continue;
      has_gradient[node.inputs[i]] = true;
      needed |= needed_values(node.op, i);
    }
    if (is_needed[id] || (needed & 1U << result_value)) {
      const bool is_cheap = node.inputs.empty() || node.op.is_view() || node.op.is_elementwise();
      if (is_cheap) needed = ~0U;
      if (!is_cheap) result.residuals.push_back(id);
    }
    for (std::size_t i = 0; i < std::min(node.inputs.size(), result_value); ++i) {
      if (needed & 1U << i) is_needed[node.inputs[i]] = true;
    }
  }
  for (const ir::Graph::Input& input : graph.inputs)
    result.needs_input.push_back(is_needed[input.node]);
  return result;
}

PullbackGraph make_pullback(const ir::Graph& graph, std::size_t residual_count,
                            std::span<const Array> arguments, const std::vector<bool>& is_wanted,
                            std::uint64_t id) {
  Tracer tracer(3 * graph.nodes.size());
  const std::size_t input_count = graph.inputs.size();
  const std::span<const NodeId> residuals = std::span(graph.outputs).last(residual_count);
  std::vector<Array> placeholders;
  for (const Array& argument : arguments) {
    const std::size_t i = placeholders.size();
    placeholders.push_back(tracer.add_placeholder(!argument.is_null() ? argument.type()
                                                  : i < input_count
                                                      ? graph[graph.inputs[i].node].type
                                                      : ArrayType()));
  }

  Watch watch("call");
  std::vector<std::size_t> watched;
  std::vector<Array> values(graph.nodes.size());
  for (std::size_t i = 0; i < input_count; ++i) {
    values[graph.inputs[i].node] = placeholders[i];
    if (is_wanted[i]) watch.add(placeholders[watched.emplace_back(i)]);
  }
  replay(graph, values, watch, id);

  std::vector<Seed> seeds;
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    const std::size_t place = input_count + residual_count + i;
    if (!arguments[place].is_null())
      seeds.push_back({values[graph.outputs[i]], placeholders[place]});
  }
  PullbackGraph pullback;
  std::vector<Array> gradients;
  for (const std::size_t* input = watched.data(); const Array& gradient : watch.gradients(seeds)) {
    if (!gradient.is_null()) {
      gradients.push_back(gradient);
      pullback.targets.push_back(*input);
    }
    ++input;
  }
  pullback.graph = tracer.finish(gradients);

  // Each residual is read and not computed, which leaves most of the forward pass dead.
  for (std::size_t i = 0; i < residual_count; ++i) {
    Node& node = pullback.graph.nodes[values[residuals[i]].body().node];
    node.op = primitive::Copy{node.type.dtype, node.type.layout.memory_order()};
    node.inputs = {placeholders[input_count + i].body().node};
  }
  return pullback;
}

}  // namespace plait
