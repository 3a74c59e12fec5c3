// Several instructions of a tile program in one loop, which saves storing what lies between them.

#include <algorithm>

#include "backend/cpu/simd/loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/simd/compound_loops.cc"
#include <hwy/foreach_target.h>  // Must come before the per-target headers.

#include "backend/cpu/simd/map-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {
namespace {

using namespace scalar;

/// An input of a `Tree`. A loop of four inputs keeps each `K` in registers, if all are fixed.
template <int Arity, unsigned Fixed = 0>
struct Leaf {
  static constexpr int arity = Arity;
  static constexpr int cost = 0;
  static constexpr unsigned fixed = Fixed;
  static constexpr void spell(ScalarFunction*& next) {
    if (arity > 0) *next++ = Compound::leaf;
  }
  [[gnu::always_inline]] static auto of(auto /*m*/, const auto* inputs) { return *inputs; }
};
using X = Leaf<1>;
using K = Leaf<1, 1>;

/// `F` of up to three trees, as a definition whose inputs are its leaves.
template <class F, class A = X, class B = Leaf<(F::arity > 1)>, class C = Leaf<(F::arity > 2)>>
struct Tree {
  static constexpr int arity = A::arity + B::arity + C::arity;
  static constexpr int cost = std::max({F::cost, A::cost, B::cost, C::cost});
  static constexpr unsigned fixed = A::fixed | (B::fixed | C::fixed << B::arity) << A::arity;

  static constexpr void spell(ScalarFunction*& next) {
    *next++ = function_of<F>;
    A::spell(next);
    B::spell(next);
    C::spell(next);
  }
  [[gnu::always_inline]] static auto of(auto m, const auto* inputs) {
    const auto a = A::of(m, inputs);
    if constexpr (F::arity == 1) {
      return F::value(m, a);
    } else if constexpr (F::arity == 2) {
      return F::value(m, a, B::of(m, inputs + A::arity));
    } else {
      return F::value(m, a, B::of(m, inputs + A::arity), C::of(m, inputs + A::arity + B::arity));
    }
  }
  [[gnu::always_inline]] static auto value(auto m, auto first, auto... rest) {
    const decltype(first) inputs[]{first, rest...};
    return of(m, +inputs);
  }
};

template <class A = X, class B = X>
using Plus = Tree<Add, A, B>;
template <class A = X, class B = X>
using Minus = Tree<Subtract, A, B>;
template <class A = X, class B = X>
using Times = Tree<Multiply, A, B>;
template <class A = X, class B = X>
using Over = Tree<Divide, A, B>;
template <class A = X, class B = X, class C = X>
using Fused = Tree<MultiplyAdd, A, B, C>;
using Distance = Tree<Square, Minus<>>;

struct Clamp {
  static constexpr int arity = 3;
  static constexpr int cost = 1;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x, auto low, auto high) {
    return x.at_least(low).at_most(high);
  }
};

template <class F, class T>
constexpr TileLoop unrolled = map_patch<F, T, T, true>;

template <class Pattern>
constexpr Compound compound(TileLoop loop) {
  Compound made{{}, loop};
  ScalarFunction* next = made.pattern.data();
  Pattern::spell(next);
  return made;
}

template <class T, class... Patterns>
void add_maps(std::vector<Compound>& maps) {
  (maps.push_back(compound<Patterns>(unrolled<Patterns, T>)), ...);
}

/// Arithmetic on the result of `Inner`. A product that a sum uses is a multiply-add already.
template <class T, class Inner>
void add_pairs(std::vector<Compound>& maps) {
  add_maps<T, Minus<Inner>, Minus<X, Inner>, Times<Inner>, Over<Inner>, Over<X, Inner>,
           Tree<Square, Inner>>(maps);
  if constexpr (!std::is_same_v<Inner, Times<>>) add_maps<T, Plus<Inner>>(maps);
  if constexpr (std::is_same_v<T, float>)
    add_maps<T, Tree<Relu, Inner>, Tree<Exp, Inner>, Tree<Tanh, Inner>>(maps);
}

