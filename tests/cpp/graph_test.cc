#include "testing.h"

namespace {

TEST(Graph, AttributesAreTyped) {
  const pt::GraphNode node =
      pt::trace([](const pt::Array& x) { return -x; }, pt::ones({2})).outputs()[0];
  node.set("sizes", std::vector{1, 2});
  EXPECT_EQ(node.get<std::vector<int>>("sizes").size(), 2);
  EXPECT_THROW(node.get<int>("sizes"), pt::TypeError);
  EXPECT_THROW(node.get<int>("other"), pt::ValueError);
}

TEST(Graph, WalksAndPartitionsADeepChain) {
  constexpr std::size_t depth = 100'000;
  const auto chain = [](pt::Array x) {
    for (std::size_t i = 0; i < depth; ++i) x = -x;
    return x;
  };
  pt::Graph graph = pt::trace(chain, pt::ones({2}));
  EXPECT_EQ(graph.depth_first(graph.inputs()).size(), 2 * depth + 1);
  EXPECT_EQ(graph.partition([](const pt::GraphNode&) { return true; }).size(), 1);
  EXPECT_EQ(graph.breadth_first(graph.outputs(), pt::Graph::Towards::inputs).size(), 3);
}

TEST(Profiler, TimesEachBlock) {
  const auto f = pt::compile([](const pt::Array& x) { return pt::tanh(pt::matmul(x, x)); });
  const pt::Array x = pt::ones({8, 8});
  f(x);
  const pt::Profiler profiler;
  f(x);
  ASSERT_EQ(profiler.events.size(), 1);
  const pt::Profiler::Block& block = *profiler.events[0].block;
  EXPECT_EQ(block.ops, (std::vector<std::string>{"matmul", "tanh"}));
  EXPECT_EQ(block.operations, 2 * 8 * 8 * 8 + 8 * 8);
  EXPECT_EQ(block.bytes, 2 * x.nbytes());
}

}  // namespace
