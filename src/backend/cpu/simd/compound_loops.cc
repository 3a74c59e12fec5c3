// Several instructions of a tile program in one loop, which saves storing what lies between them.

#include "backend/cpu/simd/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/compound_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {
namespace {

/// `Outer(Inner(a, b))`, `Outer(Inner(a, b), c)`, or with `IsSecond`, `Outer(c, Inner(a, b))`.
template <class Inner, class Outer, bool IsSecond = false>
struct Pair {
  static constexpr int arity = Outer::arity + 1;
  static constexpr int cost = Outer::cost;
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b, auto... c) {
    const auto inner = Inner::value(m, a, b);
    return IsSecond ? Outer::value(m, c..., inner) : Outer::value(m, inner, c...);
  }
};

struct Clamp {
  static constexpr int arity = 3;
  static constexpr int cost = 1;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x, auto low, auto high) {
    return x.at_least(low).at_most(high);
  }
};

template <class F, class T>
constexpr TileLoop unrolled = map_patch<F, T, T, true>;

template <class T, class Inner, bool IsSecond, class... Outers>
TileLoop pair_among(ScalarFunction outer) {
  TileLoop found = nullptr;
  ((found = outer == function_of<Outers> ? unrolled<Pair<Inner, Outers, IsSecond>, T> : found),
   ...);
  return found;
}

template <class T, class Inner>
TileLoop pair_of(ScalarFunction outer, bool is_second) {
  using namespace scalar;
  // A sum or a product is the same either way round.
  if (is_second && outer != function_of<Add> && outer != function_of<Multiply>)
    return pair_among<T, Inner, true, Subtract, Divide>(outer);
  if constexpr (std::is_same_v<T, float>) {
    if (const TileLoop loop = pair_among<T, Inner, false, Relu, Sqrt, Exp, Tanh, Erf>(outer))
      return loop;
  }
  return pair_among<T, Inner, false, Add, Subtract, Multiply, Divide, Square>(outer);
}

template <class T>
TileLoop find_pair(ScalarFunction inner, ScalarFunction outer, bool is_second) {
  if (inner == function_of<scalar::Add>) return pair_of<T, scalar::Add>(outer, is_second);
  if (inner == function_of<scalar::Subtract>) return pair_of<T, scalar::Subtract>(outer, is_second);
  return pair_of<T, scalar::Multiply>(outer, is_second);
}

template <class T>
TileLoop find_sum(Term term, bool along_rows) {
  using namespace scalar;
  const auto loop = [&]<class G>(G) {
    return along_rows ? fold_patch<Add, T, true, G> : fold_patch<Add, T, false, G>;
  };
  return term == Term::product ? loop(Multiply()) : loop(Pair<Subtract, Square>());
}

HWY_FLATTEN void select(const Patch& out, const Patch& condition, const Patch& a, const Patch& b,
                        std::int64_t rows, std::int64_t columns) {
  using V = Lanes<float>;
  const hn::RebindToSigned<V::Tag> wide;
  const hn::Rebind<std::uint8_t, V::Tag> bytes;
  for (std::int64_t row = 0; row < rows; ++row) {
    auto* target = reinterpret_cast<float*>(out.data + row * out.row_stride);
    const auto* flags =
        reinterpret_cast<const std::uint8_t*>(condition.data + row * condition.row_stride);
    auto yes = Cursor<float>::along_row(a, row);
    auto no = Cursor<float>::along_row(b, row);
    std::int64_t i = 0;
#pragma GCC unroll 2
    for (; i + V::count <= columns; i += V::count) {
      const auto is_false =
          hn::Eq(hn::PromoteTo(wide, hn::LoadU(bytes, flags + i)), hn::Zero(wide));
      Math<float>::where({hn::RebindMask(V::Tag(), is_false)}, no.next(), yes.next())
          .store(target + i);
    }
    for (std::int64_t lane = 0; i < columns; ++i, ++lane)
      target[i] = reinterpret_cast<const float*>(flags[i] != 0 ? yes.at : no.at)[lane];
  }
}

template <class T>
CompoundLoops loops_for() {
  return {find_pair<T>, find_sum<T>, unrolled<Clamp, T>,
          std::is_same_v<T, float> ? select : nullptr};
}

}  // namespace

CompoundLoops target_compound_loops(DType dtype) {
  return dtype == float32 ? loops_for<float>() : loops_for<double>();
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::cpu_backend {

HWY_EXPORT(target_compound_loops);

CompoundLoops compound_loops(DType dtype) {
  choose_target();
  return HWY_DYNAMIC_DISPATCH(target_compound_loops)(dtype);
}

}  // namespace plait::cpu_backend
#endif
