#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "plait/core/dtype.h"

namespace plait {

/// A plain number: a bool, an integer, a float or a complex, kept exactly until it meets a dtype.
class PLAIT_API Scalar {
 public:
  template <Element T = int>
  Scalar(T value = 0) {
    if constexpr (std::is_integral_v<T>) {
      bits_ = static_cast<std::int64_t>(value);
      dtype_ = std::is_same_v<T, bool> ? bool_ : int64;
      if (std::is_unsigned_v<T> && bits_ < 0) dtype_ = uint64;
    } else if constexpr (is_kind(dtype_of<T>, Kind::complex)) {
      bits_ = bits_of(value.real());
      imaginary_bits_ = bits_of(value.imag());
      dtype_ = complex128;
    } else {
      bits_ = bits_of(value);
      dtype_ = float64;
    }
  }

  /// Reads one element of type `dtype`.
  static Scalar load(DType dtype, const void* element);
  /// Writes one element of type `dtype`. Throws if that is an integer type which cannot hold the
  /// number, or if a complex number would lose its imaginary part.
  void store(DType dtype, void* element) const;

  /// bool, int64, float64, complex128, or uint64 for an integer of 2^63 or more.
  DType dtype() const { return dtype_; }
  /// The dtype of an array that is made from this number alone.
  DType default_dtype() const { return default_of_kind(dtype_); }
  std::int64_t bits() const { return bits_; }
  std::int64_t imaginary_bits() const { return imaginary_bits_; }

  template <Element T>
  T as() const {
    T value;
    store(dtype_of<T>, &value);
    return value;
  }

  /// Compares representations, so NaN equals itself and -0 differs from 0.
  bool operator==(const Scalar&) const = default;

 private:
  static std::int64_t bits_of(double value) { return std::bit_cast<std::int64_t>(value); }

  std::int64_t bits_;
  std::int64_t imaginary_bits_ = 0;
  DType dtype_;
};

}  // namespace plait
