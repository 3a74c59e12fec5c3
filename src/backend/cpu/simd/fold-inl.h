// Reads a row a vector at a time, and folds it.

#if defined(PLAIT_FOLD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_FOLD_INL_H
#undef PLAIT_FOLD_INL_H
#else
#define PLAIT_FOLD_INL_H
#endif

#include <algorithm>
#include <numeric>

#include "backend/cpu/simd/loops.h"
#include "backend/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {

/// Steps through a patch, a vector at a time.
template <class T>
struct Cursor {
  static Cursor along_row(const Patch& patch, std::int64_t row, std::int64_t column = 0) {
    return {patch.data + row * patch.row_stride + column * patch.column_stride,
            patch.column_stride * Lanes<T>::count};
  }
  static Cursor down_rows(const Patch& patch, std::int64_t row, std::int64_t column) {
    return {along_row(patch, row, column).at, patch.row_stride};
  }
  Lanes<T> next(std::int64_t count = Lanes<T>::count) {
    return Lanes<T>::load(std::exchange(at, at + step), count);
  }

  std::byte* at;
  std::int64_t step;
};

/// The vectors that are computed before any is stored, which hides both the loop and the latency of
/// a long formula. They are `deep` blocks of `wide` adjacent ones. A block is no wider than a
/// splat, so that this holds in every patch.
template <class T>
struct Group {
  static constexpr int wide = std::min<int>(splat_width / Lanes<T>::count, 4);
  static constexpr int deep = 4 / wide;
  static constexpr std::int64_t block_columns = wide * Lanes<T>::count;
  static constexpr std::int64_t bytes = wide * deep * sizeof(Lanes<T>);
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

  /// Folds `count` vectors from `next()`. Four running values hide the latency of each step.
  template <class Next>
  static V vectors(std::int64_t count, Next next) {
    V total = identity();
    if (count >= 4) {
      V a = next();
      V b = next();
      V c = next();
      V d = next();
      for (count -= 4; count >= 4; count -= 4) {
        a = combine(a, next());
        b = combine(b, next());
        c = combine(c, next());
        d = combine(d, next());
      }
      total = combine(combine(a, b), combine(c, d));
    }
    for (; count > 0; --count) total = combine(total, next());
    return total;
  }

  /// Folds `count` elements of `G(inputs...)` into one vector.
  template <class G = scalar::Positive, class... Cursors>
  static V run(std::int64_t count, Cursors... inputs) {
    const V total =
        vectors(count / V::count, [&] { return G::value(Math<T>(), inputs.next()...); });
    const std::int64_t rest = count % V::count;
    if (rest == 0) return total;
    if (count > V::count) {  // A whole vector that overlaps the one before is quicker to load.
      const V last =
          G::value(Math<T>(), V::load(inputs.at - inputs.step / V::count * (V::count - rest))...);
      return combine(total, Math<T>::where(V::first(V::count - rest), identity(), last));
    }
    const V last = G::value(Math<T>(), inputs.next(rest)...);
    return combine(total, Math<T>::where(V::first(rest), last, identity()));
  }

  template <class G, class... Inputs>
  static void each_row(Patch out, std::int64_t rows, std::int64_t columns, Inputs... inputs) {
    constexpr std::int64_t run_length = 256 * V::count;  // Bounds the rounding error of a sum.
    for (std::int64_t row = 0; row < rows; ++row) {
      V total = identity();
      for (std::int64_t done = 0; done < columns; done += run_length) {
        total = combine(total, run<G>(std::min(columns - done, run_length),
                                      Cursor<T>::along_row(inputs, row, done)...));
      }
      total = across_lanes(total);
      T* splat = reinterpret_cast<T*>(out.data + row * out.row_stride);
      for (std::int64_t i = 0; i < splat_width; i += V::count) total.store(splat + i);
    }
  }

  /// Folds some rows of one `Group` of columns into `total`.
  template <class G, class... Inputs>
  static void down_group(T* total, bool is_first, std::int64_t rows, std::int64_t column,
                         Inputs... inputs) {
    const auto term = [&](int i) {
      constexpr int wide = Group<T>::wide;
      const std::int64_t block = column + i / wide * Group<T>::block_columns;
      return G::value(
          Math<T>(), V::load(inputs.data + block * inputs.column_stride + i % wide * sizeof(V))...);
    };
    V a = term(0);
    V b = term(1);
    V c = term(2);
    V d = term(3);
    while (--rows > 0) {
      ((inputs.data += inputs.row_stride), ...);
      a = combine(a, term(0));
      b = combine(b, term(1));
      c = combine(c, term(2));
      d = combine(d, term(3));
    }
    const auto put = [&](int i, V part) {
      T* const place = total + column + i * V::count;
      (is_first ? part : combine(V::load(place), part)).store(place);
    };
    put(0, a);
    put(1, b);
    put(2, c);
    put(3, d);
  }

  template <class G, class... Inputs>
  static void all_rows(Patch out, std::int64_t rows, std::int64_t columns, Inputs... inputs) {
    T* const total = reinterpret_cast<T*>(out.data);
    const std::int64_t grouped = columns - columns % (4 * V::count);
    // Long rows are in memory, where a CPU can follow only so many at once.
    constexpr std::int64_t together = 8;
    for (std::int64_t row = 0; row < rows; row += together) {
      for (std::int64_t column = 0; column < grouped; column += 4 * V::count) {
        down_group<G>(total, row == 0, std::min(together, rows - row), column,
                      Patch{inputs.data + row * inputs.row_stride, inputs.row_stride,
                            inputs.column_stride}...);
      }
    }
    for (std::int64_t next = grouped; next < columns; next += V::count) {
      const std::int64_t column = std::max<std::int64_t>(std::min(next, columns - V::count), 0);
      const auto fold = [&](auto count, auto... cursors) {
        vectors(rows, [&] {
          return G::value(Math<T>(), cursors.next(count)...);
        }).store(total + column, count);
      };
      column + V::count <= columns
          ? fold(std::integral_constant<std::int64_t, V::count>(),
                 Cursor<T>::down_rows(inputs, 0, column)...)
          : fold(columns - column, Cursor<T>::down_rows(inputs, 0, column)...);
    }
  }
};

/// Reduces `G` of one or two patches with `F`.
template <class F, class T, bool AlongRows, class G = scalar::Positive>
HWY_FLATTEN void fold_patch(const Patch& out, const Patch& a, const Patch& b, const Patch&,
                            std::int64_t rows, std::int64_t columns) {
  const auto fold = [&](auto... inputs) {
    if constexpr (AlongRows) {
      Fold<F, T>::template each_row<G>(out, rows, columns, inputs...);
    } else {
      Fold<F, T>::template all_rows<G>(out, rows, columns, inputs...);
    }
  };
  if constexpr (G::arity == 1) fold(a);
  if constexpr (G::arity == 2) fold(a, b);
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
