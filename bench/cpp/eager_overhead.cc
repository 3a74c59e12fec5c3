// The cost of one eager op on 16 elements.

#include <benchmark/benchmark.h>
#include <plait/plait.h>

namespace {

void add(benchmark::State& state, bool records) {
  const plait::Array a = plait::ones({16});
  const plait::Array b = plait::ones({16});
  if (records) a.require_grad();
  for (auto _ : state) benchmark::DoNotOptimize(a + b);
}

BENCHMARK_CAPTURE(add, plain, false);
BENCHMARK_CAPTURE(add, recording_a_gradient, true);

}  // namespace
