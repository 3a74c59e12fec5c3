#pragma once

#include <optional>

#include "plait/core/array.h"
#include "plait/ops/axes.h"

namespace plait {

/// Keeps each reduced axis, with size 1: `sum(x, -1, keepdims)`.
inline constexpr bool keepdims = true;

/// Pairwise. Bools and integers add up as int64.
PLAIT_API Array sum(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array mean(const Array& x, const Axes& axis = {}, bool keep_dims = false);
/// The squared deviations from the mean, summed and divided by their count less `correction`.
PLAIT_API Array var(const Array& x, const Axes& axis = {}, bool keep_dims = false,
                    double correction = 0);

/// NaN if any element is.
PLAIT_API Array max(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array min(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array any(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array all(const Array& x, const Axes& axis = {}, bool keep_dims = false);

/// The index of the first extreme, or of the first NaN. With no axis, `x` is taken as flat.
PLAIT_API Array argmax(const Array& x, std::optional<int> axis = {}, bool keep_dims = false);
PLAIT_API Array argmin(const Array& x, std::optional<int> axis = {}, bool keep_dims = false);

}  // namespace plait
