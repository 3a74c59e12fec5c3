// Winograd's transforms, with one channel in each lane.
//
// F(m, 3) gets m outputs of a 3-tap filter from m + 2 products: it evaluates the filter and the
// input, as polynomials, at m + 1 points and at infinity, multiplies, and interpolates. Each 2-D
// transform is the 1-D one down the columns and then along the rows.

#include <algorithm>
#include <bit>
#include <numbers>

#include "backend/cpu/simd/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/winograd_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/finish-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {
namespace {

using V = Lanes<float>;

/// Not a `std::array`, whose members would be compiled outside this target.
template <int N>
struct Line {
  static constexpr int size = N;
  V at[N];
};

V plus_times(V sum, V x, double factor) { return hn::MulAdd(x.raw, V(factor).raw, sum.raw); }

/// At the points 0, 1 and -1.
struct Two {
  static Line<4> input(const Line<4>& line) {
    const V* d = line.at;
    return {{d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1]}};
  }
  static Line<4> weight(const Line<3>& line) {
    const V* g = line.at;
    return {{g[0], (g[0] + g[2] + g[1]) * 0.5, (g[0] + g[2] - g[1]) * 0.5, g[2]}};
  }
  static Line<2> output(const Line<4>& line) {
    const V* m = line.at;
    return {{m[0] + m[1] + m[2], m[1] - m[2] + m[3]}};
  }
  static Line<3> to_weight(const Line<4>& line) {
    const V* w = line.at;
    const V even = (w[1] + w[2]) * 0.5;
    return {{w[0] + even, (w[1] - w[2]) * 0.5, w[3] + even}};
  }
  static Line<4> from_output(const Line<2>& line) {
    const V* y = line.at;
    return {{y[0], y[0] + y[1], y[0] - y[1], y[1]}};
  }
};

/// At the points 0, ±a and ±b. With a = 1/√2 and b = √2, it rounds half as badly as with 1 and 2.
struct Four {
  static constexpr double b = std::numbers::sqrt2;
  static constexpr double a = 1 / b;

  static Line<6> input(const Line<6>& line) {
    const V* d = line.at;
    const V even_a = plus_times(d[4], d[2], -2);
    const V odd_a = plus_times(d[3], d[1], -2);
    const V even_b = plus_times(d[4], d[2], -0.5);
    const V odd_b = plus_times(d[3], d[1], -0.5);
    return {{plus_times(d[0] + d[4], d[2], -2.5), plus_times(even_a, odd_a, a),
             plus_times(even_a, odd_a, -a), plus_times(even_b, odd_b, b),
             plus_times(even_b, odd_b, -b), plus_times(d[1] + d[5], d[3], -2.5)}};
  }
  /// Each value is divided by the product of its point's distances from the others.
  static Line<6> weight(const Line<3>& line) {
    const V* g = line.at;
    const V even_a = plus_times(g[0], g[2], 0.5);
    const V even_b = plus_times(g[0], g[2], 2);
    return {{g[0], plus_times(even_a, g[1], a) * (-2.0 / 3),
             plus_times(even_a, g[1], -a) * (-2.0 / 3), plus_times(even_b, g[1], b) * (1.0 / 6),
             plus_times(even_b, g[1], -b) * (1.0 / 6), g[2]}};
  }
  static Line<4> output(const Line<6>& line) {
    const V* m = line.at;
    const V even_a = m[1] + m[2];
    const V odd_a = m[1] - m[2];
    const V even_b = m[3] + m[4];
    const V odd_b = m[3] - m[4];
    return {{m[0] + even_a + even_b, plus_times(odd_a * a, odd_b, b),
             plus_times(even_a * 0.5, even_b, 2),
             plus_times(plus_times(m[5], odd_a, a / 2), odd_b, 2 * b)}};
  }
  static Line<3> to_weight(const Line<6>& line) {
    const V* w = line.at;
    const V even_a = (w[1] + w[2]) * (-2.0 / 3);
    const V even_b = (w[3] + w[4]) * (1.0 / 6);
    return {{w[0] + even_a + even_b, plus_times((w[1] - w[2]) * (-2 * a / 3), w[3] - w[4], b / 6),
             plus_times(plus_times(w[5], even_a, 0.5), even_b, 2)}};
  }
  static Line<6> from_output(const Line<4>& line) {
    const V* y = line.at;
    const V even_a = plus_times(y[0], y[2], 0.5);
    const V odd_a = plus_times(y[1], y[3], 0.5);
    const V even_b = plus_times(y[0], y[2], 2);
    const V odd_b = plus_times(y[1], y[3], 2);
    return {{y[0], plus_times(even_a, odd_a, a), plus_times(even_a, odd_a, -a),
             plus_times(even_b, odd_b, b), plus_times(even_b, odd_b, -b), y[3]}};
  }
};

