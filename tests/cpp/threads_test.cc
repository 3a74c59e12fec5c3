#include <cfenv>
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

TEST(Threads, WorkersRoundAsTheirCallerDoes) {
  pt::set_num_threads(2);
  const Array ones = pt::ones({4'000'000});
  for (const int mode : {FE_TONEAREST, FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    EXPECT_EQ(pt::count_nonzero(ones + 1e-20 > 1).item<int>(), mode == FE_UPWARD ? 4'000'000 : 0);
  }
}

TEST(Threads, AnErrorOnAnyThreadReachesTheCaller) {
  pt::set_num_threads(4);
  const Array places = pt::zeros({1'000'000}, pt::int64);
  for (const std::int64_t bad : {0, 400'000, 999'999}) {
    places[bad] = 3;
    EXPECT_THROW(pt::take(pt::ones({3}), places), pt::IndexError);
    places[bad] = 0;
  }
  EXPECT_EQ(pt::sum(pt::take(pt::ones({3}), places)).item<int>(), 1'000'000);
}

TEST(Threads, AForkedChildCanCompute) {
  pt::set_num_threads(2);
  const auto total = [] { return pt::sum(pt::ones({4'000'000})).item<int>(); };
  EXPECT_EQ(total(), 4'000'000);
  EXPECT_EXIT(std::_Exit(total() == 4'000'000 ? 0 : 1), testing::ExitedWithCode(0), "");
}
