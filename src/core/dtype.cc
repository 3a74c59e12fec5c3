#include "plait/core/dtype.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/fail.h"

namespace plait {
namespace {

std::atomic<DType> default_float_dtype{float32};
thread_local std::optional<DType> scoped_default_float;

DType checked_default(DType dtype) {
  if (!is_kind(dtype, Kind::floating) || item_size(dtype) == 1) {
    fail<TypeError>("the default float must be float16, bfloat16, float32 or float64, got {}",
                    dtype);
  }
  return dtype;
}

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

DType default_float() {
  return scoped_default_float.value_or(default_float_dtype.load(std::memory_order_relaxed));
}

DType set_default_float(DType dtype) {
  return default_float_dtype.exchange(checked_default(dtype));
}

DefaultFloatScope::DefaultFloatScope(DType dtype)
    : outer_(std::exchange(scoped_default_float, checked_default(dtype))) {}

DefaultFloatScope::~DefaultFloatScope() { scoped_default_float = outer_; }

}  // namespace plait
