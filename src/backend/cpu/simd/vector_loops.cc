// The instructions of tile programs, on vectors of the real compute types.

#include "backend/cpu/simd/loops.h"
#include "core/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/vector_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/map-inl.h"
#include "backend/cpu/simd/move-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {
namespace {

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

template <class T>
constexpr auto function_loops = tabulate_definitions([]<class F>(F) -> TileLoop {
  // Bools are computed on as int32, unless they stay bytes.
  if constexpr (dtype_of<T> != float32 && (is_kind(dtype_of<T>, F::accepts) ||
                                           (dtype_of<T> == int32 && F::accepts == Kind::boolean)))
    return map_patch<F, T>;
  return nullptr;
});

TileLoop find_function(ScalarFunction function, DType dtype) {
  return with_real_compute_type(
      dtype, [&]<class T>(T) { return function_loops<T>[static_cast<std::size_t>(function)]; });
}

TileLoop find_predicate(ScalarFunction function, DType dtype) {
  return with_real_compute_type(dtype, [&]<class T>(T) {
    static constexpr auto loops = tabulate_definitions([]<class F>(F) -> TileLoop {
      if constexpr (dtype_of<T> != float32 && F::returns_bool && is_kind(dtype_of<T>, F::accepts))
        return map_patch<F, T, bool>;
      return nullptr;
    });
    return loops[static_cast<std::size_t>(function)];
  });
}

TileLoop find_reduce(ScalarFunction combine, DType dtype, bool along_rows) {
  return with_real_compute_type(dtype, [&]<class T>(T) {
    const auto loop = [&]<class F>(F) {
      return along_rows ? fold_each_row<F, T> : fold_all_rows<F, T>;
    };
    if (combine == function_of<scalar::Add>) return loop(scalar::Add());
    if (combine == function_of<scalar::Multiply>) return loop(scalar::Multiply());
    return combine == function_of<scalar::Maximum> ? loop(scalar::Maximum())
                                                   : loop(scalar::Minimum());
  });
}

}  // namespace

VectorLoops target_vector_loops() {
  return {find_function, find_predicate, find_reduce, find_move};
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu_backend {

HWY_EXPORT(target_vector_loops);

const VectorLoops& vector_loops() {
  static const VectorLoops loops = (choose_target(), HWY_DYNAMIC_DISPATCH(target_vector_loops)());
  return loops;
}

}  // namespace plait::cpu_backend
#endif
