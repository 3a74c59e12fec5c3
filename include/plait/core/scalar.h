#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "plait/core/dtype.h"

namespace plait {

/// A plain number: a bool, an integer or a float, kept exactly until it meets a dtype.
class PLAIT_API Scalar {
 public:
  template <class T = int>
  requires std::is_arithmetic_v<T> Scalar(T value = 0) {
    if constexpr (std::is_floating_point_v<T>) {
      bits_ = std::bit_cast<std::int64_t>(static_cast<double>(value));
      dtype_ = float64;
    } else {
      bits_ = static_cast<std::int64_t>(value);
      dtype_ = std::is_same_v<T, bool> ? bool_ : int64;
      if (std::is_unsigned_v<T> && bits_ < 0) dtype_ = uint64;
    }
  }

  /// Reads one element of type `dtype`.
  static Scalar load(DType dtype, const void* element);
  /// Writes one element of type `dtype`. Throws if that is an integer type which cannot hold it.
  void store(DType dtype, void* element) const;

  /// bool, int64, float64, or uint64 for an integer of 2^63 or more.
  DType dtype() const { return dtype_; }
  /// The dtype of an array that is made from this number alone.
  DType default_dtype() const { return dtype_ == float64 ? default_float() : dtype_; }
  std::int64_t bits() const { return bits_; }

  template <class T>
  T as() const {
    T value;
    store(dtype_of<T>, &value);
    return value;
  }

  /// Compares representations, so NaN equals itself and -0 differs from 0.
  bool operator==(const Scalar&) const = default;

 private:
  std::int64_t bits_;
  DType dtype_;
};

}  // namespace plait
