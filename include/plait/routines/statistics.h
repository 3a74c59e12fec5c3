#pragma once

#include <optional>
#include <utility>

#include "plait/core/array.h"
#include "plait/core/axes.h"

namespace plait {

/// The squared deviations from the mean, summed and divided by their count less `correction`.
PLAIT_API Array var(const Array& x, const Axes& axis = {}, bool keep_dims = false,
                    double correction = 0);
/// Its square root. Python calls this `std`, which is a namespace in C++.
PLAIT_API Array stddev(const Array& x, const Axes& axis = {}, bool keep_dims = false,
                       double correction = 0);

/// Interpolates linearly between the two nearest elements. The axes of `q`, which is from 0 to 1,
/// come first.
PLAIT_API Array quantile(const Array& x, const Operand& q, const Axes& axis = {},
                         bool keep_dims = false);
PLAIT_API Array median(const Array& x, const Axes& axis = {}, bool keep_dims = false);

/// These leave NaN out. Where nothing else is left, a sum is 0, a product 1, an index 0, and the
/// rest NaN.
PLAIT_API Array nansum(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array nanprod(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array nanmean(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array nanmax(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array nanmin(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array nanmedian(const Array& x, const Axes& axis = {}, bool keep_dims = false);
PLAIT_API Array nanquantile(const Array& x, const Operand& q, const Axes& axis = {},
                            bool keep_dims = false);
PLAIT_API Array nanvar(const Array& x, const Axes& axis = {}, bool keep_dims = false,
                       double correction = 0);
PLAIT_API Array nanstd(const Array& x, const Axes& axis = {}, bool keep_dims = false,
                       double correction = 0);
PLAIT_API Array nanargmax(const Array& x, std::optional<int> axis = {}, bool keep_dims = false);
PLAIT_API Array nanargmin(const Array& x, std::optional<int> axis = {}, bool keep_dims = false);
PLAIT_API Array nancumsum(const Array& x, std::optional<int> axis = {});
PLAIT_API Array nancumprod(const Array& x, std::optional<int> axis = {});

/// The covariance of the rows of `x`, or of its columns unless `rowvar`.
PLAIT_API Array cov(const Array& x, bool rowvar = true, double correction = 1);

/// `|a - b| <= atol + rtol * |b|`. Equal infinities are close.
PLAIT_API Array isclose(const Operand& a, const Operand& b, double rtol = 1e-5, double atol = 1e-8,
                        bool equal_nan = false);
PLAIT_API bool allclose(const Operand& a, const Operand& b, double rtol = 1e-5, double atol = 1e-8,
                        bool equal_nan = false);

}  // namespace plait
