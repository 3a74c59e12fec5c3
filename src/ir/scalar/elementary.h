#pragma once

// Powers, logarithms, and trigonometric and special functions. traits.h says how a definition is
// written.

#include "ir/scalar/polygamma.h"
#include "ir/scalar/traits.h"

namespace plait::scalar {

/// By repeated squaring. Overflow wraps.
template <class T>
T whole_power(T base, std::uint64_t exponent) {
  T result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if (exponent & 1) result *= base;
  }
  return result;
}

struct Pow : Function<2, Kind::real, 40> {
  static constexpr auto name = "pow";
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    if constexpr (decltype(m)::is_integral) {
      // A negative exponent gives the true result, truncated.
      return m.each(
          [](auto p, auto q) { return q < 0 && p != 1 && p + 1 != 0 ? 0 : whole_power(p, q); }, a,
          b);
    } else {
      return m.pow(a, b);
    }
  }
  static auto complex(auto a, auto b) {
    const bool is_small_and_whole =
        b.imag() == 0 && b.real() >= 0 && b.real() < 100 && b.real() == std::floor(b.real());
    return is_small_and_whole ? whole_power(a, static_cast<std::uint64_t>(b.real()))
                              : std::pow(a, b);
  }
  // The selections keep 0 * infinity out of every order of derivative at a = 0.
  static auto derivative(auto m, auto a, auto b, auto y) {
    return std::tuple{b * m.pow(a, m.where((a == 0) & (b == 0), 0, b - 1)),
                      y * m.log(m.where(a == 0, 1, a))};
  }
};

struct Sqrt : Elementary<1, 8> {
  static constexpr auto name = "sqrt";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.sqrt(x); }
  static auto complex(auto z) { return std::sqrt(z); }
  static auto derivative(auto /*m*/, auto /*x*/, auto y) { return 0.5 / y; }
};

/// `pow(x, 0.5)`, which unlike the square root is positive at -0 and at minus infinity.
struct HalfPower : Sqrt {
  static constexpr auto name = "half_power";
  static constexpr auto home = Home::internal;
  [[gnu::always_inline]] static auto value(auto m, auto x) {
    return m.sqrt(m.where(x == -std::numeric_limits<double>::infinity(), -x, x + 0));
  }
};

struct Hypot : Elementary<2> {
  static constexpr auto name = "hypot";
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) { return m.hypot(a, b); }
  static auto derivative(auto m, auto a, auto b, auto y) {
    return std::tuple{a / m.where(y == 0, 1, y), b / m.where(y == 0, 1, y)};
  }
};

struct Exp : Elementary<1, 10> {
  static constexpr auto name = "exp";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.exp(x); }
  static auto complex(auto z) { return std::exp(z); }
  static auto derivative(auto /*m*/, auto /*x*/, auto y) { return y; }
};

struct Expm1 : Elementary<1> {
  static constexpr auto name = "expm1";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.expm1(x); }
  // e^z - 1 = 2 e^(z/2) sinh(z/2), which does not cancel near zero.
  static auto complex(auto z) {
    constexpr typename decltype(z)::value_type one = 1;
    if (z == decltype(z)()) return decltype(z)(0, z.imag());
    return std::abs(z) < 1 ? 2 * one * std::exp(z * (one / 2)) * std::sinh(z * (one / 2))
                           : std::exp(z) - one;
  }
  static auto derivative(auto m, auto x, auto /*y*/) { return m.exp(x); }
};

struct Log : Elementary<1, 15> {
  static constexpr auto name = "log";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.log(x); }
  static auto complex(auto z) { return std::log(z); }
  static auto derivative(auto /*m*/, auto x, auto /*y*/) { return 1 / x; }
};

struct Log1p : Elementary<1> {
  static constexpr auto name = "log1p";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.log1p(x); }
  static auto complex(auto z) {
    const std::complex shifted(1 + z.real(), z.imag());
    if (!(std::abs(z) < 0.5)) return std::log(shifted);
    return std::complex(std::log1p(z.real() * (2 + z.real()) + z.imag() * z.imag()) / 2,
                        std::arg(shifted));
  }
  static auto derivative(auto /*m*/, auto x, auto /*y*/) { return 1 / (1 + x); }
};

struct Log2 : Elementary<1> {
  static constexpr auto name = "log2";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.log2(x); }
  static auto complex(auto z) { return std::log(z) * std::numbers::log2e_v<decltype(z.real())>; }
  static auto derivative(auto /*m*/, auto x, auto /*y*/) { return std::numbers::log2e / x; }
};

struct Log10 : Elementary<1> {
  static constexpr auto name = "log10";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.log10(x); }
  static auto complex(auto z) { return std::log10(z); }
  static auto derivative(auto /*m*/, auto x, auto /*y*/) { return std::numbers::log10e / x; }
};

struct LogAddExp : Elementary<2, 35> {
  static constexpr auto name = "logaddexp";
  // Equal infinities would have a gap of NaN.
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.where(a > b, a, b) + m.log1p(m.exp(m.where(a == b, 0, -m.abs(a - b))));
  }
  // exp(a - y) would magnify the rounding of a large y.
  static auto derivative(auto m, auto a, auto b, auto /*y*/) {
    return std::tuple{m.sigmoid(a - b), m.sigmoid(b - a)};
  }
};