/// The channels that go down the columns before any goes along the rows.
constexpr std::int64_t chunk = 64;

template <int In, int Out, Line<Out> (*F)(const Line<In>&)>
HWY_FLATTEN void transform(const WinogradTile& tile) {
  constexpr bool shrinks = Out < In;
  alignas(64) float halfway[Out][In][chunk];
  for (std::int64_t first = 0; first < tile.channels; first += chunk) {
    const std::int64_t channels = std::min(chunk, tile.channels - first);
    const auto each_vector = [&](auto f) {
      std::int64_t i = 0;
      for (; i + V::count <= channels; i += V::count) f(i, V::count);
      if (i < channels) f(i, channels - i);
    };
    const std::array<const float*, 6> in = tile.in;
    for (int column = 0; column < In; ++column) {
      const bool is_zero = !shrinks && (column < tile.first_column || column >= tile.end_column);
      const std::int64_t offset = tile.in_offset + column * tile.in_column_stride + first;
      each_vector([&](std::int64_t i, std::int64_t count) {
        Line<In> line;
#pragma GCC unroll 6
        for (int row = 0; row < In; ++row)
          line.at[row] = is_zero ? V(0) : V::load(in[row] + (offset + i), count);
        const Line<Out> transformed = F(line);
#pragma GCC unroll 6
        for (int row = 0; row < Out; ++row) transformed.at[row].store(&halfway[row][column][i]);
      });
    }
    const std::int64_t stride = tile.out_column_stride;
    const std::int64_t columns = shrinks ? tile.end_column : Out;
    for (int row = 0; row < Out && (!shrinks || row < tile.end_row); ++row) {
      const std::int64_t offset = tile.out_offset + row * tile.out_row_stride + first;
      float* const out = tile.out;
      const Finish* const finish = shrinks ? tile.finish : nullptr;
      each_vector([&](std::int64_t i, std::int64_t count) {
        Line<In> line;
#pragma GCC unroll 6
        for (int column = 0; column < In; ++column)
          line.at[column] = V::load(&halfway[row][column][i]);
        Line<Out> transformed = F(line);
        store_finished(transformed.at, finish, out,
                       Spots<Out, 1>{offset + i, stride, first + i, count, columns});
      });
    }
  }
}

/// Without their signs, floats are ordered as their bits are, and NaN is above infinity.
float greatest_magnitude(const float* values, std::int64_t count) {
  using Bits = Lanes<std::int32_t>;
  Bits greatest = 0;
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count / Bits::count; ++i)
    greatest = greatest.at_least(Bits::load(values + i * Bits::count) & 0x7FFF'FFFF);
  const std::int64_t rest = count % Bits::count;
  greatest = greatest.at_least(Bits::load(values + count - rest, rest) & 0x7FFF'FFFF);
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(Bits::Tag(), greatest.raw)));
}

template <class F, int Size>
constexpr WinogradLoops loops{
    transform<Size + 2, Size + 2, F::input>,   transform<3, Size + 2, F::weight>,
    transform<Size + 2, Size, F::output>,      transform<Size + 2, 3, F::to_weight>,
    transform<Size, Size + 2, F::from_output>, greatest_magnitude};

}  // namespace

WinogradLoops target_winograd_loops(std::int64_t tile_size) {
  return tile_size == 2 ? loops<Two, 2> : loops<Four, 4>;
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu_backend {

HWY_EXPORT(target_winograd_loops);

WinogradLoops winograd_loops(std::int64_t tile_size) {
  choose_target();
  return HWY_DYNAMIC_DISPATCH(target_winograd_loops)(tile_size);
}

}  // namespace plait::cpu_backend
#endif
