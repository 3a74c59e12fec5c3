// Finds the first extreme along an axis.

#include <algorithm>

#include "backend/cpu/simd/loops.h"
#include "core/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/search_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {
namespace {

/// Whether `value` displaces `best`. The first NaN displaces everything.
template <class F, class T>
bool beats(T value, T best) {
  const bool is_no_better = std::is_same_v<F, scalar::Maximum> ? value <= best : value >= best;
  return !is_no_better & (best == best);  // NOLINT(misc-redundant-expression)
}

/// Finds the best piece by its extreme alone, and only then looks for the place within it.
template <class F, class T>
HWY_FLATTEN std::int64_t search_line(const T* line, std::int64_t length) {
  using V = Lanes<T>;
  constexpr std::int64_t piece = 64 * V::count;
  std::int64_t best_start = 0;
  T best = line[0];
  for (std::int64_t start = 0; start < length; start += piece) {
    Cursor<T> cursor({reinterpret_cast<std::byte*>(const_cast<T*>(line + start)), 0, sizeof(T)}, 0);
    const T extreme = hn::GetLane(
        Fold<F, T>::across_lanes(Fold<F, T>::run(cursor, std::min(piece, length - start))).raw);
    if (beats<F>(extreme, best)) {
      best = extreme;
      best_start = start;
    }
  }
  for (std::int64_t start = best_start;; start += V::count) {
    const V values = V::load(line + start, length - start);
    const std::int64_t lane =
        hn::FindFirstTrue(typename V::Tag(), ((values == best) | Math<T>::isnan(values)).raw);
    if (lane >= 0) return start + lane;
  }
}

template <class F, class T>
void search(const void* data, std::int64_t length, std::int64_t stride, std::int64_t count,
            std::int64_t* places) {
  const T* lines = static_cast<const T*>(data);
  if (stride == 1) {
    for (std::int64_t i = 0; i < count; ++i) places[i] = search_line<F>(lines + i * length, length);
    return;
  }
  T best[max_searched_columns];
  std::copy_n(lines, count, best);
  std::fill_n(places, count, 0);
  for (std::int64_t row = 1; row < length; ++row) {
    const T* HWY_RESTRICT values = lines + row * stride;
    for (std::int64_t i = 0; i < count; ++i) {
      const bool is_better = beats<F>(values[i], best[i]);
      best[i] = is_better ? values[i] : best[i];
      places[i] = is_better ? row : places[i];
    }
  }
}

}  // namespace

SearchLoop target_search_loop(bool is_max, DType dtype) {
  return with_real_compute_type(dtype, [&]<class T>(T) {
    return is_max ? search<scalar::Maximum, T> : search<scalar::Minimum, T>;
  });
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu_backend {

HWY_EXPORT(target_search_loop);

SearchLoop search_loop(bool is_max, DType dtype) {
  choose_target();
  return HWY_DYNAMIC_DISPATCH(target_search_loop)(is_max, dtype);
}

}  // namespace plait::cpu_backend
#endif
