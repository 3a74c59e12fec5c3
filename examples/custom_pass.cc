// A pass of one's own: it finds x * sigmoid(x), and hands each to a hand-written loop.

#include <plait/plait.h>

#include <cmath>
#include <cstdio>

namespace pt = plait;

void mark_gates(pt::Graph& graph) {
  for (const pt::GraphNode& node : graph.functions("sigmoid")) {
    const pt::GraphNode gate = node.outputs()[0];
    if (gate.outputs().size() != 1) continue;
    const pt::GraphNode user = gate.outputs()[0];
    if (user.op() != "multiply" || user.inputs() != std::vector{node.inputs()[0], gate}) continue;
    node.set("is_gate", true);
    user.set("is_gate", true);
  }
}

std::vector<pt::Array> run_gate(const std::vector<pt::Array>& inputs) {
  for (float& x : inputs[0].span<float>()) x /= 1 + std::exp(-x);
  return inputs;
}

void hand_over_gates(pt::Graph& graph) {
  const auto blocks =
      graph.partition([](const pt::GraphNode& node) { return node.has("is_gate"); });
  for (const pt::GraphNode& block : blocks) block.set_runner(run_gate);
  std::printf("handed over %zu blocks\n", blocks.size());
}

int main(int argc, char** argv) {
  const pt::nn::Linear first(16, 64);
  const pt::nn::Linear second(64, 4);
  const auto net = [&](const pt::Array& x) { return pt::nn::silu(second(pt::nn::silu(first(x)))); };
  const pt::Array x = pt::random::normal({8, 16});
  pt::Graph graph = pt::trace(net, x);

  pt::PassManager passes;
  passes.add("simplify").add("mark gates", mark_gates).add("hand over gates", hand_over_gates);
  const auto dump_folder = argc > 1 ? std::optional(argv[1]) : std::nullopt;
  for (const auto& [name, seconds] : passes.run(graph, dump_folder))
    std::printf("%-16s %6.1f us\n", name.c_str(), seconds * 1e6);
  std::printf("greatest difference: %g\n",
              pt::max(pt::abs(graph.run({x})[0] - net(x))).item<double>());
}
