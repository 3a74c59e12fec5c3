#pragma once

// The operators of `Array`. `%` is Python's, and `&`, `|`, `^` and `~` work on bools and on
// integers.

#include "plait/ops/pointwise.h"

namespace plait {
namespace detail {

template <Name name, class Target>
const Array& update(const Target& target, const Operand& operand) {
  function_named<name>().update(target, operand);
  if constexpr (std::is_same_v<Target, Selection>) target.write_back();
  return target;
}

}  // namespace detail

inline Array operator+(const Array& x) { return positive(x); }
inline Array operator-(const Array& x) { return negative(x); }
inline Array operator~(const Array& x) { return bitwise_invert(x); }
inline Array operator!(const Array& x) { return logical_not(x); }

inline Array operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Array operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Array operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Array operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Array operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Array operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Array operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Array operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Array operator<<(const Operand& a, const Operand& b) { return bitwise_left_shift(a, b); }
inline Array operator>>(const Operand& a, const Operand& b) { return bitwise_right_shift(a, b); }
inline Array operator==(const Operand& a, const Operand& b) { return equal(a, b); }
inline Array operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
inline Array operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Array operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Array operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Array operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }

// These write to the elements of `a`. On a subscript itself, as in `x[mask] += 1`, they write to
// `x`.
// clang-format off
inline const Array& operator+=(const Array& a, const Operand& b) { return detail::update<"add">(a, b); }
inline void operator+=(Selection&& a, const Operand& b) { detail::update<"add">(a, b); }
inline const Array& operator-=(const Array& a, const Operand& b) { return detail::update<"subtract">(a, b); }
inline void operator-=(Selection&& a, const Operand& b) { detail::update<"subtract">(a, b); }
inline const Array& operator*=(const Array& a, const Operand& b) { return detail::update<"multiply">(a, b); }
inline void operator*=(Selection&& a, const Operand& b) { detail::update<"multiply">(a, b); }
inline const Array& operator/=(const Array& a, const Operand& b) { return detail::update<"divide">(a, b); }
inline void operator/=(Selection&& a, const Operand& b) { detail::update<"divide">(a, b); }
inline const Array& operator%=(const Array& a, const Operand& b) { return detail::update<"remainder">(a, b); }
inline void operator%=(Selection&& a, const Operand& b) { detail::update<"remainder">(a, b); }
inline const Array& operator&=(const Array& a, const Operand& b) { return detail::update<"bitwise_and">(a, b); }
inline void operator&=(Selection&& a, const Operand& b) { detail::update<"bitwise_and">(a, b); }
inline const Array& operator|=(const Array& a, const Operand& b) { return detail::update<"bitwise_or">(a, b); }
inline void operator|=(Selection&& a, const Operand& b) { detail::update<"bitwise_or">(a, b); }
inline const Array& operator^=(const Array& a, const Operand& b) { return detail::update<"bitwise_xor">(a, b); }
inline void operator^=(Selection&& a, const Operand& b) { detail::update<"bitwise_xor">(a, b); }
inline const Array& operator<<=(const Array& a, const Operand& b) { return detail::update<"bitwise_left_shift">(a, b); }
inline void operator<<=(Selection&& a, const Operand& b) { detail::update<"bitwise_left_shift">(a, b); }
inline const Array& operator>>=(const Array& a, const Operand& b) { return detail::update<"bitwise_right_shift">(a, b); }
inline void operator>>=(Selection&& a, const Operand& b) { detail::update<"bitwise_right_shift">(a, b); }
// clang-format on

}  // namespace plait
