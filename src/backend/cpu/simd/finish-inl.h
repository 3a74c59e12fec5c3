// Applies a `Finish` to results that are still in registers.

#if defined(PLAIT_FINISH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_FINISH_INL_H
#undef PLAIT_FINISH_INL_H
#else
#define PLAIT_FINISH_INL_H
#endif

#include "backend/cpu/simd/lanes-inl.h"
#include "backend/cpu/simd/loops.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {

/// Where a vector of results goes, in elements from the first, and how many of its lanes count.
struct Spot {
  std::int64_t offset;
  std::int64_t column;
  std::int64_t count;
};

/// Stores `values[i]` at `spot(i)`. `finish` may be null, and is for float32 alone.
template <class T, int N, class SpotOf>
void store_finished(Lanes<T> (&values)[N], const Finish* finish, T* results, SpotOf spot) {
  using V = Lanes<T>;
  if constexpr (std::is_same_v<T, float>) {
    if (finish) {
      if (const float* bias = finish->bias) {
#pragma GCC unroll 32
        for (int i = 0; i < N; ++i)
          values[i] = values[i] + V::load(bias + spot(i).column, spot(i).count);
      }
      if (const float* residual = finish->residual) {
#pragma GCC unroll 32
        for (int i = 0; i < N; ++i)
          values[i] = values[i] + V::load(residual + spot(i).offset, spot(i).count);
      }
      if (const float* gate = finish->gate) {
#pragma GCC unroll 32
        for (int i = 0; i < N; ++i)
          values[i] = hn::IfThenElseZero((V::load(gate + spot(i).offset, spot(i).count) > 0).raw,
                                         values[i].raw);
      }
      if (finish->clamps) {
        const V low = finish->low;
        const V high = finish->high;
#pragma GCC unroll 32
        for (V& value : values) value = value.at_least(low).at_most(high);
      }
    }
  }
#pragma GCC unroll 32
  for (int i = 0; i < N; ++i) values[i].store(results + spot(i).offset, spot(i).count);
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
