// The instructions of tile programs.

#include "backend/cpu/simd/loops.h"
#include "core/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/tile_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/math-inl.h"
#include "backend/cpu/simd/move-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {
namespace {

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

/// Applies a definition. Each input is a patch, passed by value so that stores cannot alias it.
template <class F, class T, class... Inputs>
void map_rows(Patch out, std::int64_t rows, std::int64_t columns, Inputs... inputs) {
  using V = Lanes<T>;
  for (std::int64_t row = 0; row < rows; ++row) {
    [&](auto... cursors) {
      T* target = reinterpret_cast<T*>(out.data + row * out.row_stride);
      std::int64_t left = columns;
      for (; left >= V::count; left -= V::count, target += V::count) {
        V(F::value(Math<T>(), cursors.next()...)).store(target);
      }
      if (left > 0) V(F::value(Math<T>(), cursors.last(left)...)).store(target, left);
    }(Cursor<T>(inputs, row)...);
  }
}

template <class F, class T>
HWY_FLATTEN void function_loop(const Patch& out, const Patch& a, const Patch& b, const Patch& c,
                               std::int64_t rows, std::int64_t columns) {
  if constexpr (F::arity == 1) map_rows<F, T>(out, rows, columns, a);
  if constexpr (F::arity == 2) map_rows<F, T>(out, rows, columns, a, b);
  if constexpr (F::arity == 3) map_rows<F, T>(out, rows, columns, a, b, c);
}

/// The steps of a reduction with `F`, which is add, maximum or minimum.
template <class F, class T>
struct Fold {
  using V = Lanes<T>;
  using Limits = std::numeric_limits<T>;
  static constexpr bool is_sum = std::is_same_v<F, scalar::Add>;
  static constexpr bool is_max = std::is_same_v<F, scalar::Maximum>;

  static V identity() {
    if (is_sum) return 0;
    if (Limits::has_infinity) return is_max ? -Limits::infinity() : Limits::infinity();
    return is_max ? Limits::min() : Limits::max();
  }
  static V combine(V a, V b) { return F::value(Math<T>(), a, b); }
  static V across_lanes(V x) {
    const typename V::Tag tag;
    if (is_sum) return hn::SumOfLanes(tag, x.raw);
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

template <class F, class T>
HWY_FLATTEN void fold_each_row(const Patch& out, const Patch& in, const Patch&, const Patch&,
                               std::int64_t rows, std::int64_t columns) {
  using V = Lanes<T>;
  constexpr std::int64_t run_length = 256 * V::count;  // Bounds the rounding error of a sum.
  for (std::int64_t row = 0; row < rows; ++row) {
    Cursor<T> cursor(in, row);
    V total = Fold<F, T>::identity();
    for (std::int64_t left = columns; left > 0; left -= run_length) {
      total = Fold<F, T>::combine(total, Fold<F, T>::run(cursor, std::min(left, run_length)));
    }
    total = Fold<F, T>::across_lanes(total);
    T* splat = reinterpret_cast<T*>(out.data + row * out.row_stride);
    for (std::int64_t i = 0; i < splat_width; i += V::count) total.store(splat + i);
  }
}

template <class F, class T>
HWY_FLATTEN void fold_all_rows(const Patch& out, const Patch& in, const Patch&, const Patch&,
                               std::int64_t rows, std::int64_t columns) {
  struct FourRows {
    [[gnu::always_inline]] static Lanes<T> value(Math<T>, Lanes<T> total, Lanes<T> a, Lanes<T> b,
                                                 Lanes<T> c, Lanes<T> d) {
      constexpr auto combine = Fold<F, T>::combine;
      return combine(total, combine(combine(a, b), combine(c, d)));
    }
  };
  const auto row = [&](std::int64_t i) {
    return Patch{in.data + i * in.row_stride, 0, in.column_stride};
  };
  const Patch total{out.data, 0, sizeof(T)};
  map_rows<scalar::Substitute, T>(total, 1, columns, row(0), row(0));
  std::int64_t i = 1;
  for (; i + 4 <= rows; i += 4) {
    map_rows<FourRows, T>(total, 1, columns, total, row(i), row(i + 1), row(i + 2), row(i + 3));
  }
  for (; i < rows; ++i) map_rows<F, T>(total, 1, columns, total, row(i));
}

/// The compiler vectorises this for each pair of types.
template <class From, class To>
void convert_loop(const Patch& out, const Patch& in, const Patch&, const Patch&, std::int64_t rows,
                  std::int64_t columns) {
  // Other code's bool arrays may hold any non-zero byte for true.
  using Stored = std::conditional_t<std::is_same_v<From, bool>, std::uint8_t, From>;
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto* HWY_RESTRICT source =
        reinterpret_cast<const Stored*>(in.data + row * in.row_stride);
    To* HWY_RESTRICT target = reinterpret_cast<To*>(out.data + row * out.row_stride);
    for (std::int64_t i = 0; i < columns; ++i)
      target[i] = cast_element<To>(static_cast<From>(source[i]));
  }
}

template <class T>
constexpr bool is_compute_type = std::is_signed_v<T> && sizeof(T) >= 4;

template <class T>
constexpr auto function_loops = tabulate_definitions([]<class F>(F) -> TileLoop {
  // Bools and narrow integers are computed on as int32 or int64.
  if constexpr (std::is_floating_point_v<T> ? is_kind(float32, F::accepts)
                                            : F::accepts != Kind::floating) {
    return function_loop<F, T>;
  }
  return nullptr;
});

TileLoop find_function(ScalarFunction function, DType dtype) {
  return with_element_type(dtype, [&]<class T>(T) -> TileLoop {
    if constexpr (is_compute_type<T>) return function_loops<T>[static_cast<std::size_t>(function)];
    return nullptr;
  });
}

TileLoop find_reduce(ScalarFunction combine, DType dtype, bool along_rows) {
  return with_element_type(dtype, [&]<class T>(T) -> TileLoop {
    if constexpr (is_compute_type<T>) {
      const auto loop = [&]<class F>(F) {
        return along_rows ? fold_each_row<F, T> : fold_all_rows<F, T>;
      };
      if (combine == function_of<scalar::Add>) return loop(scalar::Add());
      return combine == function_of<scalar::Maximum> ? loop(scalar::Maximum())
                                                     : loop(scalar::Minimum());
    }
    return nullptr;
  });
}

TileLoop find_convert(DType from, DType to) {
  return with_element_type(from, [&]<class From>(From) {
    return with_element_type(to, []<class To>(To) -> TileLoop {
      if constexpr (is_compute_type<From> || is_compute_type<To>) return convert_loop<From, To>;
      return nullptr;
    });
  });
}

}  // namespace

TileLoops target_tile_loops() {
  return {find_function, find_reduce, find_convert, find_move, Lanes<float>::count * sizeof(float)};
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu_backend {

HWY_EXPORT(target_tile_loops);

const TileLoops& tile_loops() {
  static const TileLoops loops = [] {
    choose_target();
    return HWY_DYNAMIC_DISPATCH(target_tile_loops)();
  }();
  return loops;
}

}  // namespace plait::cpu_backend
#endif
