#pragma once

#include <span>
#include <string_view>

#include "plait/core/array.h"

namespace plait {

/// The limits of a floating dtype, or of the parts of a complex one.
struct FloatInfo {
  DType dtype;
  int bits;
  double eps;
  double max;
  double min;
  double smallest_normal;
};

struct IntegerInfo {
  DType dtype;
  int bits;
  std::int64_t min;
  std::uint64_t max;
};

PLAIT_API FloatInfo finfo(DType dtype);
PLAIT_API IntegerInfo iinfo(DType dtype);

/// Whether promotion can lead from one dtype to the other with every value intact.
PLAIT_API bool can_cast(DType from, DType to);

/// `kind` is "bool", "signed integer", "unsigned integer", "integral", "real floating", "complex
/// floating" or "numeric".
PLAIT_API bool isdtype(DType dtype, std::string_view kind);

/// The dtype of arithmetic on these arrays and numbers.
PLAIT_API DType result_type(std::span<const Operand> operands);
inline DType result_type(std::initializer_list<Operand> operands) {
  return result_type(std::span(operands));
}

}  // namespace plait
