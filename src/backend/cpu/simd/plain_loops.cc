// The instructions of tile programs that are plain loops, which the compiler vectorises for each
// target: casts, and functions of bools and of complex numbers.

#include <algorithm>
#include <bit>

#include "backend/cpu/simd/loops.h"
#include "core/cast.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/plain_loops.cc"
#include <hwy/foreach_target.h>  // Must come before highway.h.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {
namespace {

/// Other code's bool arrays may hold any non-zero byte for true.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

template <class T>
Stored<T>* row_of(const Patch& patch, std::int64_t row) {
  return reinterpret_cast<Stored<T>*>(patch.data + row * patch.row_stride);
}

template <class From, class To>
HWY_FLATTEN void convert_loop(const Patch& out, const Patch& in, const Patch&, const Patch&,
                              std::int64_t rows, std::int64_t columns) {
  if (out.row_stride == columns * std::int64_t{sizeof(To)} &&
      in.row_stride == columns * std::int64_t{sizeof(From)})
    columns *= std::exchange(rows, 1);
  for (std::int64_t row = 0; row < rows; ++row) {
    const Stored<From>* HWY_RESTRICT source = row_of<From>(in, row);
    Stored<To>* HWY_RESTRICT target = row_of<To>(out, row);
    std::int64_t i = 0;
    if constexpr (std::is_same_v<From, float> && std::is_integral_v<To> &&
                  !std::is_same_v<To, bool>) {
      // Few numbers need saturating, and looking for one costs less.
      constexpr std::int64_t run = 128;
      for (; i + run <= columns; i += run) {
        std::int32_t greatest = 0;
        for (std::int64_t j = i; j < i + run; ++j)
          greatest = std::max(greatest, std::bit_cast<std::int32_t>(source[j]) & 0x7FFF'FFFF);
        if (greatest >= std::bit_cast<std::int32_t>(0x1p31F)) break;
        for (std::int64_t j = i; j < i + run; ++j)
          target[j] = static_cast<To>(static_cast<std::int32_t>(source[j]));
      }
    }
    for (; i < columns; ++i) {
      // As an integer, since GCC makes a branch of a bool that becomes a float.
      if constexpr (std::is_same_v<From, bool>) {
        target[i] = cast_element<To>(std::int32_t{std::min<std::uint8_t>(source[i], 1)});
      } else {
        target[i] = cast_element<To>(static_cast<From>(source[i]));
      }
    }
  }
}

template <class F, class T, class... Rest>
T evaluate(T first, Rest... rest) {
  if constexpr (is_complex<T>) {
    return cast_element<T>(F::complex(first, rest...));
  } else {
    return F::truth(first, rest...);
  }
}

template <class F, class T, class... Inputs>
void map_rows(Patch out, std::int64_t rows, std::int64_t columns, Inputs... inputs) {
  for (std::int64_t row = 0; row < rows; ++row) {
    Stored<T>* target = row_of<T>(out, row);
    if (((inputs.column_stride != 0) && ...)) {
      for (std::int64_t i = 0; i < columns; ++i)
        target[i] = evaluate<F, T>(T(row_of<T>(inputs, row)[i])...);
    } else {
      for (std::int64_t i = 0; i < columns; ++i)
        target[i] = evaluate<F, T>(T(row_of<T>(inputs, row)[inputs.column_stride == 0 ? 0 : i])...);
    }
  }
}

template <class F, class T>
HWY_FLATTEN void function_loop(const Patch& out, const Patch& a, const Patch& b, const Patch& c,
                               std::int64_t rows, std::int64_t columns) {
  if constexpr (F::arity == 1) map_rows<F, T>(out, rows, columns, a);
  if constexpr (F::arity == 2) map_rows<F, T>(out, rows, columns, a, b);
  if constexpr (F::arity == 3) map_rows<F, T>(out, rows, columns, a, b, c);
}

/// Folds `count` elements, `step` apart, pairwise.
template <class F, class T>
T fold(const Stored<T>* line, std::int64_t count, std::int64_t step) {
  if constexpr (is_complex<T>) {
    if (const std::int64_t half = count / 2; count > 16) {
      return evaluate<F>(fold<F, T>(line, half, step),
                         fold<F, T>(line + half * step, count - half, step));
    }
    T total = line[0];
    for (std::int64_t i = 1; i < count; ++i) total = evaluate<F>(total, line[i * step]);
    return total;
  } else {
    // One true element settles an "or", and one false one an "and".
    const bool decisive = F::truth(false, true);
    for (std::int64_t done = 0, run = 8; done < count; done += std::exchange(run, 512)) {
      std::uint8_t is_found = 0;
      const auto search = [&, end = std::min(count, done + run)](auto stride) {
        for (std::int64_t i = done; i < end; ++i) is_found |= (line[i * stride] != 0) == decisive;
      };
      step == 1 ? search(std::integral_constant<int, 1>()) : search(step);
      if (is_found != 0) return decisive;
    }
    return !decisive;
  }
}

template <class F, class T>
void fold_each_row(const Patch& out, const Patch& in, const Patch&, const Patch&, std::int64_t rows,
                   std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
    std::fill_n(
        row_of<T>(out, row), splat_width,
        fold<F, T>(row_of<T>(in, row), columns, in.column_stride / std::int64_t{sizeof(T)}));
  }
}

template <class F, class T>
void fold_all_rows(const Patch& out, const Patch& in, const Patch&, const Patch&, std::int64_t rows,
                   std::int64_t columns) {
  const Patch total{out.data, 0, sizeof(T)};
  for (std::int64_t i = 0; i < columns; ++i)
    row_of<T>(total, 0)[i] = T(row_of<T>(in, 0)[in.column_stride == 0 ? 0 : i]);
  const Patch rest{in.data + in.row_stride, in.row_stride, in.column_stride};
  function_loop<F, T>(total, total, rest, rest, rows - 1, columns);
}

template <class F, class T>
constexpr bool is_defined = is_complex<T> ? TakesComplex<F> : requires {
  &F::truth;
};

template <class T>
constexpr auto function_loops = tabulate_definitions([]<class F>(F) -> TileLoop {
  if constexpr (is_defined<F, T>) return function_loop<F, T>;
  return nullptr;
});

template <class Find>
TileLoop for_plain_type(DType dtype, Find find) {
  return dtype == bool_       ? find(bool{})
         : dtype == complex64 ? find(std::complex<float>())
                              : find(std::complex<double>());
}

TileLoop find_function(ScalarFunction function, DType dtype) {
  return for_plain_type(
      dtype, [&]<class T>(T) { return function_loops<T>[static_cast<std::size_t>(function)]; });
}

TileLoop find_reduce(ScalarFunction combine, DType dtype, bool along_rows) {
  return for_plain_type(dtype, [&]<class T>(T) {
    // On bools, add is maximum and multiply is minimum.
    if (combine == function_of<scalar::Add> || combine == function_of<scalar::Maximum>) {
      return along_rows ? fold_each_row<scalar::Add, T> : fold_all_rows<scalar::Add, T>;
    }
    return along_rows ? fold_each_row<scalar::Multiply, T> : fold_all_rows<scalar::Multiply, T>;
  });
}

TileLoop find_convert(DType from, DType to) {
  return with_element_type(from, [&]<class From>(From) {
    return with_element_type(to, []<class To>(To) -> TileLoop {
      if constexpr (converts_directly(dtype_of<From>, dtype_of<To>)) return convert_loop<From, To>;
      return nullptr;
    });
  });
}

}  // namespace

PlainLoops target_plain_loops() { return {find_function, find_reduce, find_convert}; }

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu_backend {

HWY_EXPORT(target_plain_loops);

const PlainLoops& plain_loops() {
  static const PlainLoops loops = (choose_target(), HWY_DYNAMIC_DISPATCH(target_plain_loops)());
  return loops;
}

}  // namespace plait::cpu_backend
#endif