struct Sin : Elementary<1, 15> {
  static constexpr auto name = "sin";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.sin(x); }
  static auto complex(auto z) { return std::sin(z); }
  static auto derivative(auto m, auto x, auto /*y*/) { return m.cos(x); }
};

struct Cos : Elementary<1, 15> {
  static constexpr auto name = "cos";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.cos(x); }
  static auto complex(auto z) { return std::cos(z); }
  static auto derivative(auto m, auto x, auto /*y*/) { return -m.sin(x); }
};

struct Tan : Elementary<1> {
  static constexpr auto name = "tan";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.tan(x); }
  static auto complex(auto z) { return std::tan(z); }
  static auto derivative(auto /*m*/, auto /*x*/, auto y) { return 1 + y * y; }
};

struct Asin : Elementary<1> {
  static constexpr auto name = "asin";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.asin(x); }
  static auto complex(auto z) { return std::asin(z); }
  static auto derivative(auto m, auto x, auto /*y*/) { return 1 / m.sqrt((1 - x) * (1 + x)); }
};

struct Acos : Elementary<1> {
  static constexpr auto name = "acos";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.acos(x); }
  static auto complex(auto z) { return std::acos(z); }
  static auto derivative(auto m, auto x, auto y) { return -Asin::derivative(m, x, y); }
};

struct Atan : Elementary<1> {
  static constexpr auto name = "atan";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.atan(x); }
  static auto complex(auto z) { return std::atan(z); }
  static auto derivative(auto /*m*/, auto x, auto /*y*/) { return 1 / (1 + x * x); }
};

struct Atan2 : Elementary<2> {
  static constexpr auto name = "atan2";
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) { return m.atan2(a, b); }
  // The sum of the squares can overflow or underflow where the derivative does not.
  static auto derivative(auto m, auto a, auto b, auto /*y*/) {
    const auto radius = m.hypot(a, b);
    return std::tuple{b / radius / radius, -a / radius / radius};
  }
};

struct Sinh : Elementary<1> {
  static constexpr auto name = "sinh";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.sinh(x); }
  static auto complex(auto z) { return std::sinh(z); }
  static auto derivative(auto m, auto x, auto /*y*/) { return m.cosh(x); }
};

struct Cosh : Elementary<1> {
  static constexpr auto name = "cosh";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.cosh(x); }
  static auto complex(auto z) { return std::cosh(z); }
  static auto derivative(auto m, auto x, auto /*y*/) { return m.sinh(x); }
};

struct Tanh : Elementary<1, 12> {
  static constexpr auto name = "tanh";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.tanh(x); }
  static auto complex(auto z) { return std::tanh(z); }
  static auto derivative(auto /*m*/, auto /*x*/, auto y) { return 1 - y * y; }
};

struct Asinh : Elementary<1> {
  static constexpr auto name = "asinh";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.asinh(x); }
  static auto complex(auto z) { return std::asinh(z); }
  static auto derivative(auto m, auto /*x*/, auto y) { return 1 / m.cosh(y); }
};

struct Acosh : Elementary<1> {
  static constexpr auto name = "acosh";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.acosh(x); }
  static auto complex(auto z) { return std::acosh(z); }
  static auto derivative(auto m, auto /*x*/, auto y) { return 1 / m.sinh(y); }
};

struct Atanh : Elementary<1> {
  static constexpr auto name = "atanh";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.atanh(x); }
  static auto complex(auto z) { return std::atanh(z); }
  static auto derivative(auto /*m*/, auto x, auto /*y*/) { return 1 / ((1 - x) * (1 + x)); }
};

struct Erf : Elementary<1, 10> {
  static constexpr auto name = "erf";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.erf(x); }
  static auto derivative(auto m, auto x, auto /*y*/) {
    return 2 * std::numbers::inv_sqrtpi * m.exp(-(x * x));
  }
};

struct Lgamma : Elementary<1, 500> {
  static constexpr auto name = "lgamma";
  [[gnu::always_inline]] static auto value(auto m, auto x) {
    // `std::lgamma` writes the sign to a global, so threads cannot share it.
    return m.each(
        [](double p) {
          int sign = 0;
          return lgamma_r(p, &sign);
        },
        x);
  }
  static auto derivative(auto m, auto x, auto /*y*/) { return m.polygamma(0, x); }
};

/// The derivatives of `Lgamma`. The order is a whole number.
struct Polygamma : Elementary<2, 2000> {
  static constexpr auto name = "polygamma";
  static constexpr auto home = Home::internal;
  [[gnu::always_inline]] static auto value(auto m, auto order, auto x) {
    return m.each([](double n, double p) { return polygamma(static_cast<int>(n), p); }, order, x);
  }
  static auto derivative(auto m, auto order, auto x, auto /*y*/) {
    return std::tuple{0, m.polygamma(order + 1, x)};
  }
};

struct Sigmoid : Elementary<1, 14> {
  static constexpr auto name = "sigmoid";
  static constexpr auto home = Home::nn;
  [[gnu::always_inline]] static auto value(auto m, auto x) { return 1 / (1 + m.exp(-x)); }
  static auto derivative(auto /*m*/, auto /*x*/, auto y) { return y * (1 - y); }
};

using Elementaries = std::tuple<Pow, Sqrt, HalfPower, Hypot, Exp, Expm1, Log, Log1p, Log2, Log10,
                                LogAddExp, Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh,
                                Asinh, Acosh, Atanh, Erf, Lgamma, Polygamma, Sigmoid>;

}  // namespace plait::scalar
