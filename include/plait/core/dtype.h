#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "plait/core/export.h"

namespace plait {

/// The type of an array's elements.
enum class DType : std::uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float8_e4m3fn,
  float8_e5m2,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};
using enum DType;

/// Families of dtypes. They are bits, so the later ones are unions.
enum class Kind : std::uint8_t {
  boolean = 1,
  signed_integer = 2,
  unsigned_integer = 4,
  floating = 8,
  complex = 16,
  integer = signed_integer | unsigned_integer,
  real = integer | floating,
  ordered = boolean | real,
};

/// What there is to know of a dtype.
struct DTypeInfo {
  std::string_view name;
  Kind kind;
  std::int64_t item_size;
};

/// One row for each `DType`, in its order.
inline constexpr std::array<DTypeInfo, 17> dtype_table{{
    {"bool", Kind::boolean, 1},
    {"int8", Kind::signed_integer, 1},
    {"int16", Kind::signed_integer, 2},
    {"int32", Kind::signed_integer, 4},
    {"int64", Kind::signed_integer, 8},
    {"uint8", Kind::unsigned_integer, 1},
    {"uint16", Kind::unsigned_integer, 2},
    {"uint32", Kind::unsigned_integer, 4},
    {"uint64", Kind::unsigned_integer, 8},
    {"float8_e4m3fn", Kind::floating, 1},
    {"float8_e5m2", Kind::floating, 1},
    {"float16", Kind::floating, 2},
    {"bfloat16", Kind::floating, 2},
    {"float32", Kind::floating, 4},
    {"float64", Kind::floating, 8},
    {"complex64", Kind::complex, 8},
    {"complex128", Kind::complex, 16},
}};

constexpr const DTypeInfo& info(DType dtype) {
  return dtype_table[static_cast<std::size_t>(dtype)];
}
constexpr std::string_view to_string(DType dtype) { return info(dtype).name; }
constexpr std::int64_t item_size(DType dtype) { return info(dtype).item_size; }
constexpr bool is_kind(DType dtype, Kind kind) {
  return (static_cast<int>(info(dtype).kind) & static_cast<int>(kind)) != 0;
}

/// The dtype that stores the C++ type `T`.
template <class T>
requires(std::is_arithmetic_v<T> && sizeof(T) <= 8) inline constexpr DType dtype_of = [] {
  constexpr std::size_t rank = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
  if (std::is_same_v<T, bool>) return bool_;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? float32 : float64;
  if (std::is_signed_v<T>) return std::array{int8, int16, int32, int64}[rank];
  return std::array{uint8, uint16, uint32, uint64}[rank];
}();

/// The dtype of arithmetic between arrays of `a` and `b`.
PLAIT_API DType promote_types(DType a, DType b);

/// The dtype of new floating arrays: float32 until it is changed.
PLAIT_API DType default_float();
PLAIT_API void set_default_float(DType dtype);

}  // namespace plait
