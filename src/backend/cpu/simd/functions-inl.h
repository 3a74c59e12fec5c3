// The table of loops for the pointwise functions of one type.

#if defined(PLAIT_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_FUNCTIONS_INL_H
#undef PLAIT_FUNCTIONS_INL_H
#else
#define PLAIT_FUNCTIONS_INL_H
#endif

#include "backend/cpu/simd/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {

/// With `gives_bools`, only predicates have a loop, and it writes bytes.
template <class T>
TileLoop find_function(ScalarFunction function, bool gives_bools) {
  static constexpr auto loops = tabulate_definitions([]<class F>(F) {
    std::array<TileLoop, 2> found{};
    // The costliest functions call a library, which nothing can overlap.
    constexpr bool is_grouped = std::is_floating_point_v<T> && F::cost < 20;
    constexpr bool is_accepted = is_kind(dtype_of<T>, F::accepts);
    // Bools are computed on as int32, unless they stay bytes.
    if constexpr (is_accepted || (dtype_of<T> == int32 && F::accepts == Kind::boolean))
      found[0] = map_patch<F, T, T, is_grouped>;
    if constexpr (is_accepted && F::returns_bool) found[1] = map_patch<F, T, bool, is_grouped>;
    return found;
  });
  return loops[static_cast<std::size_t>(function)][gives_bools];
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
