#pragma once

// Arithmetic, rounding and selection. traits.h says how a definition is written.

#include <algorithm>

#include "ir/scalar/traits.h"

namespace plait::scalar {

struct Add : Function<2, Kind::ordered> {
  static constexpr auto name = "add";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a + b; }
  static auto complex(auto a, auto b) { return a + b; }
  static bool truth(bool a, bool b) { return a | b; }
  static auto derivative(auto /*m*/, auto /*a*/, auto /*b*/, auto /*y*/) {
    return std::tuple{1, 1};
  }
};

struct Subtract : Function<2, Kind::real> {
  static constexpr auto name = "subtract";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a - b; }
  static auto complex(auto a, auto b) { return a - b; }
  static auto derivative(auto /*m*/, auto /*a*/, auto /*b*/, auto /*y*/) {
    return std::tuple{1, -1};
  }
};

struct Multiply : Function<2, Kind::ordered> {
  static constexpr auto name = "multiply";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a * b; }
  // The standard operator would rescue infinities in a library call, which stops vectorisation.
  static auto complex(auto a, auto b) {
    return std::complex(a.real() * b.real() - a.imag() * b.imag(),
                        a.real() * b.imag() + a.imag() * b.real());
  }
  static bool truth(bool a, bool b) { return a & b; }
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

struct Divide : Elementary<2, 5> {
  static constexpr auto name = "divide";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a / b; }
  static auto complex(auto a, auto b) { return a / b; }
  static auto derivative(auto /*m*/, auto /*a*/, auto b, auto y) {
    return std::tuple{1 / b, -y / b};
  }
};

struct Reciprocal : Elementary<1, 5> {
  static constexpr auto name = "reciprocal";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x) { return 1 / x; }
  static auto complex(auto z) { return decltype(z)(1) / z; }
  static auto derivative(auto /*m*/, auto /*x*/, auto y) { return -(y * y); }
};

/// Python's `divmod`: the remainder has the divisor's sign. Integer division by zero gives zeros.
template <class T>
std::pair<T, T> divide_floored(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return {0, 0};
    if (std::is_signed_v<T> && b == T(-1)) return {-a, 0};  // The division could trap.
    const bool rounds_up = a % b != 0 && (a < 0) != (b < 0);
    return {a / b - rounds_up, a % b + (rounds_up ? b : 0)};
  } else {
    const T rest = std::fmod(a, b);
    const bool rounds_up = rest != 0 && (rest < 0) != (b < 0);
    const T quotient = std::round((a - rest) / b) - rounds_up;
    if (std::isnan(rest)) return {a / b, rest};
    return {quotient == 0 || std::isinf(b) ? std::copysign(T{0}, a / b) : quotient,
            rest == 0 ? std::copysign(T{0}, b) : rest + (rounds_up ? b : 0)};
  }
}

struct FloorDivide : Function<2, Kind::real, 100> {
  static constexpr auto name = "floor_divide";
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.each([](auto p, auto q) { return divide_floored(p, q).first; }, a, b);
  }
  static auto derivative(auto /*m*/, auto /*a*/, auto /*b*/, auto /*y*/) {
    return std::tuple{0, 0};
  }
};

struct Remainder : Function<2, Kind::real, 100> {
  static constexpr auto name = "remainder";
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.each([](auto p, auto q) { return divide_floored(p, q).second; }, a, b);
  }
  static auto derivative(auto m, auto a, auto b, auto /*y*/) {
    return std::tuple{1, -m.floor_divide(a, b)};
  }
};

struct Positive : Function<1, Kind::real> {
  static constexpr auto name = "positive";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x) { return x; }
  static auto complex(auto z) { return z; }
  static auto derivative(auto /*m*/, auto /*x*/, auto /*y*/) { return 1; }
};

struct Negative : Function<1, Kind::real> {
  static constexpr auto name = "negative";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x) { return -x; }
  static auto complex(auto z) { return -z; }
  static auto derivative(auto /*m*/, auto /*x*/, auto /*y*/) { return -1; }
};

struct Abs : Function<1, Kind::ordered> {
  static constexpr auto name = "abs";
  static constexpr bool returns_real = true;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.abs(x); }
  static auto complex(auto z) { return std::abs(z); }
  static auto derivative(auto m, auto x, auto /*y*/) { return m.sign(x); }
};

struct Sign : Step {
  static constexpr auto name = "sign";
  [[gnu::always_inline]] static auto value(auto m, auto x) {
    return m.where(x > 0, 1, m.where(x < 0, -1, x + 0));
  }
  static auto complex(auto z) { return z == decltype(z)() ? decltype(z)() : z / std::abs(z); }
};

struct CopySign : Function<2> {
  static constexpr auto name = "copysign";
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) { return m.copysign(a, b); }
  static auto derivative(auto m, auto a, auto /*b*/, auto y) {
    return std::tuple{m.sign(a) * m.sign(y), 0};
  }
};

