// The pointwise functions of float32, which matter most, and so are unrolled, and also come in
// pairs.

#include "backend/cpu/simd/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/float_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {

namespace {

/// The costliest functions call a library, which nothing can overlap.
template <class F, class Out = float>
constexpr TileLoop unrolled =
    map_patch<F, float, Out, Lanes<float>::count == 1 || F::cost >= 20 ? 1 : 4>;

/// `Outer(Inner(a, b))`, `Outer(Inner(a, b), c)`, or with `IsSecond`, `Outer(c, Inner(a, b))`.
template <class Inner, class Outer, bool IsSecond>
struct Compound {
  static constexpr int arity = Outer::arity + 1;
  static constexpr int cost = Outer::cost;
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b, auto... c) {
    const auto inner = Inner::value(m, a, b);
    return IsSecond ? Outer::value(m, c..., inner) : Outer::value(m, inner, c...);
  }
};

template <class Inner, bool IsSecond, class... Outers>
TileLoop compound_among(ScalarFunction outer) {
  TileLoop found = nullptr;
  ((found = outer == function_of<Outers> ? unrolled<Compound<Inner, Outers, IsSecond>> : found),
   ...);
  return found;
}

template <class Inner>
TileLoop compound_of(ScalarFunction outer, bool is_second) {
  using namespace scalar;
  return is_second ? compound_among<Inner, true, Add, Subtract, Multiply, Divide>(outer)
                   : compound_among<Inner, false, Add, Subtract, Multiply, Divide, Square, Relu,
                                    Sqrt, Exp, Tanh, Erf>(outer);
}

}  // namespace

TileLoop target_float_loop(ScalarFunction function) {
  static constexpr auto loops = tabulate_definitions([]<class F>(F) -> TileLoop {
    if constexpr (is_kind(float32, F::accepts)) return unrolled<F>;
    return nullptr;
  });
  return loops[static_cast<std::size_t>(function)];
}

TileLoop target_float_predicate(ScalarFunction function) {
  static constexpr auto loops = tabulate_definitions([]<class F>(F) -> TileLoop {
    if constexpr (F::returns_bool && is_kind(float32, F::accepts)) return unrolled<F, bool>;
    return nullptr;
  });
  return loops[static_cast<std::size_t>(function)];
}

TileLoop target_compound_loop(ScalarFunction inner, ScalarFunction outer, bool is_second) {
  if (inner == function_of<scalar::Add>) return compound_of<scalar::Add>(outer, is_second);
  if (inner == function_of<scalar::Subtract>)
    return compound_of<scalar::Subtract>(outer, is_second);
  return compound_of<scalar::Multiply>(outer, is_second);
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu_backend {

HWY_EXPORT(target_float_loop);
HWY_EXPORT(target_float_predicate);
HWY_EXPORT(target_compound_loop);

TileLoop float_predicate(ScalarFunction function) {
  choose_target();
  return HWY_DYNAMIC_DISPATCH(target_float_predicate)(function);
}

TileLoop compound_loop(ScalarFunction inner, ScalarFunction outer, bool is_second) {
  choose_target();
  return HWY_DYNAMIC_DISPATCH(target_compound_loop)(inner, outer, is_second);
}

TileLoop float_loop(ScalarFunction function) {
  choose_target();
  return HWY_DYNAMIC_DISPATCH(target_float_loop)(function);
}

}  // namespace plait::cpu_backend
#endif
