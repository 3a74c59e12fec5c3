#pragma once

// Every pointwise function, defined once. `m` is the maths of whoever is asking: SIMD lanes for
// `value`, a `Formula` for `derivative`. A function of several inputs gives one partial derivative
// for each. A partial that is a comparison selects from the upstream gradient and does not multiply
// it, so an infinity in an idle lane cannot become NaN.
//
// `value` is always inlined, because it must be compiled inside each SIMD target's region.

#include <cmath>
#include <cstdint>
#include <numbers>
#include <tuple>
#include <type_traits>

#include "plait/core/dtype.h"

namespace plait::scalar {

/// Where a function's public name is.
enum class Home : std::uint8_t { top_level, nn, internal };

/// What a definition is unless it says otherwise.
template <int Arity>
struct Function {
  static constexpr int arity = Arity;
  static constexpr Home home = Home::top_level;
  static constexpr Kind accepts = Kind::floating;
  /// Whether the first input is a bool condition, whatever the dtype of the others.
  static constexpr bool has_condition = false;
  static constexpr bool returns_bool = false;
  /// Roughly how many vector instructions it takes.
  static constexpr int cost = 1;
};

template <int Arity>
struct Predicate : Function<Arity> {
  static constexpr Kind accepts = Kind::ordered;
  static constexpr bool returns_bool = true;
};

template <int Arity>
struct Logical : Predicate<Arity> {
  static constexpr Kind accepts = Kind::boolean;
};

// Arithmetic

struct Add : Function<2> {
  static constexpr auto name = "add";
  static constexpr auto accepts = Kind::ordered;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a + b; }
  static auto derivative(auto /*m*/, auto /*a*/, auto /*b*/, auto /*y*/) {
    return std::tuple{1, 1};
  }
};

struct Subtract : Function<2> {
  static constexpr auto name = "subtract";
  static constexpr auto accepts = Kind::real;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a - b; }
  static auto derivative(auto /*m*/, auto /*a*/, auto /*b*/, auto /*y*/) {
    return std::tuple{1, -1};
  }
};

struct Multiply : Function<2> {
  static constexpr auto name = "multiply";
  static constexpr auto accepts = Kind::ordered;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a * b; }
  static auto derivative(auto /*m*/, auto a, auto b, auto /*y*/) { return std::tuple{b, a}; }
};

/// What back ends contract `a * b + c` into.
struct MultiplyAdd : Function<3> {
  static constexpr auto name = "multiply_add";
  static constexpr auto home = Home::internal;
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b, auto c) {
    return m.multiply_add(a, b, c);
  }
  static auto derivative(auto /*m*/, auto a, auto b, auto /*c*/, auto /*y*/) {
    return std::tuple{b, a, 1};
  }
};

struct Divide : Function<2> {
  static constexpr auto name = "divide";
  static constexpr int cost = 5;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a / b; }
  static auto derivative(auto /*m*/, auto /*a*/, auto b, auto y) {
    return std::tuple{1 / b, -y / b};
  }
};

/// Python's `divmod`: the remainder has the divisor's sign. Integer division by zero gives zeros.
template <class T>
std::pair<T, T> divide_floored(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return {0, 0};
    if (b == -1)
      return {static_cast<T>(-static_cast<std::make_unsigned_t<T>>(a)), 0};  // Would trap.
    const bool rounds_up = a % b != 0 && (a < 0) != (b < 0);
    return {a / b - rounds_up, a % b + (rounds_up ? b : 0)};
  } else {
    const T rest = std::fmod(a, b);
    if (b == 0) return {a / b, rest};
    const bool rounds_up = rest != 0 && (rest < 0) != (b < 0);
    const T quotient = std::round((a - rest) / b) - rounds_up;
    return {quotient == 0 ? std::copysign(T{0}, a / b) : quotient,
            rest == 0 ? std::copysign(T{0}, b) : rest + (rounds_up ? b : 0)};
  }
}

struct FloorDivide : Function<2> {
  static constexpr auto name = "floor_divide";
  static constexpr auto accepts = Kind::real;
  static constexpr int cost = 100;
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.each([](auto p, auto q) { return divide_floored(p, q).first; }, a, b);
  }
  static auto derivative(auto /*m*/, auto /*a*/, auto /*b*/, auto /*y*/) {
    return std::tuple{0, 0};
  }
};

