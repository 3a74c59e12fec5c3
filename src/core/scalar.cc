#include "plait/core/scalar.h"

#include <cmath>
#include <cstring>

#include "core/element.h"

namespace plait {
namespace {

template <class To, class From>
bool fits(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<To> || std::is_same_v<To, bool>) {
    return true;
  } else if constexpr (std::is_floating_point_v<From>) {
    return std::trunc(value) >= static_cast<From>(Limits::min()) &&
           value < std::ldexp(1.0, Limits::digits);
  } else {
    return std::in_range<To>(value);
  }
}

template <class From>
void store_as(From value, DType dtype, void* element) {
  with_element_type(dtype, [&]<class To>(To) {
    if (!fits<To>(value)) fail<ValueError>("the number {} does not fit in {}", value, dtype);
    const auto cast = static_cast<To>(value);
    std::memcpy(element, &cast, sizeof cast);
  });
}

}  // namespace

Scalar Scalar::load(DType dtype, const void* element) {
  if (dtype == bool_) return *static_cast<const std::uint8_t*>(element) != 0;
  return with_element_type(dtype, [&](auto value) {
    std::memcpy(&value, element, sizeof value);
    return Scalar(value);
  });
}

void Scalar::store(DType dtype, void* element) const {
  if (dtype_ == float64) return store_as(std::bit_cast<double>(bits_), dtype, element);
  if (dtype_ == uint64) return store_as(static_cast<std::uint64_t>(bits_), dtype, element);
  store_as(bits_, dtype, element);
}

}  // namespace plait
