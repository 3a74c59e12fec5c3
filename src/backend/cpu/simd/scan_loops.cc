// Running sums and products.

#include <algorithm>
#include <utility>

#include "backend/cpu/simd/loops.h"
#include "core/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/scan_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {
namespace {

/// Single precision runs in double, since a long running sum would stall.
template <class T>
using Total = std::conditional_t<is_complex<T>, std::complex<double>,
                                 std::conditional_t<std::is_floating_point_v<T>, double, T>>;

template <bool IsSum, class T>
T combine(T a, T b) {
  return IsSum ? a + b : a * b;
}

/// Each step waits for the one before, so `N` lines go at once.
template <bool IsSum, int N, class T>
void scan_lines(const T* in, T* out, std::int64_t length) {
  Total<T> totals[N];
  for (int j = 0; j < N; ++j) totals[j] = out[j * length] = in[j * length];
  for (std::int64_t i = 1; i < length; ++i) {
    for (int j = 0; j < N; ++j) totals[j] = combine<IsSum, Total<T>>(totals[j], in[j * length + i]);
    for (int j = 0; j < N; ++j) out[j * length + i] = static_cast<T>(totals[j]);
  }
}

/// Scans each four floats apart, so that only one step in four waits for the one before. Four
/// cannot leave the range of a double, and sums of positive ones still never fall.
template <bool IsSum, class T>
void scan_in_fours(const T* in, T* out, std::int64_t length) {
  const hn::CappedTag<T, 4> tag;
  const hn::Rebind<double, decltype(tag)> wide;
  const auto identity = hn::Set(wide, IsSum ? -0.0 : 1.0);
  auto total = identity;
  std::int64_t i = 0;
  for (; i + 4 <= length; i += 4) {
    auto x = hn::PromoteTo(wide, hn::LoadU(tag, in + i));
    x = combine<IsSum>(x, InterleaveLower(wide, identity, x));
    const auto odd = DupOdd(x);
    const auto first_pair = ConcatLowerLower(wide, odd, identity);
    hn::StoreU(hn::DemoteTo(tag, combine<IsSum>(total, combine<IsSum>(x, first_pair))), tag,
               out + i);
    total = combine<IsSum>(total, combine<IsSum>(odd, SwapAdjacentBlocks(odd)));
  }
  for (double rest = hn::GetLane(total); i < length; ++i)
    out[i] = static_cast<T>(rest = combine<IsSum, double>(rest, in[i]));
}

template <bool IsSum, class T>
HWY_FLATTEN void scan(const void* lines, std::int64_t length, std::int64_t stride,
                      std::int64_t count, void* results) {
  const T* const in = static_cast<const T*>(lines);
  T* const out = static_cast<T*>(results);
  if (stride == 1) {
    std::int64_t i = 0;
    if constexpr (std::is_same_v<T, float> && Lanes<double>::count >= 4) {
      for (; length >= 8 && i < count; ++i)
        scan_in_fours<IsSum>(in + i * length, out + i * length, length);
    }
    // GCC may fuse a complex product in one loop and not in another, and threads decide which a
    // line gets.
    if constexpr (IsSum || !is_complex<T>) {
      for (; i + 4 <= count; i += 4)
        scan_lines<IsSum, 4>(in + i * length, out + i * length, length);
    }
    for (; i < count; ++i) scan_lines<IsSum, 1>(in + i * length, out + i * length, length);
    return;
  }
  SmallVector<Total<T>, max_adjacent_lines> totals(in, in + count);
  std::copy_n(in, count, out);
  for (std::int64_t at = stride; at < length * stride; at += stride) {
    for (std::int64_t i = 0; i < count; ++i)
      out[at + i] = static_cast<T>(totals[i] = combine<IsSum, Total<T>>(totals[i], in[at + i]));
  }
}

}  // namespace

ScanLoop target_scan_loop(bool is_sum, DType dtype) {
  const auto loop = [&]<class T>(T) { return is_sum ? scan<true, T> : scan<false, T>; };
  if (dtype == complex64) return loop(std::complex<float>());
  return dtype == complex128 ? loop(std::complex<double>()) : with_real_compute_type(dtype, loop);
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu_backend {

HWY_EXPORT(target_scan_loop);

ScanLoop scan_loop(bool is_sum, DType dtype) {
  choose_target();
  return HWY_DYNAMIC_DISPATCH(target_scan_loop)(is_sum, dtype);
}

}  // namespace plait::cpu_backend
#endif
