#pragma once

#include "ops/promotion.h"
#include "plait/ops/movement.h"
#include "transforms/composite.h"

namespace plait::nn {

/// A composite that computes a narrow float in float32, and rounds to it once.
template <class Body, class... Args>
Array in_wide_floats(const char* name, Body, const Array& x, const Args&... arguments) {
  return composite(
      name,
      [](const Array& narrow, const Args&... rest) {
        const DType wide = widened(narrow.dtype());
        const Array result = Body()(astype(narrow, wide, false), rest...);
        return wide == narrow.dtype() ? result : astype(result, narrow.dtype());
      },
      x, arguments...);
}

/// Softmax over the last axis, where a row of nothing but -infinity gives zeros.
Array softmax_of_masked(const Array& scores);

/// Labels as int64 indices. An index may count from the end, but a label may not, so the negative
/// ones are moved out of range.
Array as_labels(std::string_view op, const Array& labels, std::int64_t count);

}  // namespace plait::nn
