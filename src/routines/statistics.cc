#include "plait/routines/statistics.h"

#include <algorithm>

#include "core/axes.h"
#include "ops/indexing.h"
#include "ops/promotion.h"
#include "plait/ops/gradients.h"
#include "plait/ops/matmul.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"
#include "plait/ops/searching.h"
#include "transforms/composite.h"

namespace plait {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// `x` in a dtype that is wide enough for its statistics.
Array as_wide(const Array& x) {
  return astype(x, is_kind(x.dtype(), Kind::inexact) ? widened(x.dtype()) : float64, false);
}

Array squared_size(const Array& x) {
  return is_kind(x.dtype(), Kind::complex) ? square(real(x)) + square(imag(x)) : square(x);
}

Array without_nan(const Array& x, Scalar fill) {
  return is_kind(x.dtype(), Kind::inexact) ? where(isnan(x), fill, x) : x;
}

Array count_numbers(const Array& x, const Axes& axis, bool keep_dims) {
  return sum(x == x, axis, keep_dims, real_type(x.dtype()));
}

/// With `IgnoresNan` or not, and as a variance or its root.
template <bool IgnoresNan, bool IsRoot>
Array deviation(const char* name, const Array& x, const Axes& axis, bool keep_dims,
                double correction) {
  axis_mask(name, axis, x.ndim());
  return composite(
      name,
      [](const Array& given, const Axes& axis, bool keep_dims, double correction) {
        const Array x = as_wide(given);
        Array total;
        Array count;
        if constexpr (IgnoresNan) {
          total = sum(squared_size(where(isnan(x), 0, x - nanmean(x, axis, keepdims))), axis,
                      keep_dims);
          count = count_numbers(x, axis, keep_dims);
        } else {
          total = sum(squared_size(x - mean(x, axis, keepdims)), axis, keep_dims);
          count = full({}, count_over(x.shape(), axis_mask("var", axis, x.ndim())), total.dtype(),
                       x.device());
        }
        const Array variance = total / where(count > correction, count - correction, not_a_number);
        // The root has an infinite slope at zero, which must not reach the gradient.
        return astype(
            IsRoot ? where(variance == 0, 0, sqrt(where(variance == 0, 1, variance))) : variance,
            real_type(inexact_type(given.dtype())), false);
      },
      x, axis, keep_dims, correction);
}

/// `x` with the reduced axes merged into a last one and sorted, and the shape of a result.
std::pair<Array, Shape> sorted_lines(const Array& x, const Axes& axis, bool keep_dims) {
  const AxisMask mask = axis_mask("quantile", axis, x.ndim());
  Dims order = all_axes(x.ndim());
  std::stable_partition(order.begin(), order.end(),
                        [&](std::int64_t i) { return !has_axis(mask, i); });
  Shape shape;
  for (int i = 0; i < x.ndim(); ++i) {
    if (keep_dims || !has_axis(mask, i)) shape.push_back(has_axis(mask, i) ? 1 : x.shape()[i]);
  }
  const std::int64_t length = count_over(x.shape(), mask);
  if (length == 0)
    return {full({checked_size(shape), 1}, not_a_number, inexact_type(x.dtype()), x.device()),
            shape};
  return {sort(reshape(permute_dims(x, order), {checked_size(shape), length})), shape};
}

template <bool IgnoresNan>
Array quantile_of(const char* name, const Array& x, const Operand& fractions, const Axes& axis,
                  bool keep_dims) {
  const Array q =
      fractions.array() ? *fractions.array() : full({}, fractions.number(), float64, x.device());
  const bool is_valid =
      !fractions.array()
          ? fractions.number().as<double>() >= 0 && fractions.number().as<double>() <= 1
          : is_tracing() || all(logical_and(q >= 0, q <= 1)).item<bool>();
  if (!is_valid) fail<ValueError>("{}: q must be from 0 to 1", name);
  return composite(
      name,
      [](const Array& x, const Array& q, const Axes& axis, bool keep_dims) {
        const auto [lines, rest] = sorted_lines(x, axis, keep_dims);
        const Array last = IgnoresNan ? maximum(sum(lines == lines, 1, keepdims) - 1, 0)
                                      : full({1, 1}, lines.shape(1) - 1);
        const Array place = astype(reshape(q, {1, q.size()}), float64, false) * last;
        const Array below = as_wide(take_along_axis(lines, astype(floor(place), int64), 1));
        const Array above = as_wide(take_along_axis(lines, astype(ceil(place), int64), 1));
        const Array share = astype(place - floor(place), below.dtype(), false);
        Array values = where(below == above, below, below * (1 - share) + above * share);
        if (!IgnoresNan)
          values =
              where(isnan(slice_axis(lines, 1, {-1})), not_a_number, values);  // NaN sorts last.
        Shape shape = q.shape();
        shape.append(rest.begin(), rest.end());
        return reshape(matrix_transpose(astype(values, inexact_type(x.dtype()), false)), shape);
      },
      x, q, axis, keep_dims);
}

template <bool IsMax>
Array extreme_number(const char* name, const Array& x, const Axes& axis, bool keep_dims) {
  if (!is_kind(x.dtype(), Kind::floating))
    return IsMax ? max(x, axis, keep_dims) : min(x, axis, keep_dims);
  return composite(
      name,
      [](const Array& given, const Axes& axis, bool keep_dims) {
        const Array x = as_wide(given);
        const Array extreme = IsMax ? max(without_nan(x, -INFINITY), axis, keep_dims)
                                    : min(without_nan(x, INFINITY), axis, keep_dims);
        return astype(
            where(max(astype(x == x, x.dtype()), axis, keep_dims) > 0, extreme, not_a_number),
            given.dtype(), false);
      },
      x, axis, keep_dims);
}

template <bool IsMax>
Array place_of_extreme_number(const char* name, const Array& x, std::optional<int> axis,
                              bool keep_dims) {
  return composite(
      name,
      [](const Array& x, std::optional<int> axis, bool keep_dims) {
        const Axes axes = axis ? Axes(*axis) : Axes();
        return argmax(
            x == stop_gradient(IsMax ? nanmax(x, axes, keepdims) : nanmin(x, axes, keepdims)), axis,
            keep_dims);
      },
      x, axis, keep_dims);
}

}  // namespace