struct NextAfter : Elementary<2, 100> {
  static constexpr auto name = "nextafter";
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.each([](auto p, auto q) { return std::nextafter(p, q); }, a, b);
  }
  static auto derivative(auto /*m*/, auto /*a*/, auto /*b*/, auto /*y*/) {
    return std::tuple{1, 0};
  }
};

struct Square : Function<1, Kind::real> {
  static constexpr auto name = "square";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x) { return x * x; }
  static auto complex(auto z) { return Multiply::complex(z, z); }
  static auto derivative(auto /*m*/, auto x, auto /*y*/) { return 2 * x; }
};

// The parts of a complex number

struct Conj : Positive {
  static constexpr auto name = "conj";
  static constexpr auto accepts = Kind::ordered;
  static auto complex(auto z) { return std::conj(z); }
};

struct Real : Conj {
  static constexpr auto name = "real";
  static constexpr bool returns_real = true;
  static auto complex(auto z) { return z.real(); }
};

struct Imag : Step {
  static constexpr auto name = "imag";
  static constexpr bool returns_real = true;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x) { return decltype(x)(0); }
  static auto complex(auto z) { return z.imag(); }
};

// Rounding

struct Floor : Step {
  static constexpr auto name = "floor";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.floor(x); }
};

struct Ceil : Step {
  static constexpr auto name = "ceil";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return -m.floor(-x); }
};

struct Trunc : Step {
  static constexpr auto name = "trunc";
  [[gnu::always_inline]] static auto value(auto m, auto x) {
    return m.where(x < 0, -m.floor(-x), m.floor(x));
  }
};

/// A tie goes to the even neighbour.
struct Round : Step {
  static constexpr auto name = "round";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.round(x); }
  static auto complex(auto z) {
    return std::complex(std::nearbyint(z.real()), std::nearbyint(z.imag()));
  }
};

// Selection. NaN passes through, and a tie shares its gradient.

struct Maximum : Function<2, Kind::ordered> {
  static constexpr auto name = "maximum";
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.where(m.isnan(a), a, b.at_least(a));
  }
  static bool truth(bool a, bool b) { return a | b; }
  static auto derivative(auto m, auto a, auto b, auto /*y*/) {
    return std::tuple{m.where(a < b, 0, m.where(a == b, 0.5, 1)),
                      m.where(a > b, 0, m.where(a == b, 0.5, 1))};
  }
};

struct Minimum : Function<2, Kind::ordered> {
  static constexpr auto name = "minimum";
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.where(m.isnan(a), a, b.at_most(a));
  }
  static bool truth(bool a, bool b) { return a & b; }
  static auto derivative(auto m, auto a, auto b, auto y) { return Maximum::derivative(m, b, a, y); }
};

/// Its public form takes optional bounds, and keeps the dtype of `x`.
struct Clip : Function<3, Kind::ordered, 3> {
  static constexpr auto name = "clip";
  static constexpr auto home = Home::internal;
  [[gnu::always_inline]] static auto value(auto m, auto x, auto low, auto high) {
    return m.where(m.isnan(low) | m.isnan(high), low + high, x.at_least(low).at_most(high));
  }
  static auto derivative(auto /*m*/, auto x, auto low, auto high, auto y) {
    return std::tuple{y == x, (x < low) & (low < high), (y == high) & !(y == x)};
  }
};

struct Where : Function<3, Kind::ordered> {
  static constexpr auto name = "where";
  static constexpr bool has_condition = true;
  [[gnu::always_inline]] static auto value(auto m, auto condition, auto a, auto b) {
    return m.where(condition == 0, b, a);
  }
  static auto complex(auto condition, auto a, auto b) { return condition.real() == 0 ? b : a; }
  static auto derivative(auto /*m*/, auto condition, auto /*a*/, auto /*b*/, auto /*y*/) {
    return std::tuple{0, condition, !condition};
  }
};

struct Relu : Function<1, Kind::real> {
  static constexpr auto name = "relu";
  static constexpr auto home = Home::nn;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x) { return x.at_least(0); }
  static auto derivative(auto /*m*/, auto /*x*/, auto y) { return y > 0; }
};

/// The value of `b` with the gradient of `a`: what a write under `no_grad` does to a tracked array.
struct Substitute : Function<2, Kind::real> {
  static constexpr auto name = "substitute";
  static constexpr auto home = Home::internal;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto /*a*/, auto b) { return b; }
  static auto complex(auto /*a*/, auto b) { return b; }
  static auto derivative(auto /*m*/, auto /*a*/, auto /*b*/, auto /*y*/) {
    return std::tuple{1, 0};
  }
};

using Arithmetic =
    std::tuple<Add, Subtract, Multiply, MultiplyAdd, Divide, Reciprocal, FloorDivide, Remainder,
               Positive, Negative, Abs, Sign, CopySign, NextAfter, Square, Conj, Real, Imag, Floor,
               Ceil, Trunc, Round, Maximum, Minimum, Clip, Where, Relu, Substitute>;

}  // namespace plait::scalar
