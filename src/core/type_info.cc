#include "plait/core/type_info.h"

#include <algorithm>
#include <cmath>

#include "core/element.h"

namespace plait {

FloatInfo finfo(DType dtype) {
  dtype = real_type(dtype);
  if (!is_kind(dtype, Kind::floating))
    fail<TypeError>("finfo: needs a floating dtype, got {}", dtype);
  return with_element_type(dtype, [&]<class T>(T) -> FloatInfo {
    constexpr int bits = 8 * sizeof(T);
    if constexpr (is_narrow_float<T>) {
      const auto decode = [](int code) {
        return static_cast<float>(std::bit_cast<T>(static_cast<decltype(T::bits)>(code)));
      };
      const double largest = decode(T(INFINITY).bits - 1);
      return {dtype,   bits,     std::ldexp(1.0, -T::mantissa_bits),
              largest, -largest, decode(1 << T::mantissa_bits)};
    } else if constexpr (std::is_floating_point_v<T>) {
      using Limits = std::numeric_limits<T>;
      return {dtype, bits, Limits::epsilon(), Limits::max(), Limits::lowest(), Limits::min()};
    } else {
      return {};
    }
  });
}

IntegerInfo iinfo(DType dtype) {
  if (!is_kind(dtype, Kind::integer))
    fail<TypeError>("iinfo: needs an integer dtype, got {}", dtype);
  const int bits = static_cast<int>(8 * item_size(dtype));
  const std::uint64_t ones = ~std::uint64_t{0} >> (64 - bits);
  if (is_kind(dtype, Kind::unsigned_integer)) return {dtype, bits, 0, ones};
  return {dtype, bits, static_cast<std::int64_t>(~(ones >> 1)), ones >> 1};
}

bool can_cast(DType from, DType to) {
  if (promote_types(from, to) != to) return false;
  // An integer takes a float's dtype in arithmetic, even where that has too few digits for it.
  return !is_kind(from, Kind::integer) || is_kind(to, Kind::integer) ||
         static_cast<double>(iinfo(from).max) <= 2 / finfo(to).eps;
}

bool isdtype(DType dtype, std::string_view kind) {
  constexpr std::array<std::pair<std::string_view, Kind>, 7> kinds{
      {{"bool", Kind::boolean},
       {"signed integer", Kind::signed_integer},
       {"unsigned integer", Kind::unsigned_integer},
       {"integral", Kind::integer},
       {"real floating", Kind::floating},
       {"complex floating", Kind::complex},
       {"numeric", Kind::numeric}}};
  for (const auto& [name, members] : kinds) {
    if (name == kind) return is_kind(dtype, members);
  }
  fail<ValueError>(R"(isdtype: "{}" is not a kind. The kinds are: {})", kind,
                   listed(kinds, [](const auto& row) { return row.first; }));
}

DType result_type(std::span<const Operand> operands) {
  DType strong = bool_;
  DType weak = bool_;
  for (const Operand& operand : operands) {
    if (operand.is_weak()) {
      weak = std::max(weak, operand.dtype());
    } else if (operand.dtype() != strong) {
      strong = promote_types(strong, operand.dtype());
    }
  }
  if (kind_rank(weak) <= kind_rank(strong)) return strong;
  return is_kind(strong, Kind::floating) ? complex_type(strong) : default_of_kind(weak);
}

}  // namespace plait
