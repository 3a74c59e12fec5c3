#include "plait/routines/binning.h"

#include <algorithm>
#include <cmath>

#include "core/storage.h"
#include "ops/apply.h"
#include "ops/indexing.h"
#include "ops/promotion.h"
#include "ops/shaping.h"
#include "ops/tracer.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"
#include "plait/ops/searching.h"
#include "plait/routines/manipulation.h"
#include "plait/routines/structure.h"
#include "transforms/composite.h"

namespace plait {
namespace {

/// The count, or the sum of the weights, of each of `size` indices.
Array tally(const Array& indices, const Array& weights, std::int64_t size) {
  if (weights.is_null()) return scatter_add(zeros({size}, int64, indices.device()), indices, 1);
  // A running sum in single precision would stall.
  const DType wide = is_kind(weights.dtype(), Kind::complex) ? complex128 : float64;
  return astype(scatter_add(zeros({size}, wide, indices.device()), indices, weights),
                inexact_type(weights.dtype()), false);
}

/// Of a vector of int64, and of 0 and -1.
std::pair<std::int64_t, std::int64_t> extremes_of(const Array& indices) {
  std::int64_t low = 0;
  std::int64_t high = -1;
  if (indices.device() != cpu && indices.size() > 0) {
    const Tracer::Pause pause;
    return {std::min(low, min(indices).item<std::int64_t>()),
            std::max(high, max(indices).item<std::int64_t>())};
  }
  const auto* first = static_cast<const std::int64_t*>(indices.data());
  const std::int64_t stride = indices.layout().strides[0];
  for (std::int64_t i = 0, count = indices.size(); i < count; ++i) {
    low = std::min(low, first[i * stride]);
    high = std::max(high, first[i * stride]);
  }
  return {low, high};
}

std::pair<double, double> range_of(const Array& x) {
  if (x.size() == 0) return {0, 1};
  return {min(readable_now(x)).item<double>(), max(x).item<double>()};
}

Array equal_bins(const Array& x, std::int64_t count,
                 std::optional<std::pair<double, double>> range) {
  auto [low, high] = range ? *range : range_of(x);
  if (count < 1 || !(low <= high) || !std::isfinite(low) || !std::isfinite(high)) {
    fail<ValueError>("histogram: cannot make {} bins from {} to {}", count, low, high);
  }
  const double margin = low == high ? 0.5 : 0;
  return linspace(low - margin, high + margin, count + 1,
                  is_kind(x.dtype(), Kind::floating) ? widened(x.dtype()) : float64, true,
                  x.device());
}

/// The indices that sort a vector. Complex numbers go by their real parts, and then their imaginary
/// ones.
Array order_of(const Array& x) {
  if (!is_kind(x.dtype(), Kind::complex)) return argsort(x);
  const Array first = argsort(imag(x));
  return take(first, argsort(take(real(x), first)));
}

/// Whether each element of a sorted vector differs from the one before.
Array starts_run(const Array& sorted) {
  Array starts = ones(sorted.shape(), bool_, sorted.device());
  slice_axis(starts, 0, {1}) = slice_axis(sorted, 0, {1}) != slice_axis(sorted, 0, {0, -1});
  return starts;
}

Array sorted_values(const Array& x) {
  return is_kind(x.dtype(), Kind::complex) ? take(x, order_of(x)) : sort(x);
}

Array run_lengths(const Array& starts, std::int64_t size) {
  return diff(starts, 0, 1, {}, full({1}, size, int64, starts.device()));
}

Array inverse_of(const Array& order, const Array& is_start, const Shape& shape) {
  return reshape(scattered(order, order, cumulative_sum(is_start) - 1, 0, false), shape);
}

}  // namespace

Array bincount(const Array& x, const Array& weights, std::int64_t minlength) {
  if (x.ndim() != 1 || (!weights.is_null() && weights.shape() != x.shape())) {
    fail<ShapeError>("bincount: needs a vector, and weights of its shape. Got {}", x.shape());
  }
  const Array indices = as_indices("bincount", readable_now(x));
  const auto [low, high] = extremes_of(indices);
  if (low < 0 || high >> 53 > 0 || minlength < 0)
    fail<ValueError>("bincount: cannot count from {} to {} in {} bins or more", low, high,
                     minlength);
  const std::int64_t size = std::max(high + 1, minlength);
  if (!weights.is_null() || x.device() != cpu) return tally(indices, weights, size);
  Array counts = allocate_array({int64, cpu, Layout::row_major({size})});
  auto* bins = reinterpret_cast<std::int64_t*>(counts.body().storage->write(cpu));
  std::fill_n(bins, size, 0);
  const auto* first = static_cast<const std::int64_t*>(indices.data());
  const std::int64_t stride = indices.layout().strides[0];
  for (std::int64_t i = 0, count = indices.size(); i < count; ++i) ++bins[first[i * stride]];
  return counts;
}

std::pair<Array, Array> histogram(const Array& x, const Operand& bins,
                                  std::optional<std::pair<double, double>> range,
                                  const Array& weights, bool density) {
  if (!weights.is_null() && weights.shape() != x.shape())
    fail<ShapeError>("histogram: weights of {} do not fit {}", weights.shape(), x.shape());
  const Array edges =
      bins.array() ? *bins.array() : equal_bins(x, bins.number().as<std::int64_t>(), range);
  if (edges.ndim() != 1 || edges.size() < 2)
    fail<ShapeError>("histogram: needs a vector of two edges or more, got {}", edges.shape());
  if (bins.array() && !is_tracing() && !all(edges[Slice{1}] >= edges[Slice{0, -1}]).item<bool>())
    fail<ValueError>("histogram: the edges must increase");
  return {composite(
              "histogram",
              [](const Array& x, const Array& edges, const Array& weights, bool density) {
                // One more bin at each end takes what is outside.
                const Array places = searchsorted(edges, x, "right");
                const Array counts = tally(where(x == edges[-1], edges.size() - 1, places), weights,
                                           edges.size() + 1)[Slice{1, -1}];
                return density ? counts / diff(astype(edges, inexact_type(edges.dtype()), false)) /
                                     sum(counts)
                               : counts;
              },
              x, edges, weights, density),
          edges};
}

Array interp(const Array& x, const Array& xp, const Array& fp, std::optional<Scalar> left,
             std::optional<Scalar> right) {
  if (xp.ndim() != 1 || xp.size() == 0 || fp.shape() != xp.shape()) {
    fail<ShapeError>("interp: needs two vectors of one length, not 0, got {} and {}", xp.shape(),
                     fp.shape());
  }
  const DType dtype = inexact_type(result_type({x, xp, fp}));
  const auto end = [&](const std::optional<Scalar>& value) {
    return value ? full({}, *value, dtype, x.device()) : Array();
  };
  return composite(
      "interp",
      [](const Array& given, const Array& xp, const Array& fp, const Array& left,
         const Array& right, DType dtype) {
        const DType position =
            is_kind(given.dtype(), Kind::floating) && is_kind(xp.dtype(), Kind::floating)
                ? widened(result_type({given, xp}))
                : float64;
        const Array x = astype(given, position, false);
        const Array knots = astype(xp, position, false);
        const Array values = astype(fp, widened(dtype), false);
        // Each interval is named by its left knot. That of the last knot has no width, and is only
        // met exactly.
        const Array inside = clip(x, knots[0], knots[-1]);
        const Array interval = searchsorted(knots[Slice{1}], inside, "right");
        const Array widths = astype(diff(knots, 0, 1, {}, knots[-1]), values.dtype(), false);
        const Array slopes = diff(values, 0, 1, {}, values[-1]) / where(widths == 0, 1, widths);
        const Array slope = take(slopes, interval);
        const Array run = astype(inside - take(knots, interval), values.dtype(), false);
        // On a knot, an infinite slope must not make NaN, but a finite one is still the gradient.
        Array y =
            take(values, interval) + where(logical_or(run != 0, isfinite(slope)), slope, 0) * run;
        if (!left.is_null()) y = where(x < knots[0], left, y);
        return astype(right.is_null() ? y : where(x > knots[-1], right, y), dtype, false);
      },
      x, xp, fp, end(left), end(right), dtype);
}

Unique unique_all(const Array& x) {
  const Array order = order_of(as_vector(x));
  const Array sorted = take(as_vector(x), order);
  const Array is_start = starts_run(sorted);
  const Array starts = flatnonzero(is_start);
  return {take(sorted, starts), take(order, starts), inverse_of(order, is_start, x.shape()),
          run_lengths(starts, x.size())};
}

Array unique_values(const Array& x) {
  const Array sorted = sorted_values(as_vector(x));
  return sorted[starts_run(sorted)];
}

std::pair<Array, Array> unique_counts(const Array& x) {
  const Array sorted = sorted_values(as_vector(x));
  const Array starts = flatnonzero(starts_run(sorted));
  return {take(sorted, starts), run_lengths(starts, x.size())};
}

std::pair<Array, Array> unique_inverse(const Array& x) {
  // A search could not tell one NaN from another.
  if (is_kind(x.dtype(), Kind::integer)) {
    Array values = unique_values(x);
    return {values, searchsorted(values, x)};
  }
  Unique unique = unique_all(x);
  return {std::move(unique.values), std::move(unique.inverse_indices)};
}

Array isin(const Operand& x, const Operand& values, bool invert) {
  if (!x.array() || !values.array()) {
    const Array equals = x == values;
    return (x.array() ? equals : any(equals)) != invert;
  }
  return composite(
      "isin",
      [](const Array& x, const Array& values, bool invert) {
        if (values.size() == 0) return full(x.shape(), invert, bool_, x.device());
        if (is_kind(result_type({x, values}), Kind::complex))
          return any(expand_dims(x, -1) == as_vector(values), -1) != invert;
        const Array sorted = sort(as_vector(values));
        const Array nearest = take(sorted, searchsorted(sorted[Slice{0, -1}], x));
        return invert ? nearest != x : nearest == x;
      },
      *x.array(), *values.array(), invert);
}

}  // namespace plait
