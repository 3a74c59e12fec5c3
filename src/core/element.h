#pragma once

// The C++ types of elements, and what it means to cast between them.

#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/fail.h"

namespace plait {

/// Calls `f` with a value of the C++ type that stores `dtype`.
template <class F>
decltype(auto) with_element_type(DType dtype, F&& f) {
  switch (dtype) {
    case bool_: return f(bool{});
    case int8: return f(std::int8_t{});
    case int16: return f(std::int16_t{});
    case int32: return f(std::int32_t{});
    case int64: return f(std::int64_t{});
    case uint8: return f(std::uint8_t{});
    case uint16: return f(std::uint16_t{});
    case uint32: return f(std::uint32_t{});
    case uint64: return f(std::uint64_t{});
    case float32: return f(float{});
    case float64: return f(double{});
    default:
      fail<UnsupportedError>("{} arrays can be stored and moved, but not computed on", dtype);
  }
}

/// A cast that is defined for every input. Integers wrap. A float is truncated, saturates at the
/// limits of int32 or int64, whichever first holds `To`, and then wraps; NaN becomes 0.
template <class To, class From>
[[gnu::always_inline]] inline To cast_element(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    using Wide =
        std::conditional_t<(std::numeric_limits<To>::digits < 32), std::int32_t, std::int64_t>;
    constexpr auto lowest = static_cast<From>(std::numeric_limits<Wide>::min());
    const From inside = x >= lowest && x < -lowest ? x : (x < 0 ? lowest : 0);
    return static_cast<To>(x >= -lowest ? std::numeric_limits<Wide>::max()
                                        : static_cast<Wide>(inside));
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace plait
