#include <cmath>

#include "testing.h"

TEST(Compile, RunsAGradientStep) {
  const Array x = pt::asarray({{1.F, 2.F}, {3.F, 4.F}});
  const auto loss = [&](const Array& w) { return pt::mean(pt::square(pt::matmul(x, w))); };
  const auto step = pt::compile([&](const Array& w) { return w - 0.125 * pt::grad(loss)(w); });
  EXPECT_EQ(numbers(step(pt::ones({2, 2}))), (Numbers{-0.5, -0.5, -1.125, -1.125}));
}

TEST(Compile, TakesAndGivesNestedValues) {
  using Named = std::map<std::string, Array>;
  const auto f = pt::compile([](const Named& named, const std::vector<Array>& list, int power) {
    return std::tuple(pt::pow(named.at("a"), power), std::vector{list[1], list[0]}, power + 1);
  });
  const auto [cube, swapped, next] =
      f(Named{{"a", pt::asarray(2.0)}}, std::vector{pt::zeros({}), pt::ones({})}, 3);
  EXPECT_EQ(cube.item<float>(), 8);
  EXPECT_EQ(swapped[0].item<float>(), 1);
  EXPECT_EQ(next, 4);
}

TEST(Compile, AFloatIsAnInputUnlessItIsTakenAsANumber) {
  const auto as_input = pt::compile([](const Array& x, const Array& scale) { return x * scale; });
  const auto as_number = pt::compile([](const Array& x, double scale) { return x * scale; });
  for (const double scale : {2.0, 3.0}) {
    EXPECT_EQ(as_input(pt::ones({}), scale).dtype(), pt::float32);
    EXPECT_EQ(as_input(pt::ones({}), scale).item<double>(), scale);
    EXPECT_EQ(as_number(pt::ones({}), scale).item<double>(), scale);
  }
  EXPECT_EQ(as_input.plans().size(), 1);
  EXPECT_EQ(as_number.plans().size(), 2);
}

TEST(Compile, UpdatesWhatItCaptured) {
  const Array counter = pt::zeros({2});
  const auto bump = pt::compile([&] { counter[1] += 1; });
  bump();
  bump();
  EXPECT_EQ(numbers(counter), (Numbers{0, 2}));
}

TEST(Compile, SeesWritesThroughASharedPointer) {
  const Array w = pt::ones({2, 2});
  const auto f = pt::compile([&](const Array& x) { return pt::matmul(x, w); });
  EXPECT_EQ(numbers(f(pt::ones({1, 2}))), (Numbers{2, 2}));
  *static_cast<float*>(w.share_memory().get()) = 5;
  EXPECT_EQ(numbers(f(pt::ones({1, 2}))), (Numbers{6, 2}));
}

TEST(Trace, NamesThePrimitives) {
  const pt::Graph graph = pt::trace([](const Array& x) { return pt::exp(-x); }, pt::ones({3}));
  EXPECT_EQ(graph.op_names(), (std::vector<std::string>{"negative", "exp"}));
  EXPECT_EQ(graph.kernel_count(), 1);
}

TEST(Grad, NestsWithItselfAndWithCompile) {
  const auto f = [](const Array& x) { return pt::sin(x); };
  const Array x = pt::asarray(0.5, pt::float64);
  EXPECT_DOUBLE_EQ(pt::grad(pt::grad(f))(x).item<double>(), -std::sin(0.5));
  EXPECT_DOUBLE_EQ(pt::grad(pt::compile(f))(x).item<double>(), std::cos(0.5));
  EXPECT_DOUBLE_EQ(pt::grad(pt::compile(pt::grad(pt::grad(pt::compile(f)))))(x).item<double>(),
                   -std::cos(0.5));
}

TEST(Grad, ChoosesArgumentsAndPassesTheRestThrough) {
  struct Options {
    double scale;
  };
  const auto f = [](const Array& a, const Options& options, const Array& b) {
    return std::pair(a * b * options.scale, a + b);
  };
  const auto [result, gradients] =
      pt::value_and_grad<2, 0>(f)(pt::asarray(2.0), Options{10}, pt::asarray(3.0));
  EXPECT_EQ(result.second.item<float>(), 5);
  EXPECT_EQ(std::get<0>(gradients).item<float>(), 20);
  EXPECT_EQ(std::get<1>(gradients).item<float>(), 30);
}

TEST(Backward, ReachesAnArrayThatACompiledFunctionCaptured) {
  const Array w = pt::asarray({1.F, 2.F}).require_grad();
  pt::compile([&](const Array& x) { return pt::sum(x * w * w); })(pt::asarray({3.F, 4.F}))
      .backward();
  EXPECT_EQ(numbers(w.grad()), (Numbers{6, 16}));
}

TEST(Backward, AnInnerGradientIsRecordedOnAnOuterId) {
  const auto outer = pt::backprop_scope("outer");
  const auto inner = pt::backprop_scope("inner");
  const Array y = pt::asarray(3.0).require_grad(outer);
  const Array x = pt::asarray(2.0).require_grad(inner);
  (x * (x + y)).backward(inner);
  EXPECT_EQ(x.get_grad(inner)->item<float>(), 7);
  (x * *x.get_grad(inner)).backward(outer);
  EXPECT_EQ(y.get_grad(outer)->item<float>(), 2);
}

TEST(Backward, DeepGraphsNeedNoStack) {
  const Array x = pt::zeros({}).require_grad();
  for (const bool goes_backward : {false, true}) {
    Array y = x;
    for (int i = 0; i < 1'000'000; ++i) y = y + 1;
    if (goes_backward) y.backward();
  }
  EXPECT_EQ(x.grad().item<float>(), 1);
}
