#include <thread>

#include "testing.h"

TEST(Threads, CallersGetTheSameBitsWhilePlansAreMadeAndEvicted) {
  const Array w = pt::sin(pt::reshape(pt::arange(64 * 200), {64, 200}));
  const auto f = pt::compile([&](const Array& x) { return pt::nn::softmax(pt::matmul(x, w)); });
  const auto input = [](std::size_t i) {
    return pt::cos(pt::reshape(pt::arange(64 * (i + 1)), {-1, 64}));
  };
  std::vector<Numbers> expected(pt::PlanCache::capacity + 20);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = numbers(f(input(i)));

  std::vector<std::jthread> callers;
  for (std::size_t caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&, caller] {
      for (std::size_t step = 0; step < expected.size(); ++step) {
        const std::size_t i = (step + 37 * caller) % expected.size();
        EXPECT_EQ(numbers(f(input(i))), expected[i]);
      }
    });
  }
  callers.clear();
  EXPECT_EQ(f.plans().size(), pt::PlanCache::capacity);
}

TEST(Threads, GradientModesBelongToOneThread) {
  const Array x = pt::ones({}).require_grad();
  const auto scope = pt::no_grad();
  std::jthread([&] { EXPECT_TRUE((x * 2).is_grad_required()); }).join();
  EXPECT_FALSE((x * 2).is_grad_required());
}

TEST(Threads, AForkedChildCanCompute) {
  pt::set_num_threads(2);
  const auto total = [] { return pt::sum(pt::ones({4'000'000})).item<int>(); };
  EXPECT_EQ(total(), 4'000'000);
  EXPECT_EXIT(std::_Exit(total() == 4'000'000 ? 0 : 1), testing::ExitedWithCode(0), "");
}
