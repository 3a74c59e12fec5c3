#include <cfenv>
#include <filesystem>
#include <fstream>
#include <thread>

#include "core/cpu_quota.h"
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

TEST(Threads, EightCallersOfOneModelGetTheBitsOfOne) {
  const pt::nn::Sequential net(pt::nn::Linear(64, 300), pt::nn::LayerNorm({300}),
                               pt::nn::Linear(300, 7));
  const std::string path = testing::TempDir() + "eight_callers.onnx";
  pt::onnx::export_model(std::cref(net), std::tuple(pt::ones({4, 64})), path,
                         {{"x"}, {"y"}, {{"x", {{0, "n"}}}}});
  const auto run = [](const pt::onnx::Model& model, std::int64_t i) {
    return numbers(
        model.run({{"x", pt::cos(pt::arange(64 * (9 * i + 1)).reshape({-1, 64}))}}).at("y"));
  };
  const pt::onnx::Model alone = pt::onnx::load(path, {.threads = 1});
  const pt::onnx::Model shared = pt::onnx::load(path);
  std::filesystem::remove(path);
  std::vector<Numbers> expected;
  while (expected.size() < 24) expected.push_back(run(alone, std::ssize(expected)));

  std::vector<std::jthread> callers;
  for (std::int64_t caller = 0; caller < 8; ++caller) {
    callers.emplace_back([&, caller] {
      for (std::int64_t i = 5 * caller; i < 5 * caller + 24; ++i)
        EXPECT_EQ(run(shared, i % 24), expected[i % 24]);
    });
  }
}

TEST(Threads, OneCallersLimitsStopNoOther) {
  pt::set_num_threads(2);
  const Array x = pt::ones({500, 500});
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 6; ++caller) {
    callers.emplace_back([&, caller] {
      for (int i = 0; i < 5; ++i) {
        if (caller % 2 == 0) {
          EXPECT_EQ(pt::max(pt::matmul(x, x)).item<int>(), 500);
          continue;
        }
        const pt::LimitScope scope({.seconds = 0.002});
        EXPECT_THROW(while (true) pt::matmul(x, x), pt::CancelledError);
      }
    });
  }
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
    EXPECT_EQ(std::fegetround(), mode);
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

TEST(Threads, AContainersQuotaBindsThem) {
  const std::filesystem::path root = testing::TempDir() + "plait_quota";
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << "\n";
  };
  write("proc/self/cgroup", "0::/pod/job");
  write("sys/fs/cgroup/pod/job/cpu.max", "max 100000");
  EXPECT_EQ(pt::system::within_quota(32, root), 32);
  write("sys/fs/cgroup/pod/cpu.max", "300000 100000");
  EXPECT_EQ(pt::system::within_quota(32, root), 3);
  write("proc/self/cgroup", "4:cpu,cpuacct:/job");
  write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "50000");
  write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000");
  EXPECT_EQ(pt::system::within_quota(32, root), 1);
  std::filesystem::remove_all(root);
}

TEST(Threads, AForkedChildCanCompute) {
  pt::set_num_threads(2);
  const auto total = [] { return pt::sum(pt::ones({4'000'000})).item<int>(); };
  EXPECT_EQ(total(), 4'000'000);
  EXPECT_EXIT(std::_Exit(total() == 4'000'000 ? 0 : 1), testing::ExitedWithCode(0), "");
}
