#pragma once

#include "backend/cpu/simd/loops.h"

namespace plait::cpu_backend {

/// Adds two or more rows of `parts` in order, so that no element depends on the range that it is
/// in. `total` may be the first of them.
inline void add_in_order(DType dtype, std::byte* total, Patch parts, std::int64_t rows,
                         std::int64_t columns) {
  const TileLoop add = function_loop(function_of<scalar::Add>, dtype);
  const Patch out{total, 0, parts.column_stride};
  Patch so_far = parts;
  for (std::int64_t row = 1; row < rows; ++row, so_far = out) {
    parts.data += parts.row_stride;
    add(out, so_far, parts, parts, 1, columns);
  }
}

}  // namespace plait::cpu_backend