struct Remainder : Function<2> {
  static constexpr auto name = "remainder";
  static constexpr auto accepts = Kind::real;
  static constexpr int cost = 100;
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.each([](auto p, auto q) { return divide_floored(p, q).second; }, a, b);
  }
  static auto derivative(auto m, auto a, auto b, auto /*y*/) {
    return std::tuple{1, -m.floor_divide(a, b)};
  }
};

/// For integers a negative exponent gives the true result truncated, and overflow wraps.
template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    using Unsigned = std::make_unsigned_t<T>;
    Unsigned result = 1;
    for (Unsigned square = base, bits = exponent; bits != 0; bits >>= 1, square *= square) {
      if (bits & 1) result *= square;
    }
    return static_cast<T>(result);
  } else {
    return std::pow(base, exponent);
  }
}

struct Pow : Function<2> {
  static constexpr auto name = "pow";
  static constexpr auto accepts = Kind::real;
  static constexpr int cost = 300;
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.each([](auto p, auto q) { return power(p, q); }, a, b);
  }
  // The selections keep 0 * infinity out of every order of derivative at a = 0.
  static auto derivative(auto m, auto a, auto b, auto y) {
    return std::tuple{b * m.pow(a, m.where((a == 0) & (b == 0), 0, b - 1)),
                      y * m.log(m.where(a == 0, 1, a))};
  }
};

struct Negative : Function<1> {
  static constexpr auto name = "negative";
  static constexpr auto accepts = Kind::real;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x) { return -x; }
  static auto derivative(auto /*m*/, auto /*x*/, auto /*y*/) { return -1; }
};

struct Abs : Function<1> {
  static constexpr auto name = "abs";
  static constexpr auto accepts = Kind::ordered;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.abs(x); }
  static auto derivative(auto m, auto x, auto /*y*/) { return m.sign(x); }
};

struct Sign : Function<1> {
  static constexpr auto name = "sign";
  static constexpr auto accepts = Kind::real;
  [[gnu::always_inline]] static auto value(auto m, auto x) {
    return m.where(x > 0, 1, m.where(x < 0, -1, x + 0));
  }
  static auto derivative(auto /*m*/, auto /*x*/, auto /*y*/) { return 0; }
};

struct Square : Function<1> {
  static constexpr auto name = "square";
  static constexpr auto accepts = Kind::real;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x) { return x * x; }
  static auto derivative(auto /*m*/, auto x, auto /*y*/) { return 2 * x; }
};

struct Floor : Function<1> {
  static constexpr auto name = "floor";
  static constexpr auto accepts = Kind::ordered;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.floor(x); }
  static auto derivative(auto /*m*/, auto /*x*/, auto /*y*/) { return 0; }
};

struct Ceil : Function<1> {
  static constexpr auto name = "ceil";
  static constexpr auto accepts = Kind::ordered;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return -m.floor(-x); }
  static auto derivative(auto /*m*/, auto /*x*/, auto /*y*/) { return 0; }
};

// Selection. NaN passes through, and a tie shares its gradient.

struct Maximum : Function<2> {
  static constexpr auto name = "maximum";
  static constexpr auto accepts = Kind::ordered;
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.where((a > b) | m.isnan(a), a, b);
  }
  static auto derivative(auto m, auto a, auto b, auto /*y*/) {
    return std::tuple{m.where(a < b, 0, m.where(a == b, 0.5, 1)),
                      m.where(a > b, 0, m.where(a == b, 0.5, 1))};
  }
};

struct Minimum : Function<2> {
  static constexpr auto name = "minimum";
  static constexpr auto accepts = Kind::ordered;
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.where((a < b) | m.isnan(a), a, b);
  }
  static auto derivative(auto m, auto a, auto b, auto y) { return Maximum::derivative(m, b, a, y); }
};

struct Where : Function<3> {
  static constexpr auto name = "where";
  static constexpr auto accepts = Kind::ordered;
  static constexpr bool has_condition = true;
  [[gnu::always_inline]] static auto value(auto m, auto condition, auto a, auto b) {
    return m.where(condition == 0, b, a);
  }
  static auto derivative(auto /*m*/, auto condition, auto /*a*/, auto /*b*/, auto /*y*/) {
    return std::tuple{0, condition, !condition};
  }
};

