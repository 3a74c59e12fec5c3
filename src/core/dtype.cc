#include "plait/core/dtype.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/fail.h"

namespace plait {
namespace {

std::atomic<DType> default_float_dtype{float32};

DType signed_integer_of(std::int64_t bytes) {
  return bytes == 2 ? int16 : bytes == 4 ? int32 : int64;
}

}  // namespace

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  if (a > b) std::swap(a, b);  // `DType` is ordered by kind, then by size.
  if (is_kind(a, Kind::signed_integer) && is_kind(b, Kind::unsigned_integer)) {
    if (b == uint64) return float64;
    return signed_integer_of(std::max(item_size(a), 2 * item_size(b)));
  }
  if (is_kind(a, Kind::floating)) {
    if (a == float64) return complex128;
    // Two formats of one size each hold numbers that the other cannot.
    if (item_size(a) == item_size(b)) return item_size(a) == 1 ? float16 : float32;
  }
  return b;
}

DType default_float() { return default_float_dtype.load(std::memory_order_relaxed); }

void set_default_float(DType dtype) {
  if (dtype != float32 && dtype != float64) {
    fail<TypeError>("set_default_float: needs float32 or float64, got {}", dtype);
  }
  default_float_dtype = dtype;
}

}  // namespace plait