/// Arithmetic costs nothing beside a division or a root, and little beside a long formula.
template <class T>
std::vector<Compound> all_maps() {
  std::vector<Compound> maps;
  if constexpr (std::is_same_v<T, float>) {
    add_maps<T, Tree<Sqrt, Plus<X, Distance>>, Plus<Tree<Sqrt, Over<>>>, Minus<X, Over<Times<K>>>,
             Tree<Tanh, Times<Fused<>>>, Plus<Tree<Sqrt>>, Tree<Sqrt, Plus<>>, Tree<Sqrt, Fused<>>,
             Tree<Log, Over<>>, Tree<Erf, Times<>>, Tree<Erf, Over<>>, Tree<Sin, Times<>>,
             Tree<Cos, Times<>>, Tree<Sigmoid, Plus<>>, Times<Tree<Sigmoid>>, Over<Fused<K>>,
             Times<Fused<K, X, K>>, Times<Times<K>, Plus<K>>, Times<K, Times<Plus<K>>>>(maps);
  }
  using Apart = Tree<Square, Minus<K>>;
  add_maps<T, Plus<Apart, Apart>, Plus<X, Distance>, Fused<K, X, Times<K>>, Fused<K, Minus<>>,
           Fused<Times<K>>, Minus<Times<>, Times<>>, Plus<Plus<Plus<>>>, Times<Times<Times<K>>>>(
      maps);
  add_pairs<T, Plus<>>(maps);
  add_pairs<T, Minus<>>(maps);
  add_pairs<T, Times<>>(maps);
  return maps;
}

template <class T, bool AlongRows>
constexpr std::array sums{compound<Distance>(fold_patch<Add, T, AlongRows, Distance>),
                          compound<Times<>>(fold_patch<Add, T, AlongRows, Multiply>),
                          compound<Tree<Square>>(fold_patch<Add, T, AlongRows, Multiply>)};

HWY_FLATTEN void select(const Patch& out, const Patch& condition, const Patch& a, const Patch& b,
                        std::int64_t rows, std::int64_t columns) {
  using V = Lanes<float>;
  const hn::RebindToSigned<V::Tag> wide;
  const hn::Rebind<std::uint8_t, V::Tag> bytes;
  constexpr std::int64_t run = 64;
  for (std::int64_t row = 0; row < rows; ++row) {
    auto* target = reinterpret_cast<float*>(out.data + row * out.row_stride);
    const auto* flags =
        reinterpret_cast<const std::uint8_t*>(condition.data + row * condition.row_stride);
    auto yes = Cursor<float>::along_row(a, row);
    auto no = Cursor<float>::along_row(b, row);
    std::int64_t i = 0;
    const auto blend = [&] {
      const auto is_false =
          hn::Eq(hn::PromoteTo(wide, hn::LoadU(bytes, flags + i)), hn::Zero(wide));
      Math<float>::where({hn::RebindMask(V::Tag(), is_false)}, no.next(), yes.next())
          .store(target + i);
      i += V::count;
    };
    while (i + run <= columns) {
      // Masks have long runs, and over those only one side need be read.
      std::array<std::uint64_t, run / 8> words;
      std::memcpy(words.data(), flags + i, run);
      const std::uint64_t first = flags[i] * 0x0101'0101'0101'0101ULL;
      std::uint64_t changes = 0;
#pragma GCC unroll 8
      for (const std::uint64_t word : words) changes |= word ^ first;
      if (changes != 0) {
#pragma GCC unroll 8
        for (int j = 0; j < run / V::count; ++j) blend();
        continue;
      }
      Cursor<float> chosen = first != 0 ? yes : no;
#pragma GCC unroll 8
      for (int j = 0; j < run / V::count; ++j, i += V::count) chosen.next().store(target + i);
      yes.at += run / V::count * yes.step;
      no.at += run / V::count * no.step;
    }
    while (i + V::count <= columns) blend();
    for (std::int64_t lane = 0; i < columns; ++i, ++lane)
      target[i] = reinterpret_cast<const float*>(flags[i] != 0 ? yes.at : no.at)[lane];
  }
}

template <class T>
CompoundLoops loops_for() {
  static const std::vector<Compound>& maps = *new std::vector(all_maps<T>());
  return {maps,
          {sums<T, false>, sums<T, true>},
          unrolled<Clamp, T>,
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

const CompoundLoops& compound_loops(DType dtype) {
  static const auto loops =
      (choose_target(), std::array{HWY_DYNAMIC_DISPATCH(target_compound_loops)(float32),
                                   HWY_DYNAMIC_DISPATCH(target_compound_loops)(float64)});
  return loops[dtype == float64];
}

}  // namespace plait::cpu_backend
#endif
