#pragma once

#include <optional>

#include "plait/core/array.h"
#include "plait/core/axes.h"

namespace plait {

/// Keeps each reduced axis, with size 1: `sum(x, -1, keepdims)`.
inline constexpr bool keepdims = true;

/// Pairwise, in `dtype` if one is given. Otherwise bools and signed integers give int64, and
/// unsigned ones uint64. Narrow floats add up as float32.
PLAIT_API Array sum(const Array& x, const Axes& axis = {}, bool keep_dims = false,
                    std::optional<DType> dtype = {});
PLAIT_API Array prod(const Array& x, const Axes& axis = {}, bool keep_dims = false,
                     std::optional<DType> dtype = {});
PLAIT_API Array mean(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array count_nonzero(const Array& x, const Axes& axis = {}, bool keep_dims = false);

/// NaN if any element is.
PLAIT_API Array max(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array min(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array any(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array all(const Array& x, const Axes& axis = {}, bool keep_dims = false);

/// The index of the first extreme, or of the first NaN. With no axis, `x` is taken as flat.
PLAIT_API Array argmax(const Array& x, std::optional<int> axis = {}, bool keep_dims = false);
PLAIT_API Array argmin(const Array& x, std::optional<int> axis = {}, bool keep_dims = false);

/// Running sums and products, with dtypes as for `sum`. With no axis, `x` is taken as flat.
/// `include_initial` puts 0 or 1 first.
PLAIT_API Array cumulative_sum(const Array& x, std::optional<int> axis = {},
                               std::optional<DType> dtype = {}, bool include_initial = false);
PLAIT_API Array cumulative_prod(const Array& x, std::optional<int> axis = {},
                                std::optional<DType> dtype = {}, bool include_initial = false);

}  // namespace plait
