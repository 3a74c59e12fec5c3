#pragma once

// Predicates, and functions of bools and of bits. traits.h says how a definition is written.

#include <limits>

#include "ir/scalar/traits.h"

namespace plait::scalar {

struct Equal : Predicate<2> {
  static constexpr auto name = "equal";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a == b; }
  static bool complex(auto a, auto b) { return a == b; }
  static bool truth(bool a, bool b) { return a == b; }
};

struct NotEqual : Predicate<2> {
  static constexpr auto name = "not_equal";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return !(a == b); }
  static bool complex(auto a, auto b) { return a != b; }
  static bool truth(bool a, bool b) { return a != b; }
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
  static bool complex(auto z) { return std::isnan(z.real()) || std::isnan(z.imag()); }
};

struct IsFinite : Predicate<1> {
  static constexpr auto name = "isfinite";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x) { return x * 0 == 0; }
  static bool complex(auto z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }
};

struct IsInf : Predicate<1> {
  static constexpr auto name = "isinf";
  [[gnu::always_inline]] static auto value(auto m, auto x) {
    if constexpr (decltype(m)::is_integral) {
      return m.isnan(x);
    } else {
      return m.abs(x) == std::numeric_limits<double>::infinity();
    }
  }
  static bool complex(auto z) { return std::isinf(z.real()) || std::isinf(z.imag()); }
};

struct SignBit : Predicate<1, Kind::floating> {
  static constexpr auto name = "signbit";
  [[gnu::always_inline]] static auto value(auto m, auto x) { return m.copysign(1, x) < 0; }
};

// The public forms of these cast their operands to bool.

struct LogicalAnd : Predicate<2, Kind::boolean> {
  static constexpr auto name = "logical_and";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return (a > 0) & (b > 0); }
  static bool truth(bool a, bool b) { return a & b; }
};

struct LogicalOr : Predicate<2, Kind::boolean> {
  static constexpr auto name = "logical_or";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return (a > 0) | (b > 0); }
  static bool truth(bool a, bool b) { return a | b; }
};

struct LogicalXor : Predicate<2, Kind::boolean> {
  static constexpr auto name = "logical_xor";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return !(a == b); }
  static bool truth(bool a, bool b) { return a != b; }
};

struct LogicalNot : Predicate<1, Kind::boolean> {
  static constexpr auto name = "logical_not";
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x) { return x == 0; }
  static bool truth(bool x) { return !x; }
};

// On bools, the public form of each of these four is the logical function above.

struct BitwiseAnd : Function<2, Kind::integer> {
  static constexpr auto name = "bitwise_and";
  using OnBools = LogicalAnd;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a & b; }
};

struct BitwiseOr : Function<2, Kind::integer> {
  static constexpr auto name = "bitwise_or";
  using OnBools = LogicalOr;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a | b; }
};

struct BitwiseXor : Function<2, Kind::integer> {
  static constexpr auto name = "bitwise_xor";
  using OnBools = LogicalXor;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto a, auto b) { return a ^ b; }
};

struct BitwiseInvert : Function<1, Kind::integer> {
  static constexpr auto name = "bitwise_invert";
  using OnBools = LogicalNot;
  [[gnu::always_inline]] static auto value(auto /*m*/, auto x) { return x ^ -1; }
};

// A count that is negative, or the width or more, shifts every bit out.

struct BitwiseLeftShift : Function<2, Kind::integer, 3> {
  static constexpr auto name = "bitwise_left_shift";
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.where((b < 0) | (b > m.width - 1), 0, a << (b & (m.width - 1)));
  }
};

struct BitwiseRightShift : Function<2, Kind::integer, 3> {
  static constexpr auto name = "bitwise_right_shift";
  [[gnu::always_inline]] static auto value(auto m, auto a, auto b) {
    return m.where((b < 0) | (b > m.width - 1), m.where(a < 0, -1, 0), a >> (b & (m.width - 1)));
  }
};

using Logic = std::tuple<Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual, IsNan, IsFinite,
                         IsInf, SignBit, LogicalAnd, LogicalOr, LogicalXor, LogicalNot, BitwiseAnd,
                         BitwiseOr, BitwiseXor, BitwiseInvert, BitwiseLeftShift, BitwiseRightShift>;

}  // namespace plait::scalar
