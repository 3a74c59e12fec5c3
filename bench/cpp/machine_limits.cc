// Usage: machine_limits THREADS. Prints the peak float32 operations a second, and then lines of a
// working set's bytes and the bytes a second at which it can be read.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "machine_limits.cc"
#include <hwy/foreach_target.h>  // Must come before highway.h.

#include <hwy/aligned_allocator.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace limits::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::ScalableTag<float> tag;

/// Runs `step` on many independent sums, and gives how many lanes it has handled.
template <class Step>
double repeat(std::size_t times, Step step) {
  constexpr std::size_t chains = 12;
  hn::Vec<decltype(tag)> sums[chains];
  for (std::size_t j = 0; j < chains; ++j) sums[j] = hn::Set(tag, j);
  for (std::size_t i = 0; i + chains <= times; i += chains) {
#pragma GCC unroll 12
    for (std::size_t j = 0; j < chains; ++j) sums[j] = step(sums[j], i + j);
  }
  for (const auto& sum : sums)
    [[maybe_unused]] volatile float kept = hn::GetLane(hn::SumOfLanes(tag, sum));
  return static_cast<double>(times * hn::Lanes(tag));
}

double multiply_add(float factor) {
  return 2 * repeat(200'000'000, [v = hn::Set(tag, factor)](auto sum, std::size_t) {
           return hn::MulAdd(v, v, sum);
         });
}

double read(const float* data, std::size_t count) {
  const std::size_t lanes = hn::Lanes(tag);
  return sizeof(float) * repeat(count / lanes, [&](auto sum, std::size_t i) {
           return hn::Add(sum, hn::Load(tag, data + i * lanes));
         });
}

}  // namespace limits::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace limits {

HWY_EXPORT(multiply_add);
HWY_EXPORT(read);

/// The best of five runs of `work(thread)` on every thread, in its units a second.
template <class Work>
double best_rate(int threads, Work work) {
  double best = 0;
  for (int run = 0; run < 5; ++run) {
    std::vector<double> done(threads);
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::jthread> workers;
    for (int i = 0; i < threads; ++i) workers.emplace_back([&, i] { done[i] = work(i); });
    workers.clear();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, done[0] * threads / time.count());
  }
  return best;
}

void report(int threads) {
  std::printf("%g\n",
              best_rate(threads, [](int) { return HWY_DYNAMIC_DISPATCH(multiply_add)(0.5F); }));
  constexpr std::size_t largest = 128 << 20;
  const auto data = hwy::AllocateAligned<float>(largest);
  std::fill_n(data.get(), largest, 1.F);
  for (std::size_t count = 8 << 10; count <= largest; count *= 4) {
    const std::size_t share = count / threads / 64 * 64;
    std::printf("%zu %g\n", count * sizeof(float), best_rate(threads, [&](int thread) {
                  double bytes = 0;
                  for (std::size_t pass = 0; pass < 4 * largest / count; ++pass)
                    bytes += HWY_DYNAMIC_DISPATCH(read)(data.get() + thread * share, share);
                  return bytes;
                }));
  }
}

}  // namespace limits

int main(int argc, char** argv) { limits::report(argc > 1 ? std::stoi(argv[1]) : 1); }
#endif
