#pragma once

#include <optional>
#include <vector>

#include "plait/core/array.h"
#include "plait/core/axes.h"

namespace plait {

/// A view if the strides allow one, and otherwise a copy, unless `must_copy` insists on either. One
/// size may be -1, to be inferred.
PLAIT_API Array reshape(const Array& x, const Shape& shape, std::optional<bool> must_copy = {});

/// These give views.
PLAIT_API Array permute_dims(const Array& x, const Dims& axes);
PLAIT_API Array matrix_transpose(const Array& x);
PLAIT_API Array broadcast_to(const Array& x, const Shape& shape);
/// The new axes are counted in the result.
PLAIT_API Array expand_dims(const Array& x, const Axes& axis = 0);
/// With no axis, drops every one of size 1.
PLAIT_API Array squeeze(const Array& x, const Axes& axis = {});

PLAIT_API Array copy(const Array& x, Order order = Order::row_major);
/// A copy in another dtype, or `x` itself if it has that dtype and `copy` is false. A float becomes
/// an integer by truncation.
PLAIT_API Array astype(const Array& x, DType dtype, bool copy = true);

/// Joins arrays along an axis that they have, or along a new one.
PLAIT_API Array concat(const std::vector<Array>& arrays, int axis = 0);
PLAIT_API Array stack(const std::vector<Array>& arrays, int axis = 0);

/// Replaces one axis with the axes of `indices`, which may count from the end. With no axis, `x` is
/// taken as flat. An index out of range throws.
PLAIT_API Array take(const Array& x, const Array& indices, std::optional<int> axis = {});
/// `result[i, j, k] = x[i, indices[i, j, k], k]`, for axis 1. The other axes broadcast.
PLAIT_API Array take_along_axis(const Array& x, const Array& indices, int axis = -1);

/// A copy of `x` with `values` added to the elements that `take(x, indices, axis)` picks. Values at
/// a repeated index all count.
PLAIT_API Array scatter_add(const Array& x, const Array& indices, const Operand& values,
                            int axis = 0);

}  // namespace plait
