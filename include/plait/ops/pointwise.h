#pragma once

// Functions of each element. Operands broadcast, and are promoted to one dtype. A plain number
// takes the array's dtype unless it is of a wider kind. Functions of floats turn integers into the
// default float.

#include <array>
#include <optional>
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
  constexpr Name(const char (&text)[N]) { std::string_view(text, N).copy(letters.data(), N); }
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
inline Array pow(const Operand& a, const Operand& b) { return detail::pointwise<"pow">(a, b); }
inline Array copysign(const Operand& a, const Operand& b) { return detail::pointwise<"copysign">(a, b); }
inline Array nextafter(const Operand& a, const Operand& b) { return detail::pointwise<"nextafter">(a, b); }
/// These two round as Python does. Integer division by zero gives 0.
inline Array floor_divide(const Operand& a, const Operand& b) { return detail::pointwise<"floor_divide">(a, b); }
inline Array remainder(const Operand& a, const Operand& b) { return detail::pointwise<"remainder">(a, b); }
inline Array positive(const Array& x) { return detail::pointwise<"positive">(x); }
inline Array negative(const Array& x) { return detail::pointwise<"negative">(x); }
inline Array reciprocal(const Array& x) { return detail::pointwise<"reciprocal">(x); }
inline Array abs(const Array& x) { return detail::pointwise<"abs">(x); }
inline Array sign(const Array& x) { return detail::pointwise<"sign">(x); }
inline Array square(const Array& x) { return detail::pointwise<"square">(x); }
inline Array real(const Array& x) { return detail::pointwise<"real">(x); }
inline Array imag(const Array& x) { return detail::pointwise<"imag">(x); }
inline Array conj(const Array& x) { return detail::pointwise<"conj">(x); }
inline Array floor(const Array& x) { return detail::pointwise<"floor">(x); }
inline Array ceil(const Array& x) { return detail::pointwise<"ceil">(x); }
inline Array trunc(const Array& x) { return detail::pointwise<"trunc">(x); }
/// A tie goes to the even neighbour.
inline Array round(const Array& x) { return detail::pointwise<"round">(x); }

/// These three give NaN if an operand is NaN.
inline Array maximum(const Operand& a, const Operand& b) { return detail::pointwise<"maximum">(a, b); }
inline Array minimum(const Operand& a, const Operand& b) { return detail::pointwise<"minimum">(a, b); }
PLAIT_API Array clip(const Array& x, const std::optional<Operand>& min = {}, const std::optional<Operand>& max = {});
inline Array where(const Array& condition, const Operand& a, const Operand& b) { return detail::pointwise<"where">(condition, a, b); }

inline Array sqrt(const Array& x) { return detail::pointwise<"sqrt">(x); }
inline Array exp(const Array& x) { return detail::pointwise<"exp">(x); }
inline Array expm1(const Array& x) { return detail::pointwise<"expm1">(x); }
inline Array log(const Array& x) { return detail::pointwise<"log">(x); }
inline Array log1p(const Array& x) { return detail::pointwise<"log1p">(x); }
inline Array log2(const Array& x) { return detail::pointwise<"log2">(x); }
inline Array log10(const Array& x) { return detail::pointwise<"log10">(x); }
inline Array sin(const Array& x) { return detail::pointwise<"sin">(x); }
inline Array cos(const Array& x) { return detail::pointwise<"cos">(x); }
inline Array tan(const Array& x) { return detail::pointwise<"tan">(x); }
inline Array asin(const Array& x) { return detail::pointwise<"asin">(x); }
inline Array acos(const Array& x) { return detail::pointwise<"acos">(x); }
inline Array atan(const Array& x) { return detail::pointwise<"atan">(x); }
inline Array sinh(const Array& x) { return detail::pointwise<"sinh">(x); }
inline Array cosh(const Array& x) { return detail::pointwise<"cosh">(x); }
inline Array tanh(const Array& x) { return detail::pointwise<"tanh">(x); }
inline Array asinh(const Array& x) { return detail::pointwise<"asinh">(x); }
inline Array acosh(const Array& x) { return detail::pointwise<"acosh">(x); }
inline Array atanh(const Array& x) { return detail::pointwise<"atanh">(x); }
inline Array erf(const Array& x) { return detail::pointwise<"erf">(x); }
inline Array lgamma(const Array& x) { return detail::pointwise<"lgamma">(x); }
inline Array atan2(const Operand& a, const Operand& b) { return detail::pointwise<"atan2">(a, b); }
inline Array hypot(const Operand& a, const Operand& b) { return detail::pointwise<"hypot">(a, b); }
inline Array logaddexp(const Operand& a, const Operand& b) { return detail::pointwise<"logaddexp">(a, b); }

inline Array equal(const Operand& a, const Operand& b) { return detail::pointwise<"equal">(a, b); }
inline Array not_equal(const Operand& a, const Operand& b) { return detail::pointwise<"not_equal">(a, b); }
inline Array less(const Operand& a, const Operand& b) { return detail::pointwise<"less">(a, b); }
inline Array less_equal(const Operand& a, const Operand& b) { return detail::pointwise<"less_equal">(a, b); }
inline Array greater(const Operand& a, const Operand& b) { return detail::pointwise<"greater">(a, b); }
inline Array greater_equal(const Operand& a, const Operand& b) { return detail::pointwise<"greater_equal">(a, b); }
inline Array isnan(const Array& x) { return detail::pointwise<"isnan">(x); }
inline Array isinf(const Array& x) { return detail::pointwise<"isinf">(x); }
inline Array isfinite(const Array& x) { return detail::pointwise<"isfinite">(x); }
inline Array signbit(const Array& x) { return detail::pointwise<"signbit">(x); }

inline Array logical_and(const Operand& a, const Operand& b) { return detail::pointwise<"logical_and">(a, b); }
inline Array logical_or(const Operand& a, const Operand& b) { return detail::pointwise<"logical_or">(a, b); }
inline Array logical_xor(const Operand& a, const Operand& b) { return detail::pointwise<"logical_xor">(a, b); }
inline Array logical_not(const Array& x) { return detail::pointwise<"logical_not">(x); }
inline Array bitwise_and(const Operand& a, const Operand& b) { return detail::pointwise<"bitwise_and">(a, b); }
inline Array bitwise_or(const Operand& a, const Operand& b) { return detail::pointwise<"bitwise_or">(a, b); }
inline Array bitwise_xor(const Operand& a, const Operand& b) { return detail::pointwise<"bitwise_xor">(a, b); }
inline Array bitwise_left_shift(const Operand& a, const Operand& b) { return detail::pointwise<"bitwise_left_shift">(a, b); }
inline Array bitwise_right_shift(const Operand& a, const Operand& b) { return detail::pointwise<"bitwise_right_shift">(a, b); }
inline Array bitwise_invert(const Array& x) { return detail::pointwise<"bitwise_invert">(x); }
// clang-format on

}  // namespace plait
