#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/core/array.h"
#include "plait/core/axes.h"

namespace plait {

PLAIT_API Shape broadcast_shapes(const std::vector<Shape>& shapes);

/// These give views.
PLAIT_API std::vector<Array> broadcast_arrays(const std::vector<Array>& arrays);
PLAIT_API Array flip(const Array& x, const Axes& axis = {});
PLAIT_API Array moveaxis(const Array& x, const Dims& source, const Dims& destination);
inline Array moveaxis(const Array& x, int source, int destination) {
  return moveaxis(x, Dims{source}, Dims{destination});
}
/// The diagonals of the last two axes, `offset` places above the main one.
PLAIT_API Array diagonal(const Array& x, std::int64_t offset = 0);
PLAIT_API std::vector<Array> unstack(const Array& x, int axis = 0);
/// Into equal parts, or at the given indices.
PLAIT_API std::vector<Array> split(const Array& x, std::int64_t sections, int axis = 0);
PLAIT_API std::vector<Array> split_at(const Array& x, const Dims& indices, int axis = 0);
/// Each sub-array that spans `axes`, in row-major order of the other axes: with {0}, a matrix's
/// columns.
PLAIT_API std::vector<Array> subarrays(const Array& x, const Dims& axes);

/// Shifts elements round each axis. One shift serves all. With no axis, `x` is shifted as if flat.
PLAIT_API Array roll(const Array& x, const Dims& shift, const Axes& axis = {});

/// Adds a (before, after) pair of widths to each axis. One pair serves all. `mode` is "constant",
/// "edge", "reflect", "symmetric" or "wrap", as in NumPy.
PLAIT_API Array pad(const Array& x,
                    const std::vector<std::pair<std::int64_t, std::int64_t>>& pad_width,
                    std::string_view mode = "constant", const Operand& constant_values = 0);

/// The `n`th differences along an axis, after `prepend` and `append` are joined on.
PLAIT_API Array diff(const Array& x, int axis = -1, int n = 1, const Array& prepend = {},
                     const Array& append = {});

/// Coordinate arrays for a grid. With "xy" indexing the first two axes are swapped, and with "ij"
/// not.
PLAIT_API std::vector<Array> meshgrid(const std::vector<Array>& arrays,
                                      std::string_view indexing = "xy");

}  // namespace plait
