#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "plait/core/export.h"
#include "plait/core/narrow_float.h"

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
  inexact = floating | complex,
  numeric = real | complex,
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

/// The dtype of the parts of a complex one. Any other is itself.
constexpr DType real_type(DType dtype) {
  return dtype == complex64 ? float32 : dtype == complex128 ? float64 : dtype;
}
/// The complex dtype that holds a floating one.
constexpr DType complex_type(DType dtype) {
  return real_type(dtype) == float64 ? complex128 : complex64;
}

namespace detail {

template <class T>
constexpr std::optional<DType> find_dtype() {
  constexpr std::size_t rank = sizeof(T) >= 8 ? 3 : sizeof(T) / 2;
  if (std::is_same_v<T, bool>) return bool_;
  if (std::is_integral_v<T> && sizeof(T) <= 8) {
    return std::is_signed_v<T> ? std::array{int8, int16, int32, int64}[rank]
                               : std::array{uint8, uint16, uint32, uint64}[rank];
  }
  if (std::is_same_v<T, Float8E4M3>) return float8_e4m3fn;
  if (std::is_same_v<T, Float8E5M2>) return float8_e5m2;
  if (std::is_same_v<T, Float16>) return float16;
  if (std::is_same_v<T, BFloat16>) return bfloat16;
  if (std::is_same_v<T, float>) return float32;
  if (std::is_same_v<T, double>) return float64;
  if (std::is_same_v<T, std::complex<float>>) return complex64;
  if (std::is_same_v<T, std::complex<double>>) return complex128;
  return std::nullopt;
}

}  // namespace detail

/// A C++ type that some dtype stores.
template <class T>
concept Element = std::is_trivially_copyable_v<T> && detail::find_dtype<T>()
.has_value();

template <Element T>
inline constexpr DType dtype_of = *detail::find_dtype<T>();

/// The dtype of arithmetic between arrays of `a` and `b`.
PLAIT_API DType promote_types(DType a, DType b);

/// The dtype of new floating arrays: float32 until it is changed.
PLAIT_API DType default_float();
/// Sets it for every thread, and gives what it was.
PLAIT_API DType set_default_float(DType dtype);

/// Sets the default float for this thread while it lives.
class PLAIT_API DefaultFloatScope {
 public:
  explicit DefaultFloatScope(DType dtype);
  DefaultFloatScope(const DefaultFloatScope&) = delete;
  DefaultFloatScope& operator=(const DefaultFloatScope&) = delete;
  ~DefaultFloatScope();

 private:
  std::optional<DType> outer_;
};

/// The default float for a floating dtype, and its complex type for a complex one. Any other is
/// itself.
inline DType default_of_kind(DType dtype) {
  if (!is_kind(dtype, Kind::inexact)) return dtype;
  return is_kind(dtype, Kind::complex) ? complex_type(default_float()) : default_float();
}

}  // namespace plait