Array var(const Array& x, const Axes& axis, bool keep_dims, double correction) {
  return deviation<false, false>("var", x, axis, keep_dims, correction);
}
Array stddev(const Array& x, const Axes& axis, bool keep_dims, double correction) {
  return deviation<false, true>("std", x, axis, keep_dims, correction);
}
Array nanvar(const Array& x, const Axes& axis, bool keep_dims, double correction) {
  return deviation<true, false>("nanvar", x, axis, keep_dims, correction);
}
Array nanstd(const Array& x, const Axes& axis, bool keep_dims, double correction) {
  return deviation<true, true>("nanstd", x, axis, keep_dims, correction);
}

Array quantile(const Array& x, const Operand& q, const Axes& axis, bool keep_dims) {
  return quantile_of<false>("quantile", x, q, axis, keep_dims);
}
Array median(const Array& x, const Axes& axis, bool keep_dims) {
  return quantile_of<false>("median", x, 0.5, axis, keep_dims);
}
Array nanquantile(const Array& x, const Operand& q, const Axes& axis, bool keep_dims) {
  return quantile_of<true>("nanquantile", x, q, axis, keep_dims);
}
Array nanmedian(const Array& x, const Axes& axis, bool keep_dims) {
  return quantile_of<true>("nanmedian", x, 0.5, axis, keep_dims);
}

Array nansum(const Array& x, const Axes& axis, bool keep_dims) {
  return composite(
      "nansum",
      [](const Array& x, const Axes& axis, bool keep_dims) {
        return sum(without_nan(x, 0), axis, keep_dims);
      },
      x, axis, keep_dims);
}

Array nanprod(const Array& x, const Axes& axis, bool keep_dims) {
  return composite(
      "nanprod",
      [](const Array& x, const Axes& axis, bool keep_dims) {
        return prod(without_nan(x, 1), axis, keep_dims);
      },
      x, axis, keep_dims);
}

Array nanmean(const Array& x, const Axes& axis, bool keep_dims) {
  return composite(
      "nanmean",
      [](const Array& given, const Axes& axis, bool keep_dims) {
        const Array x = as_wide(given);
        return astype(nansum(x, axis, keep_dims) / count_numbers(x, axis, keep_dims),
                      inexact_type(given.dtype()), false);
      },
      x, axis, keep_dims);
}

Array nanmax(const Array& x, const Axes& axis, bool keep_dims) {
  return extreme_number<true>("nanmax", x, axis, keep_dims);
}
Array nanmin(const Array& x, const Axes& axis, bool keep_dims) {
  return extreme_number<false>("nanmin", x, axis, keep_dims);
}
Array nanargmax(const Array& x, std::optional<int> axis, bool keep_dims) {
  return place_of_extreme_number<true>("nanargmax", x, axis, keep_dims);
}
Array nanargmin(const Array& x, std::optional<int> axis, bool keep_dims) {
  return place_of_extreme_number<false>("nanargmin", x, axis, keep_dims);
}
Array nancumsum(const Array& x, std::optional<int> axis) {
  return cumulative_sum(without_nan(x, 0), axis);
}
Array nancumprod(const Array& x, std::optional<int> axis) {
  return cumulative_prod(without_nan(x, 1), axis);
}

Array cov(const Array& x, bool rowvar, double correction) {
  if (x.ndim() > 2) fail<ShapeError>("cov: needs a vector or a matrix, got shape {}", x.shape());
  return composite(
      "cov",
      [](const Array& given, bool rowvar, double correction) {
        const Array x = as_wide(given.ndim() < 2 ? reshape(given, {1, given.size()})
                                : rowvar         ? given
                                                 : matrix_transpose(given));
        const Array centred = x - mean(x, 1, keepdims);
        const Array products = matmul(
            centred, matrix_transpose(is_kind(x.dtype(), Kind::complex) ? conj(centred) : centred));
        return squeeze(
            astype(products / std::max(static_cast<double>(x.shape(1)) - correction, 0.0),
                   inexact_type(given.dtype()), false));
      },
      x, rowvar, correction);
}

Array isclose(const Operand& a, const Operand& b, double rtol, double atol, bool equal_nan) {
  return composite(
      "isclose",
      [](const Array& first, const Array& second, double rtol, double atol, bool equal_nan) {
        const Array a = as_wide(first);
        const Array b = as_wide(second);
        const Array is_close =
            logical_or(logical_and(abs(a - b) <= atol + rtol * abs(b), isfinite(b)), a == b);
        return equal_nan ? logical_or(is_close, logical_and(isnan(a), isnan(b))) : is_close;
      },
      as_array_beside(a, b), as_array_beside(b, a), rtol, atol, equal_nan);
}

bool allclose(const Operand& a, const Operand& b, double rtol, double atol, bool equal_nan) {
  return all(isclose(a, b, rtol, atol, equal_nan)).item<bool>();
}

}  // namespace plait
