// The matrix micro-kernel, under matmul and convolution.

#include <algorithm>
#include <utility>

#include "backend/cpu/simd/loops.h"
#include "core/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/product_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {
namespace {

// A tile of sums takes three quarters of the vector registers. One row of `b` and one element of
// `a` take the rest.
constexpr int tile_rows = 6;
constexpr int tall_rows = 8;
constexpr int tile_vectors = HWY_ARCH_ARM_A64 || HWY_MAX_BYTES == 64 ? 4 : 2;

/// A line that another core has read must be taken from it before it can be written.
inline void fetch_for_writing(const std::byte* address) {
#if HWY_ARCH_X86
  asm volatile("prefetchw %0" : : "m"(*address));
#else
  __builtin_prefetch(address, 1, 2);
#endif
}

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

// Each lane of `a` is four uint8, and each of `b` four int8. The oldest Highway that Plait builds
// with has no ops for these.
using Bytes = Lanes<std::uint32_t>;
#if HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX3
Bytes multiply_add(Bytes a, Bytes b, Bytes sum) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw.raw) : "v"(a.raw.raw), "v"(b.raw.raw));
  return sum;
}
#elif HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
/// Two products meet in an int16, which holds their sum if `b` is within `max_small_byte`.
struct SmallBytes {
  static Bytes add(Bytes a, Bytes b, Bytes sum) {
    const __m256i pairs = _mm256_maddubs_epi16(a.raw.raw, b.raw.raw);
    return hn::Add(sum.raw, {_mm256_madd_epi16(pairs, _mm256_set1_epi16(1))});
  }
};
Bytes multiply_add(Bytes a, Bytes b, Bytes sum) {
  return SmallBytes::add(a & 0x00FF'00FFU, b, SmallBytes::add(a & 0xFF00'FF00U, b, sum));
}
#endif

// The terms that a product can sum.
struct Products {
  template <class V>
  static V add(V a, V b, V sum) {
    return multiply_add(a, b, sum);
  }
};
struct Distances {
  template <class V>
  static V add(V a, V b, V sum) {
    return multiply_add(a - b, a - b, sum);
  }
};

/// The part of a product that one call of the micro-kernel does.
struct Strip {
  std::int64_t column;
  std::int64_t first_row;
  std::int64_t end_row;
  Prefetcher upcoming;
};

/// Tiles of `Rows` rows, over `Vectors` vectors of each of `Panels` panels. If it `IsRagged`, the
/// last vector may be cut short.
template <class T, class Terms, int Rows, int Vectors, bool IsRagged, int Panels = 1>
HWY_FLATTEN void multiply_tiles(const PanelProduct& p, Strip& strip) {
  using V = Lanes<T>;
  constexpr int width = Vectors * Panels;
  const T* const panel =
      static_cast<const T*>(p.b) + strip.column / (tile_vectors * V::count) * p.panel_stride;
  for (std::int64_t first_row = strip.first_row; first_row < strip.end_row; first_row += Rows) {
    for (const Patch& patch : p.destinations) {
      const std::byte* at = patch.data + first_row * patch.row_stride + strip.column * sizeof(T);
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i, at += patch.row_stride) {
#pragma GCC unroll 16
        for (std::size_t byte = 0; byte < width * sizeof(V); byte += 64)
          &patch == &p.destinations.back() ? fetch_for_writing(at + byte)
                                           : __builtin_prefetch(at + byte, 0, 2);
      }
    }
    V sums[Rows * width];
    const T* rows[Rows];
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      rows[i] = static_cast<const T*>(p.a) + p.row_offsets[first_row + i];
#pragma GCC unroll 16
      for (int j = 0; j < width; ++j) sums[i * width + j] = 0;
    }

    Prefetcher prefetcher = strip.upcoming;
    const T* b = panel;
    for (std::int64_t run = 0; run < p.runs; ++run) {
      const T* const run_end = b + p.run_length * p.b_step;
      std::int64_t k = p.run_offsets[run];
      do {
        V a[Rows];
        V b_row[Vectors];
#pragma GCC unroll 2
        for (int j = 0; Panels == 1 && j < fetches_per_step<T, Vectors>; ++j) prefetcher.fetch();
#pragma GCC unroll 4
        for (int first = 0; first < width; first += Vectors) {
#pragma GCC unroll 4
          for (int j = 0; j < Vectors; ++j)
            b_row[j] = V::load(b + first / Vectors * p.panel_stride + j * V::count);
#pragma GCC unroll 8
          for (int i = 0; i < Rows; ++i) {
            if (first == 0) a[i] = rows[i][k];
#pragma GCC unroll 4
            for (int j = 0; j < Vectors; ++j)
              sums[i * width + first + j] = Terms::add(a[i], b_row[j], sums[i * width + first + j]);
          }
        }
        k += p.a_step;
      } while ((b += p.b_step) != run_end);
    }
    strip.upcoming = prefetcher;

    const std::int64_t last =
        IsRagged ? p.columns - strip.column - (width - 1) * V::count : V::count;
    const Spots<Rows, width> spots{first_row * p.c_stride + strip.column, p.c_stride, strip.column,
                                   last};
    if (p.accumulates) spots.add(sums, static_cast<const T*>(p.c));
    store_finished(sums, p.finish, static_cast<T*>(p.c), spots);
  }
}