/// The value of `b` with the gradient of `a`: what a write under `no_grad` does to a tracked array.
struct Substitute : Function<2> {
  static constexpr auto name = "substitute";
  static constexpr auto home = Home::internal;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto /*a*/, auto b) { return b; }
  static auto derivative(auto /*m*/, auto /*a*/, auto /*b*/, auto /*y*/) {
    return std::tuple{1, 0};
  }
};

// Elementary functions

struct Sqrt : Function<1> {
  static constexpr auto name = "sqrt";
  static constexpr int cost = 8;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.sqrt(x); }
  static auto derivative(auto /*m*/, auto /*x*/, auto y) { return 0.5 / y; }
};

struct Exp : Function<1> {
  static constexpr auto name = "exp";
  static constexpr int cost = 10;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.exp(x); }
  static auto derivative(auto /*m*/, auto /*x*/, auto y) { return y; }
};

struct Log : Function<1> {
  static constexpr auto name = "log";
  static constexpr int cost = 15;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.log(x); }
  static auto derivative(auto /*m*/, auto x, auto /*y*/) { return 1 / x; }
};

struct Tanh : Function<1> {
  static constexpr auto name = "tanh";
  static constexpr int cost = 12;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.tanh(x); }
  static auto derivative(auto /*m*/, auto /*x*/, auto y) { return 1 - y * y; }
};

struct Erf : Function<1> {
  static constexpr auto name = "erf";
  static constexpr int cost = 10;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.erf(x); }
  static auto derivative(auto m, auto x, auto /*y*/) {
    return 2 * std::numbers::inv_sqrtpi * m.exp(-(x * x));
  }
};

struct Sin : Function<1> {
  static constexpr auto name = "sin";
  static constexpr int cost = 15;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.sin(x); }
  static auto derivative(auto m, auto x, auto /*y*/) { return m.cos(x); }
};

struct Cos : Function<1> {
  static constexpr auto name = "cos";
  static constexpr int cost = 15;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.cos(x); }
  static auto derivative(auto m, auto x, auto /*y*/) { return -m.sin(x); }
};

// Activations

struct Relu : Function<1> {
  static constexpr auto name = "relu";
  static constexpr auto home = Home::nn;
  static constexpr auto accepts = Kind::real;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.where(x < 0, 0, x); }
  static auto derivative(auto /*m*/, auto /*x*/, auto y) { return y > 0; }
};

struct Sigmoid : Function<1> {
  static constexpr auto name = "sigmoid";
  static constexpr auto home = Home::nn;
  static constexpr int cost = 14;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return 1 / (1 + m.exp(-x)); }
  static auto derivative(auto /*m*/, auto /*x*/, auto y) { return y * (1 - y); }
};

// Predicates

struct Equal : Predicate<2> {
  static constexpr auto name = "equal";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a == b; }
};

struct NotEqual : Predicate<2> {
  static constexpr auto name = "not_equal";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return !(a == b); }
};

struct Less : Predicate<2> {
  static constexpr auto name = "less";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a < b; }
};

struct LessEqual : Predicate<2> {
  static constexpr auto name = "less_equal";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a <= b; }
};

struct Greater : Predicate<2> {
  static constexpr auto name = "greater";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a > b; }
};

struct GreaterEqual : Predicate<2> {
  static constexpr auto name = "greater_equal";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return b <= a; }
};

struct IsNan : Predicate<1> {
  static constexpr auto name = "isnan";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.isnan(x); }
};

struct LogicalAnd : Logical<2> {
  static constexpr auto name = "logical_and";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return (a > 0) & (b > 0); }
};

struct LogicalOr : Logical<2> {
  static constexpr auto name = "logical_or";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return (a > 0) | (b > 0); }
};

struct LogicalNot : Logical<1> {
  static constexpr auto name = "logical_not";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x) { return x == 0; }
};

/// A function's place here is its `ScalarFunction` number.
using Definitions =
    std::tuple<Add, Subtract, Multiply, MultiplyAdd, Divide, FloorDivide, Remainder, Pow, Negative,
               Abs, Sign, Square, Floor, Ceil, Maximum, Minimum, Where, Substitute, Sqrt, Exp, Log,
               Tanh, Erf, Sin, Cos, Relu, Sigmoid, Equal, NotEqual, Less, LessEqual, Greater,
               GreaterEqual, IsNan, LogicalAnd, LogicalOr, LogicalNot>;

}  // namespace plait::scalar
