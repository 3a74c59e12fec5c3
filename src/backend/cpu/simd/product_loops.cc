// The matrix micro-kernel, under matmul and convolution.

#include <algorithm>
#include <utility>

#include "backend/cpu/simd/loops.h"
#include "core/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/product_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {
namespace {

// A tile of sums takes three quarters of the vector registers. One row of `b` and one element of
// `a` take the rest.
constexpr int tile_rows = 6;
constexpr int tile_vectors = HWY_ARCH_ARM_A64 || HWY_MAX_BYTES == 64 ? 4 : 2;

/// Walks over the upcoming bytes at a pace that ends when the product does.
struct Prefetcher {
  void fetch() {
    __builtin_prefetch(at, 0, 2);
    at += step;
  }

  const std::byte* at;
  std::int64_t step;
};

template <class T, int Vectors>
constexpr int fetches_per_step = divide_up(Vectors* Lanes<T>::count * sizeof(T), 128);

template <class T>
Lanes<T> multiply_add(Lanes<T> a, Lanes<T> b, Lanes<T> sum) {
  return hn::MulAdd(a.raw, b.raw, sum.raw);
}

/// Each lane of `a` and `b` is a pair of int16. Unlike a product of bytes, this never saturates.
Lanes<std::int32_t> multiply_add(Lanes<std::int32_t> a, Lanes<std::int32_t> b,
                                 Lanes<std::int32_t> sum) {
#if HWY_TARGET == HWY_SCALAR
  return sum + (a >> 16) * (b >> 16) + (a << 16 >> 16) * (b << 16 >> 16);
#else
  using V = Lanes<std::int32_t>;
  const hn::Repartition<std::int16_t, V::Tag> halves;
  auto odd = hn::Zero(V::Tag());
  const auto even = hn::ReorderWidenMulAccumulate(
      V::Tag(), hn::BitCast(halves, a.raw), hn::BitCast(halves, b.raw), hn::Zero(V::Tag()), odd);
  return sum + V(hn::RearrangeToOddPlusEven(even, odd));
#endif
}

/// `Rows` rows of the product, from `first_row`.
template <class T, int Rows, int Vectors>
HWY_FLATTEN void multiply_tile(const PanelProduct& p, std::int64_t first_row,
                               Prefetcher& upcoming) {
  using V = Lanes<T>;
  V sums[Rows][Vectors];
  const T* rows[Rows];
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
    rows[i] = static_cast<const T*>(p.a) + p.row_offsets[first_row + i];
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) sums[i][j] = 0;
  }

  Prefetcher prefetcher = upcoming;
  const T* b = static_cast<const T*>(p.b);
  for (std::int64_t run = 0; run < p.runs; ++run) {
    const T* const run_end = b + p.run_length * Vectors * V::count;
    for (std::int64_t k = p.run_offsets[run]; b != run_end;
         k += p.a_step, b += Vectors * V::count) {
      V b_row[Vectors];
#pragma GCC unroll 4
      for (int j = 0; j < Vectors; ++j) b_row[j] = V::load(b + j * V::count);
#pragma GCC unroll 2
      for (int j = 0; j < fetches_per_step<T, Vectors>; ++j) prefetcher.fetch();
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) {
        const V a = rows[i][k];
#pragma GCC unroll 4
        for (int j = 0; j < Vectors; ++j) sums[i][j] = multiply_add(a, b_row[j], sums[i][j]);
      }
    }
  }
  upcoming = prefetcher;

  const bool accumulates = p.accumulates;
  const std::int64_t stride = p.c_stride;
  const std::int64_t last_count = p.columns - (Vectors - 1) * V::count;
  T* c = static_cast<T*>(p.c) + first_row * stride;
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i, c += stride) {
#pragma GCC unroll 4
    for (int j = 0; j < Vectors; ++j) {
      const std::int64_t count = j + 1 < Vectors ? V::count : last_count;
      const V sum = accumulates ? sums[i][j] + V::load(c + j * V::count, count) : sums[i][j];
      sum.store(c + j * V::count, count);
    }
  }
}

template <class T, int Vectors>
void multiply_rows(const PanelProduct& p) {
  constexpr auto tiles = []<int... Rows>(std::integer_sequence<int, Rows...>) {
    return std::array{multiply_tile<T, Rows + 1, Vectors>...};
  }
  (std::make_integer_sequence<int, tile_rows>());

  const std::int64_t tile_count = divide_up(p.rows, tile_rows);
  const std::int64_t fetches = tile_count * p.runs * p.run_length * fetches_per_step<T, Vectors>;
  Prefetcher upcoming{static_cast<const std::byte*>(p.upcoming),
                      std::min<std::int64_t>(p.upcoming_bytes / fetches, 64)};
  for (std::int64_t row = 0; row < p.rows;) {
    // The last two tiles share their rows, as a thin one would wait on its own sums.
    const std::int64_t left = p.rows - row;
    const std::int64_t rows = left >= 2 * tile_rows ? tile_rows
                              : left > tile_rows    ? left / 2
                                                    : left;
    tiles[rows - 1](p, row, upcoming);
    row += rows;
  }
}

template <class T>
void multiply_panel(const PanelProduct& p) {
  constexpr auto widths = []<int... Vectors>(std::integer_sequence<int, Vectors...>) {
    return std::array{multiply_rows<T, Vectors + 1>...};
  }
  (std::make_integer_sequence<int, tile_vectors>());
  widths[(p.columns - 1) / Lanes<T>::count](p);
}

template <class T>
ProductLoops loops_for() {
  return {multiply_panel<T>, Lanes<T>::count, tile_rows, tile_vectors * Lanes<T>::count};
}

}  // namespace

ProductLoops target_product_loops(DType dtype) {
  if (dtype == int32) return loops_for<std::int32_t>();
  return dtype == float32 ? loops_for<float>() : loops_for<double>();
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu_backend {

HWY_EXPORT(target_product_loops);

ProductLoops product_loops(DType dtype) {
  choose_target();
  return HWY_DYNAMIC_DISPATCH(target_product_loops)(dtype);
}

}  // namespace plait::cpu_backend
#endif
