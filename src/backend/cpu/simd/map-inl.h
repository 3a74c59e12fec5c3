// Applies a scalar definition to patches.

#if defined(PLAIT_MAP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_MAP_INL_H
#undef PLAIT_MAP_INL_H
#else
#define PLAIT_MAP_INL_H
#endif

#include "backend/cpu/simd/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {

/// Each input is a patch, passed by value so that stores cannot alias it. `Together` vectors are
/// computed before any is stored, which hides both the loop and the latency of a long formula.
template <class F, class T, class Out = T, int Together = 1, class... Inputs>
void map_rows(Patch out, std::int64_t rows, std::int64_t columns, Inputs... inputs) {
  using V = Lanes<T>;
  using Result = std::conditional_t<std::is_same_v<Out, bool>, Mask<T>, V>;
  const auto runs_on = [&](const Patch& patch) {
    return patch.row_stride == columns * patch.column_stride;
  };
  if (out.column_stride != 0 && runs_on(out) && (runs_on(inputs) && ...))
    columns *= std::exchange(rows, 1);
  for (std::int64_t row = 0; row < rows; ++row) {
    [&](auto... cursors) {
      Out* target = reinterpret_cast<Out*>(out.data + row * out.row_stride);
      std::int64_t left = columns;
      for (; Together > 1 && left >= Together * V::count;
           left -= Together * V::count, target += Together * V::count) {
        Result results[Together];
#pragma GCC unroll 4
        for (Result& result : results) result = Result(F::value(Math<T>(), cursors.next()...));
#pragma GCC unroll 4
        for (int i = 0; i < Together; ++i) results[i].store(target + i * V::count);
      }
      for (; left >= V::count; left -= V::count, target += V::count) {
        Result(F::value(Math<T>(), cursors.next()...)).store(target);
      }
      if (left > 0) Result(F::value(Math<T>(), cursors.last(left)...)).store(target, left);
    }(Cursor<T>(inputs, row)...);
  }
}

template <class F, class T, class Out = T, int Together = 1>
HWY_FLATTEN void map_patch(const Patch& out, const Patch& a, const Patch& b, const Patch& c,
                           std::int64_t rows, std::int64_t columns) {
  if constexpr (F::arity == 1) map_rows<F, T, Out, Together>(out, rows, columns, a);
  if constexpr (F::arity == 2) map_rows<F, T, Out, Together>(out, rows, columns, a, b);
  if constexpr (F::arity == 3) map_rows<F, T, Out, Together>(out, rows, columns, a, b, c);
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
