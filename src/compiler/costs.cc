#include "compiler/costs.h"

#include <algorithm>
#include <map>

#include "ir/operator.h"

namespace plait {
namespace {

double size_of(const Node& node) { return static_cast<double>(node.type.layout.size()); }

double taps_of(const Window& window) {
  double taps = 1;
  for (const WindowAxis& axis : window) taps *= axis.size;
  return taps;
}

double operation_count(const ir::Graph& graph, const Node& node) {
  using namespace primitive;
  const auto input = [&](std::size_t i) -> const Node& { return graph[node.inputs[i]]; };
  if (node.op.is<Pointwise>() || node.op.is<Scan>()) return size_of(node);
  if (node.op.is<Reduce>() || node.op.is<ArgReduce>()) return size_of(input(0));
  if (node.op.is<Matmul>())
    return 2 * size_of(node) * static_cast<double>(input(0).type.shape().back());
  if (const auto* pool = node.op.get_if<Pool>())
    return taps_of(pool->window) * size_of(pool->is_transposed ? input(0) : node);
  if (const auto* conv = node.op.get_if<Convolution>()) {
    using Role = Convolution::Role;
    const Node& weight = conv->result == Role::weight ? node : input(conv->result == Role::output);
    const Node& output = conv->result == Role::output ? node : input(1);
    return 2 * size_of(output) * static_cast<double>(weight.type.shape()[1]) *
           taps_of(conv->window);
  }
  const auto* call = node.op.get_if<Call>();
  if (!call) return 0;
  double most = 0;
  for (const ir::Graph& body : call->target->bodies())
    most = std::max(most, plait::operation_count(body));
  const LoopCourse* course = call->target->course();
  return most * static_cast<double>(course ? course->length.value_or(1) : 1);
}

}  // namespace

double operation_count(const ir::Graph& graph) {
  const std::vector<bool> live = graph.live_nodes();
  double count = 0;
  for (NodeId id = 0; id < graph.size(); ++id)
    count += live[id] ? operation_count(graph, graph[id]) : 0;
  return count;
}

Profiler::Block describe(const ir::Graph& graph, const Partition& partition,
                         std::span<const Block> blocks) {
  std::vector<NodeId> members;
  for (const Block& block : blocks)
    members.insert(members.end(), block.members.begin(), block.members.end());
  Profiler::Block found{{}, {}, graph[members.back()].type};
  std::map<NodeId, double> touched;
  double greatest = -1;
  for (const NodeId member : members) {
    const Node& node = graph[member];
    if (!node.op.is<primitive::Result>()) found.ops.emplace_back(node.op.name());
    const double count = operation_count(graph, node);
    found.operations += count;
    if (count > std::exchange(greatest, std::max(greatest, count)))
      found.name = graph.name_of(member);
    if (partition.is_stored[member]) touched[member] = size_of(node);
    for (const NodeId input : node.inputs) {
      const NodeId root = graph[input].root;
      if (partition.block_of[root] == partition.block_of[member] ||
          is_immediate(graph, node, input))
        continue;
      const double read = size_of(node.op.is<primitive::Gather>() ? node : graph[input]);
      touched[root] = std::min(touched[root] + read, size_of(graph[root]));
    }
  }
  for (const auto& [id, count] : touched)
    found.bytes += count * static_cast<double>(item_size(graph[id].type.dtype));
  return found;
}

}  // namespace plait
