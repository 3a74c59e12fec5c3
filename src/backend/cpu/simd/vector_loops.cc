// The instructions of tile programs, on vectors of the real compute types.

#include "backend/cpu/simd/loops.h"
#include "core/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/vector_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/functions-inl.h"
#include "backend/cpu/simd/move-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {
namespace {

TileLoop find_any_function(ScalarFunction function, DType dtype, bool gives_bools) {
  static const FunctionFinder of_float = float_functions();
  static const FunctionFinder of_double = double_functions();
  switch (dtype) {
    case float32: return of_float(function, gives_bools);
    case float64: return of_double(function, gives_bools);
    case int32: return find_function<std::int32_t>(function, gives_bools);
    case int64: return find_function<std::int64_t>(function, gives_bools);
    default: return find_function<std::uint64_t>(function, gives_bools);
  }
}

TileLoop find_reduce(ScalarFunction combine, DType dtype, bool along_rows) {
  return with_real_compute_type(dtype, [&]<class T>(T) {
    const auto loop = [&]<class F>(F) {
      return along_rows ? fold_patch<F, T, true> : fold_patch<F, T, false>;
    };
    if (combine == function_of<scalar::Add>) return loop(scalar::Add());
    if (combine == function_of<scalar::Multiply>) return loop(scalar::Multiply());
    return combine == function_of<scalar::Maximum> ? loop(scalar::Maximum())
                                                   : loop(scalar::Minimum());
  });
}

}  // namespace

VectorLoops target_vector_loops() {
  return {find_any_function, find_reduce, find_move, stream_patch};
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
