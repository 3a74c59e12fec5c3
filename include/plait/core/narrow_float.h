#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

namespace plait {

/// A float of fewer than 32 bits, for storage: it converts to `float` for arithmetic. Conversion to
/// it rounds to the nearest, ties to even. Overflow gives infinity, or NaN in a format that has
/// none.
template <class Bits, int ExponentBits, bool HasInfinity = true>
struct NarrowFloat {
  static constexpr int mantissa_bits = 8 * sizeof(Bits) - 1 - ExponentBits;

  NarrowFloat() = default;
  template <class T>
  requires std::is_arithmetic_v<T>
  constexpr NarrowFloat(T value) : bits(encode(float_bits(value))) {}

  constexpr operator float() const {
    const std::uint32_t size = bits & ~sign;
    std::uint32_t wide = (size << shift) + rebias;
    if constexpr (ExponentBits < 8) {
      const auto subnormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(rounder + size) -
                                                          std::bit_cast<float>(rounder));
      wide = size < one_exponent ? subnormal : wide;
      wide = size > largest ? (size << shift) | 0x7F800000 : wide;
    }
    return std::bit_cast<float>(wide | (bits & sign) << sign_shift);
  }

  Bits bits;

 private:
  static constexpr int shift = 23 - mantissa_bits;
  static constexpr int sign_shift = 32 - 8 * sizeof(Bits);
  static constexpr std::uint32_t sign = 0x80000000 >> sign_shift;
  static constexpr std::uint32_t one_exponent = 1U << mantissa_bits;
  static constexpr std::uint32_t largest = HasInfinity ? sign - one_exponent - 1 : sign - 2;
  static constexpr std::uint32_t rebias = (128U - (1U << (ExponentBits - 1))) << 23;
  /// A float whose last place is this format's smallest subnormal.
  static constexpr std::uint32_t rounder = rebias + ((shift + 1U) << 23);

  /// A double is rounded to an odd float if it is inexact, so that the second rounding is right.
  template <class T>
  static constexpr std::uint32_t float_bits(T value) {
    const auto nearest = static_cast<float>(value);
    auto result = std::bit_cast<std::uint32_t>(nearest);
    if constexpr (std::is_same_v<T, double>) {
      const bool went_outward = value > 0 ? nearest > value : nearest < value;
      result = (result - went_outward) | (nearest != value);
    }
    return result;
  }

  static constexpr Bits encode(std::uint32_t wide) {
    const std::uint32_t size = wide & 0x7FFFFFFF;
    std::uint32_t code = (size - rebias + (1U << (shift - 1)) - 1 + (size >> shift & 1)) >> shift;
    if constexpr (ExponentBits < 8) {
      const auto subnormal =
          std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + std::bit_cast<float>(rounder)) -
          rounder;
      code = size < rebias + (1U << 23) ? subnormal : code;
    }
    code = size > 0x7F800000 ? sign - 1 : code > largest ? largest + 1 : code;
    return static_cast<Bits>(code | (wide >> sign_shift & sign));
  }
};

using Float16 = NarrowFloat<std::uint16_t, 5>;
using BFloat16 = NarrowFloat<std::uint16_t, 8>;
using Float8E4M3 = NarrowFloat<std::uint8_t, 4, false>;
using Float8E5M2 = NarrowFloat<std::uint8_t, 5>;

}  // namespace plait
