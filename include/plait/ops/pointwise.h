#pragma once

// Functions of each element. Operands broadcast, and are promoted to one dtype. A plain number
// takes the array's dtype unless it is of a wider kind. Functions of floats turn integers into the
// default float.

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "plait/core/array.h"

namespace plait {

/// One of the functions below, as a value, for code that picks them by name.
class PLAIT_API PointwiseFunction {
 public:
  /// Throws if there is no function of that name.
  explicit PointwiseFunction(std::string_view name);
  /// Every function that has a public name.
  static std::vector<PointwiseFunction> all();

  std::string_view name() const;
  int arity() const;
  /// Whether its name is in `plait::nn`.
  bool is_activation() const;

  Array operator()(std::span<const Operand> operands) const;
  /// `target = f(target, operand)`, in place.
  const Array& update(const Array& target, const Operand& operand) const;

 private:
  std::uint8_t row_ = 0;
};

namespace detail {

template <std::size_t N>
struct Name {
  constexpr Name(const char (&text)[N]) { std::copy_n(text, N, letters.begin()); }
  std::array<char, N> letters{};
};

template <Name name>
const PointwiseFunction& function_named() {
  static const PointwiseFunction function(name.letters.data());
  return function;
}

template <Name name, class... Operands>
Array pointwise(const Operands&... operands) {
  return function_named<name>()(std::array{Operand(operands)...});
}

}  // namespace detail

// clang-format off
inline Array add(const Operand& a, const Operand& b) { return detail::pointwise<"add">(a, b); }
inline Array subtract(const Operand& a, const Operand& b) { return detail::pointwise<"subtract">(a, b); }
inline Array multiply(const Operand& a, const Operand& b) { return detail::pointwise<"multiply">(a, b); }
inline Array divide(const Operand& a, const Operand& b) { return detail::pointwise<"divide">(a, b); }
/// These two round as Python does. Integer division by zero gives 0.
inline Array floor_divide(const Operand& a, const Operand& b) { return detail::pointwise<"floor_divide">(a, b); }
inline Array remainder(const Operand& a, const Operand& b) { return detail::pointwise<"remainder">(a, b); }
inline Array pow(const Operand& a, const Operand& b) { return detail::pointwise<"pow">(a, b); }
/// These two give NaN if either operand is NaN.
inline Array maximum(const Operand& a, const Operand& b) { return detail::pointwise<"maximum">(a, b); }
inline Array minimum(const Operand& a, const Operand& b) { return detail::pointwise<"minimum">(a, b); }
inline Array where(const Array& condition, const Operand& a, const Operand& b) { return detail::pointwise<"where">(condition, a, b); }

inline Array negative(const Array& x) { return detail::pointwise<"negative">(x); }
inline Array abs(const Array& x) { return detail::pointwise<"abs">(x); }
inline Array sign(const Array& x) { return detail::pointwise<"sign">(x); }
inline Array square(const Array& x) { return detail::pointwise<"square">(x); }
inline Array floor(const Array& x) { return detail::pointwise<"floor">(x); }
inline Array ceil(const Array& x) { return detail::pointwise<"ceil">(x); }
inline Array sqrt(const Array& x) { return detail::pointwise<"sqrt">(x); }
inline Array exp(const Array& x) { return detail::pointwise<"exp">(x); }
inline Array log(const Array& x) { return detail::pointwise<"log">(x); }
inline Array tanh(const Array& x) { return detail::pointwise<"tanh">(x); }
inline Array erf(const Array& x) { return detail::pointwise<"erf">(x); }
inline Array sin(const Array& x) { return detail::pointwise<"sin">(x); }
inline Array cos(const Array& x) { return detail::pointwise<"cos">(x); }

inline Array equal(const Operand& a, const Operand& b) { return detail::pointwise<"equal">(a, b); }
inline Array not_equal(const Operand& a, const Operand& b) { return detail::pointwise<"not_equal">(a, b); }
inline Array less(const Operand& a, const Operand& b) { return detail::pointwise<"less">(a, b); }
inline Array less_equal(const Operand& a, const Operand& b) { return detail::pointwise<"less_equal">(a, b); }
inline Array greater(const Operand& a, const Operand& b) { return detail::pointwise<"greater">(a, b); }
inline Array greater_equal(const Operand& a, const Operand& b) { return detail::pointwise<"greater_equal">(a, b); }
inline Array isnan(const Array& x) { return detail::pointwise<"isnan">(x); }
inline Array logical_and(const Operand& a, const Operand& b) { return detail::pointwise<"logical_and">(a, b); }
inline Array logical_or(const Operand& a, const Operand& b) { return detail::pointwise<"logical_or">(a, b); }
inline Array logical_not(const Array& x) { return detail::pointwise<"logical_not">(x); }

inline Array operator-(const Array& x) { return negative(x); }
inline Array operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Array operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Array operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Array operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Array operator==(const Operand& a, const Operand& b) { return equal(a, b); }
inline Array operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
inline Array operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Array operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Array operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Array operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }

/// These write to the elements of `a`.
inline const Array& operator+=(const Array& a, const Operand& b) { return detail::function_named<"add">().update(a, b); }
inline const Array& operator-=(const Array& a, const Operand& b) { return detail::function_named<"subtract">().update(a, b); }
inline const Array& operator*=(const Array& a, const Operand& b) { return detail::function_named<"multiply">().update(a, b); }
inline const Array& operator/=(const Array& a, const Operand& b) { return detail::function_named<"divide">().update(a, b); }
// clang-format on

}  // namespace plait