template <class T, class Terms, int Vectors, bool IsRagged>
void multiply_panel(const PanelProduct& p, std::int64_t column, const void* upcoming) {
  // A narrow tile needs more rows, to have enough sums under way.
  constexpr int height =
      Vectors <= tile_vectors / 2 && std::is_same_v<T, float> && std::is_same_v<Terms, Products>
          ? tall_rows
          : tile_rows;
  static constexpr auto tiles = []<int... Rows>(std::integer_sequence<int, Rows...>) {
    return std::array{multiply_tiles<T, Terms, Rows + 1, Vectors, IsRagged>...};
  }
  (std::make_integer_sequence<int, height>());

  Strip strip{column, 0, 0, {static_cast<const std::byte*>(p.b), 0}};
  if (upcoming) {
    const auto fetches =
        static_cast<std::uint32_t>(divide_up(p.rows, height) * fetches_per_step<T, Vectors>);
    const auto bytes = static_cast<std::uint32_t>(p.b_step * sizeof(T));
    strip.upcoming = {static_cast<const std::byte*>(upcoming),
                      std::min((bytes + fetches - 1) / fetches, 64U)};
  }
  const auto advance = [&](std::int64_t rows, std::int64_t count) {
    strip.first_row = std::exchange(strip.end_row, strip.end_row + rows * count);
    if (rows * count > 0) tiles[rows - 1](p, strip);
  };
  // The last two tiles share their rows, as a thin one would wait on its own sums.
  const std::int64_t odd = p.rows % height;
  const std::int64_t shared = odd == 0 || p.rows < height ? 0 : height + odd;
  advance(height, (p.rows - shared) / height);
  advance(shared / 2, 1);
  advance(p.rows - strip.end_row, 1);
}

template <class T, class Terms>
void multiply(const PanelProduct& p) {
  static constexpr auto widths = []<int... Vectors>(std::integer_sequence<int, Vectors...>) {
    return std::array{multiply_panel<T, Terms, Vectors + 1, true>...};
  }
  (std::make_integer_sequence<int, tile_vectors>());
  constexpr std::int64_t panel_width = tile_vectors * Lanes<T>::count;

  // One or two rows have too few sums in a panel to keep the multipliers busy.
  Strip thin{0, 0, p.rows, {}};
  const std::int64_t thin_width =
      panel_width * (p.rows == 1 ? streamed_panels : streamed_panels / 2);
  for (; p.rows <= 2 && thin.column + thin_width <= p.columns; thin.column += thin_width) {
    p.rows == 1 ? multiply_tiles<T, Terms, 1, tile_vectors, false, streamed_panels>(p, thin)
                : multiply_tiles<T, Terms, 2, tile_vectors, false, streamed_panels / 2>(p, thin);
  }
  if constexpr (std::is_same_v<T, float> && std::is_same_v<Terms, Products>) {
    if (const std::int64_t left = (p.columns - thin.column) / panel_width;
        p.rows == 1 && left > 1) {
      left == 3 ? multiply_tiles<T, Terms, 1, tile_vectors, false, 3>(p, thin)
                : multiply_tiles<T, Terms, 1, tile_vectors, false, 2>(p, thin);
      thin.column += left * panel_width;
    }
  }
  for (std::int64_t column = thin.column; column < p.columns; column += panel_width) {
    const std::int64_t left = p.columns - column;
    const void* const next =
        static_cast<const T*>(p.b) + (column / panel_width + 1) * p.panel_stride;
    const auto loop = left >= panel_width
                          ? multiply_panel<T, Terms, tile_vectors, !std::is_same_v<T, float>>
                          : widths[(std::min(left, panel_width) - 1) / Lanes<T>::count];
    loop(p, column, p.upcoming && left > panel_width ? next : p.upcoming);
  }
}

template <class T, class Terms = Products>
ProductLoops loops_for() {
  return {multiply<T, Terms>, Lanes<T>::count, tile_rows, tile_vectors * Lanes<T>::count};
}

}  // namespace

ProductLoops target_product_loops(DType dtype, Term term) {
  if (term == Term::squared_difference)
    return dtype == float32 ? loops_for<float, Distances>() : loops_for<double, Distances>();
#if HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX3
  if (dtype == uint32 && __builtin_cpu_supports("avx512vnni")) return loops_for<std::uint32_t>();
#elif HWY_ARCH_X86_64 && HWY_TARGET == HWY_AVX2
  if (dtype == uint32) {
    ProductLoops loops = loops_for<std::uint32_t>();
    loops.multiply_small = multiply<std::uint32_t, SmallBytes>;
    return loops;
  }
#endif
  if (dtype == uint32) return {};
  if (dtype == int32) return loops_for<std::int32_t>();
  return dtype == float32 ? loops_for<float>() : loops_for<double>();
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu_backend {

HWY_EXPORT(target_product_loops);

ProductLoops product_loops(DType dtype, Term term) {
  choose_target();
  return HWY_DYNAMIC_DISPATCH(target_product_loops)(dtype, term);
}

}  // namespace plait::cpu_backend
#endif
