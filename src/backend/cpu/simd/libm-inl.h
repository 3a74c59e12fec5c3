// The rarely used functions, from the C library: a vector at a time where that is glibc's libmvec,
// and otherwise lane by lane.

#if defined(PLAIT_LIBM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_LIBM_INL_H
#undef PLAIT_LIBM_INL_H
#else
#define PLAIT_LIBM_INL_H
#endif

#include <array>
#include <cmath>

#include "backend/cpu/simd/lanes-inl.h"

// The symbols follow the x86-64 vector function ABI: the instruction set, the lanes, a "v" for each
// argument, and the scalar function's name.
#undef PLAIT_SYMBOL
#if defined(PLAIT_LIBMVEC) && HWY_TARGET == HWY_AVX3
#define PLAIT_SYMBOL(kind, rest) __asm__(kind("_ZGVeN16", "_ZGVeN8") rest)
#elif defined(PLAIT_LIBMVEC) && HWY_TARGET == HWY_AVX2
#define PLAIT_SYMBOL(kind, rest) __asm__(kind("_ZGVdN8", "_ZGVdN4") rest)
#endif
#define PLAIT_SINGLE(single, double) single
#define PLAIT_DOUBLE(single, double) double

#undef PLAIT_LIBM
#ifdef PLAIT_SYMBOL
#define PLAIT_LIBM(name, arguments, ...)                                     \
  namespace single_##name {                                                  \
    using R = Raw<float>;                                                    \
    R call(__VA_ARGS__) PLAIT_SYMBOL(PLAIT_SINGLE, arguments "_" #name "f"); \
  }                                                                          \
  namespace double_##name {                                                  \
    using R = Raw<double>;                                                   \
    R call(__VA_ARGS__) PLAIT_SYMBOL(PLAIT_DOUBLE, arguments "_" #name);     \
  }                                                                          \
  template <class T, class... More>                                          \
  Lanes<T> name(Lanes<T> x, More... more) {                                  \
    using single_##name::call, double_##name::call;                          \
    return decltype(x.raw){call(x.raw.raw, more.raw.raw...)};                \
  }
#else
#define PLAIT_LIBM(name, arguments, ...)                                           \
  template <class T, class... More>                                                \
  Lanes<T> name(Lanes<T> x, More... more) {                                        \
    return each_lane([](auto... lane) { return std::name(lane...); }, x, more...); \
  }
#endif

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {

template <class T>
std::array<T, Lanes<T>::count> elements_of(Lanes<T> x) {
  std::array<T, Lanes<T>::count> elements;
  x.store(elements.data());
  return elements;
}

/// Applies a scalar function one lane at a time.
template <class F, class T, class... More>
Lanes<T> each_lane(F f, Lanes<T> x, More... more) {
  std::array<T, Lanes<T>::count> results = elements_of(x);
  [&](const auto&... others) {
    for (int i = 0; i < Lanes<T>::count; ++i) results[i] = f(results[i], others[i]...);
  }(elements_of(more)...);
  return Lanes<T>::load(results.data());
}

namespace libm {

template <class T>
using Raw = decltype(Lanes<T>().raw.raw);

PLAIT_LIBM(acos, "v", R)
PLAIT_LIBM(acosh, "v", R)
PLAIT_LIBM(asin, "v", R)
PLAIT_LIBM(asinh, "v", R)
PLAIT_LIBM(atan, "v", R)
PLAIT_LIBM(atan2, "vv", R, R)
PLAIT_LIBM(atanh, "v", R)
PLAIT_LIBM(cosh, "v", R)
PLAIT_LIBM(erf, "v", R)
PLAIT_LIBM(expm1, "v", R)
PLAIT_LIBM(hypot, "vv", R, R)
PLAIT_LIBM(log10, "v", R)
PLAIT_LIBM(log1p, "v", R)
PLAIT_LIBM(log2, "v", R)
PLAIT_LIBM(pow, "vv", R, R)
PLAIT_LIBM(sinh, "v", R)
PLAIT_LIBM(tan, "v", R)

}  // namespace libm
}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
