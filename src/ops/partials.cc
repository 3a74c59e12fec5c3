#include "ops/partials.h"

#include "ops/apply.h"
#include "ops/formula.h"
#include "ops/indexing.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"

namespace plait {
namespace {

/// The functions of a complex number that have no complex derivative. Nothing for the others.
std::optional<Array> through_parts(ScalarFunction function, const Point& at, Direction direction,
                                   const Array& seed) {
  const bool is_forward = direction == Direction::forward;
  const Array& z = at.values[0];
  if (function == function_of<scalar::Conj>) return conj(seed);
  if (function == function_of<scalar::Real>)
    return is_forward ? real(seed) : astype(seed, at.input_types[0].dtype);
  if (function == function_of<scalar::Imag>)
    return is_forward ? imag(seed) : seed * std::complex(0.0, 1.0);
  if (function == function_of<scalar::Abs>)
    return is_forward ? real(conj(sign(z)) * seed) : sign(z) * seed;
  if (function != function_of<scalar::Sign>) return std::nullopt;
  // Only the part of a step that goes round the origin turns z / |z|.
  const Array unit = sign(z);
  return where(z == 0, 0, seed - unit * real(conj(unit) * seed)) / abs(where(z == 0, 1, z));
}

}  // namespace

Array through_function(ScalarFunction function, std::size_t input, const Point& at,
                       Direction direction, const Array& seed) {
  if (is_kind(at.input_types[input].dtype, Kind::complex)) {
    if (std::optional<Array> result = through_parts(function, at, direction, seed)) return *result;
  }
  const Formula& partial = partial_derivative(function, input);
  if (partial.term == Formula::Term::number)
    return partial.number == 0 ? Array() : partial.number == 1 ? seed : seed * partial.number;
  const Array factor = partial.evaluate(at.values, seed);
  if (factor.dtype() == bool_) return where(factor, seed, 0);
  return seed * (direction == Direction::forward ? factor : conjugated(factor));
}

Array products_before(const Array& x, int axis) {
  return slice_axis(cumulative_prod(x, axis, {}, true), axis, {0, -1});
}

Array products_of_others(const Array& x, int axis) {
  return products_before(x, axis) * reversed(products_before(reversed(x, axis), axis), axis);
}

// Each round doubles the reach of the terms.
Array linear_recurrence(Array terms, Array factors, int axis) {
  for (std::int64_t reach = 1; reach < terms.shape(axis); reach *= 2) {
    const auto head = [&](const Array& x) { return slice_axis(x, axis, {0, reach}); };
    const auto carried = [&](const Array& x) {
      return slice_axis(factors, axis, {reach}) * slice_axis(x, axis, {0, -reach});
    };
    terms = concat({head(terms), slice_axis(terms, axis, {reach}) + carried(terms)}, axis);
    factors = concat({head(factors), carried(factors)}, axis);
  }
  return terms;
}

std::pair<Array, Array> extremes(const primitive::Reduce& op, const Point& at) {
  const Array is_extreme = at.values[0] == at.values[result_value];
  return {is_extreme,
          apply(primitive::Reduce{function_of<scalar::Add>, op.axes, op.dtype}, is_extreme)};
}

Array reversed(const Array& x, int axis) { return slice_axis(x, axis, {.step = -1}); }

Array conjugated(const Array& x) { return is_kind(x.dtype(), Kind::complex) ? conj(x) : x; }

}  // namespace plait
