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

/// Where `Rows` rows of `Width` vectors lie in a matrix, in elements.
template <int Rows, int Width>
struct Spots {
  /// Calls `f` with the number of each vector, its address, and how many of its lanes count.
  template <class T, class F>
  void each(T* matrix, F f) const {
    constexpr std::int64_t lanes = Lanes<std::remove_const_t<T>>::count;
    T* row = matrix + offset;
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i, row += stride) {
#pragma GCC unroll 16
      for (int j = 0; j < Width; ++j) {
        if (i < rows) f(i * Width + j, row + j * lanes, j == Width - 1 ? last_lanes : lanes);
      }
    }
  }
  template <class T>
  void add(Lanes<T>* values, const T* matrix) const {
    each(matrix, [&](int i, const T* at, std::int64_t n) {
      values[i] = values[i] + Lanes<T>::load(at, n);
    });
  }

  std::int64_t offset;
  std::int64_t stride;
  std::int64_t column;
  /// Those of each row's last vector that count.
  std::int64_t last_lanes;
  /// Any later rows are left out.
  std::int64_t rows = Rows;
};

/// `finish` may be null, and is for float32 alone.
template <class T, int Rows, int Width>
void store_finished(Lanes<T> (&values)[Rows * Width], const Finish* finish, T* results,
                    Spots<Rows, Width> spots) {
  using V = Lanes<T>;
  if constexpr (std::is_same_v<T, float>) {
    if (finish) {
      if (finish->bias)
        Spots<Rows, Width>{spots.column, 0, 0, spots.last_lanes}.add(values, finish->bias);
      if (finish->residual) spots.add(values, finish->residual);
      if (finish->gate) {
        spots.each(finish->gate, [&](int i, const T* at, std::int64_t n) {
          values[i] = hn::IfThenElseZero((V::load(at, n) > 0).raw, values[i].raw);
        });
      }
      if (finish->clamps) {
        const V low = finish->low;
        const V high = finish->high;
#pragma GCC unroll 32
        for (V& value : values) value = value.at_least(low).at_most(high);
      }
    }
  }
  spots.each(results, [&](int i, T* at, std::int64_t n) { values[i].store(at, n); });
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
