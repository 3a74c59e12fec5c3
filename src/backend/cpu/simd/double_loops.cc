// The pointwise functions of float64. Each float has a file, as they are slow to compile.

#include "backend/cpu/simd/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/double_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/functions-inl.h"

namespace plait::cpu_backend {
namespace HWY_NAMESPACE {

FunctionFinder target_double_functions() { return find_function<double>; }

}  // namespace HWY_NAMESPACE

#if HWY_ONCE
HWY_EXPORT(target_double_functions);

FunctionFinder double_functions() {
  choose_target();
  return HWY_DYNAMIC_DISPATCH(target_double_functions)();
}
#endif

}  // namespace plait::cpu_backend
