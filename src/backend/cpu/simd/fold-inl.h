// Reads a row a vector at a time, and folds it.

#if defined(PLAIT_FOLD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_FOLD_INL_H
#undef PLAIT_FOLD_INL_H
#else
#define PLAIT_FOLD_INL_H
#endif

#include <numeric>

#include "backend/cpu/simd/loops.h"
#include "backend/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {

/// Steps along one row of a patch, a vector at a time.
template <class T>
struct Cursor {
  Cursor(const Patch& patch, std::int64_t row)
      : at(patch.data + row * patch.row_stride), step(patch.column_stride * Lanes<T>::count) {}
  Lanes<T> next() { return Lanes<T>::load(std::exchange(at, at + step)); }
  Lanes<T> last(std::int64_t count) const { return Lanes<T>::load(at, count); }

  const std::byte* at;
  std::int64_t step;
};

/// The steps of a reduction with `F`, which is add, multiply, maximum or minimum.
template <class F, class T>
struct Fold {
  using V = Lanes<T>;
  using Limits = std::numeric_limits<T>;
  static constexpr bool is_sum = std::is_same_v<F, scalar::Add>;
  static constexpr bool is_product = std::is_same_v<F, scalar::Multiply>;
  static constexpr bool is_max = std::is_same_v<F, scalar::Maximum>;

  static V identity() {
    if (is_sum || is_product) return is_sum ? 0 : 1;
    if (Limits::has_infinity) return is_max ? -Limits::infinity() : Limits::infinity();
    return is_max ? Limits::min() : Limits::max();
  }
  static V combine(V a, V b) { return F::value(Math<T>(), a, b); }
  static V across_lanes(V x) {
    const typename V::Tag tag;
    if (is_sum) return hn::SumOfLanes(tag, x.raw);
    if (is_product) {
      const auto lanes = elements_of(x);
      return std::accumulate(lanes.begin(), lanes.end(), T{1}, std::multiplies());
    }
    if (!hn::AllFalse(tag, Math<T>::isnan(x).raw)) return Limits::quiet_NaN();
    return is_max ? hn::MaxOfLanes(tag, x.raw) : hn::MinOfLanes(tag, x.raw);
  }

  /// Four running values hide the latency of each step.
  static V run(Cursor<T>& cursor, std::int64_t count) {
    V a = identity();
    V b = a;
    V c = a;
    V d = a;
    for (; count >= 4 * V::count; count -= 4 * V::count) {
      a = combine(a, cursor.next());
      b = combine(b, cursor.next());
      c = combine(c, cursor.next());
      d = combine(d, cursor.next());
    }
    for (; count >= V::count; count -= V::count) a = combine(a, cursor.next());
    if (count > 0) b = combine(b, Math<T>::where(V::first(count), cursor.last(count), identity()));
    return combine(combine(a, b), combine(c, d));
  }
};

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
