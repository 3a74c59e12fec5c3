// The reverse-mode rule of each primitive.

#include <algorithm>
#include <bit>

#include "ir/type_rules.h"
#include "ops/apply.h"
#include "ops/formula.h"
#include "ops/indexing.h"
#include "ops/partials.h"
#include "ops/promotion.h"
#include "plait/ops/creation.h"
#include "plait/ops/matmul.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"

namespace plait {
namespace {

using namespace primitive;

/// A point, the input whose gradient is wanted, and the gradient of the result.
struct Pullback : Point {
  std::size_t input;
  const Array& gradient;
};

const ArrayType& input_type(const Pullback& c) { return c.input_types[c.input]; }

/// The transpose of broadcasting to the shape of `x`.
Array sum_to(const Array& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const std::int64_t added = x.ndim() - std::ssize(shape);
  Dims axes;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (axis < added || shape[axis - added] == 1) axes.push_back(axis);
  }
  return reshape(sum(x, axes, keepdims), shape);
}

/// Zeros of the input's shape, with `values` at the elements that `region` picks from their
/// row-major order.
Array placed_in_zeros(const Array& values, const Layout& region, const ArrayType& input) {
  return reshape(
      apply(Update{region}, zeros({input.layout.size()}, input.dtype, input.device), values),
      input.shape());
}

Array rule(const NeverDerived auto&, const Pullback&) { return {}; }

Array rule(const Pointwise& op, const Pullback& c) {
  const Array terms = through_function(op.function, c.input, c, Direction::reverse, c.gradient);
  return terms.is_null() ? terms : sum_to(terms, input_type(c).shape());
}

Array rule(const Copy&, const Pullback& c) {
  return astype(c.gradient, input_type(c).dtype, false);
}

Array rule(const Transfer&, const Pullback& c) {
  return c.gradient.to_device(input_type(c).device);
}

Array rule(const Reshape&, const Pullback& c) { return reshape(c.gradient, input_type(c).shape()); }

Array rule(const Permute& op, const Pullback& c) {
  return permute_dims(c.gradient, inverse_order(op.axes));
}

Array rule(const Broadcast&, const Pullback& c) {
  return sum_to(c.gradient, input_type(c).shape());
}

template <class P>
requires is_one_of<P, primitive::Slice, Diagonal> Array rule(const P& op, const Pullback& c) {
  const ArrayType dense{float32, cpu, Layout::row_major(input_type(c).shape())};
  const ArrayType* input = &dense;
  return placed_in_zeros(c.gradient, infer_type(op, {&input, 1}).layout, input_type(c));
}

Array rule(const Restride& op, const Pullback& c) {
  Layout region = op.region;
  for (int axis = 0; axis < region.rank(); ++axis) {
    if (region.strides[axis] == 0) region.shape[axis] = 1;
  }
  return placed_in_zeros(sum_to(c.gradient, region.shape), region, input_type(c));
}

Array rule(const Update& op, const Pullback& c) {
  if (c.input == 1) return apply(Restride{{}, op.region}, c.gradient);
  return apply(op, c.gradient, zeros(op.region.shape, c.gradient.dtype(), c.gradient.device()));
}

Array rule(const Concat& op, const Pullback& c) {
  std::int64_t start = 0;
  for (const ArrayType& before : c.input_types.first(c.input)) start += before.shape()[op.axis];
  return apply(primitive::Slice{{}, op.axis, start, 1, input_type(c).shape()[op.axis]}, c.gradient);
}

Array added_into_zeros(const Array& values, const Array& indices, int axis, const ArrayType& like) {
  const DType dtype = widened(like.dtype);
  return astype(apply(Scatter{axis, true}, zeros(like.shape(), dtype, like.device),
                      astype(values, dtype, false), indices),
                like.dtype, false);
}

Array rule(const Gather& op, const Pullback& c) {
  return added_into_zeros(c.gradient, c.values[1], op.axis, input_type(c));
}

Array rule(const Scatter& op, const Pullback& c) {
  const Array& indices = c.values[2];
  if (c.input == 0)
    return op.adds ? c.gradient
                   : apply(op, c.gradient, zeros_like(indices, c.gradient.dtype()), indices);
  Array picked = apply(Gather{op.axis}, c.gradient, indices);
  if (op.adds) return picked;
  // Of the values for one place, only the one that stayed had any effect.
  const Array numbers =
      reshape(arange(indices.size(), {}, 1, int64, indices.device()), indices.shape());
  return where(apply(Gather{op.axis}, apply(op, zeros_like(c.gradient, int64), numbers, indices),
                     indices) == numbers,
               picked, 0);
}

Array rule(const Sort& op, const Pullback& c) {
  const Array order = apply(Sort{op.axis, op.count, op.is_descending, true}, c.values[0]);
  return added_into_zeros(c.gradient, order, op.axis, input_type(c));
}

Array rule(const Scan& op, const Pullback& c) {
  const DType dtype = input_type(c).dtype;
  if (op.combine == function_of<scalar::Add>)
    return astype(reversed(apply(op, reversed(c.gradient, op.axis)), op.axis), dtype, false);
  // h[i] = g[i] + x[i + 1] h[i + 1], and the gradient is h times the products before.
  const Array x = conjugated(astype(c.values[0], op.dtype, false));
  const Array next =
      concat({slice_axis(x, op.axis, {1}), zeros_like(slice_axis(x, op.axis, {0, 1}))}, op.axis);
  const Array h =
      linear_recurrence(reversed(c.gradient, op.axis), reversed(next, op.axis), op.axis);
  return astype(products_before(x, op.axis) * reversed(h, op.axis), dtype, false);
}

Array rule(const Reduce& op, const Pullback& c) {
  const Array gradient = astype(c.gradient, input_type(c).dtype, false);
  if (op.combine == function_of<scalar::Add>) return broadcast_to(gradient, input_type(c).shape());
  const Array& x = c.values[0];
  if (op.combine == function_of<scalar::Multiply>)
    return gradient * conjugated(products_of_others(x, std::countr_zero(op.axes)));
  const auto [is_extreme, ties] = extremes(op, c);
  return where(is_extreme, astype(c.gradient / ties, x.dtype(), false), 0);
}

Array rule(const External& op, const Pullback& c) {
  return conjugated(apply(op, conjugated(c.gradient)));
}

Array rule(const Matmul&, const Pullback& c) {
  const Array other = matrix_transpose(c.values[1 - c.input]);
  const Array& left = c.input == 0 ? c.gradient : other;
  const Array& right = c.input == 0 ? other : c.gradient;
  // A gradient that lies in memory as its operand does can be fused with that operand's update.
  const Layout& layout = input_type(c).layout;
  const int rows = layout.rank() - 2;
  if (layout.strides[rows] != 1 || layout.strides[rows + 1] == 1 || layout.shape[rows] == 1)
    return matmul(left, right);
  return matrix_transpose(matmul(matrix_transpose(right), matrix_transpose(left)));
}

Array rule(const Convolution& op, const Pullback& c) {
  const auto result = static_cast<std::size_t>(op.result);
  const std::size_t wanted = c.input + (c.input >= result ? 1 : 0);
  const std::size_t other = 3 - result - wanted;
  const Convolution transpose{static_cast<Convolution::Role>(wanted), input_type(c).shape(),
                              op.window, op.groups, op.allows_tf32};
  const Array& operand = c.values[1 - c.input];
  return other < result ? apply(transpose, operand, c.gradient)
                        : apply(transpose, c.gradient, operand);
}

Array rule(const Pool& op, const Pullback& c) {
  if (c.input == 1) return {};
  const Pool transpose{!op.is_transposed, op.shape, op.window};
  return c.input_types.size() == 1 ? apply(transpose, c.gradient)
                                   : apply(transpose, c.gradient, c.values[1]);
}

}  // namespace

unsigned needed_values(const Op& op, std::size_t input, DType input_dtype) {
  if (const auto* pointwise = op.get_if<Pointwise>()) {
    if (pointwise->function == function_of<scalar::Sign> && is_kind(input_dtype, Kind::complex))
      return 1;
    return partial_derivative(pointwise->function, input).variables();
  }
  if (const auto* reduce = op.get_if<Reduce>()) {
    return reduce->combine == function_of<scalar::Add> ? 0 : 1 | 1U << result_value;
  }
  if (op.is<Matmul>() || op.is<Convolution>()) return 1U << (1 - input);
  if (const auto* scan = op.get_if<Scan>())
    return scan->combine == function_of<scalar::Add> ? 0 : 1;
  if (op.is<Sort>()) return 1;
  if (op.is<Scatter>()) return 1U << 2;
  return op.is<Gather>() || op.is<Pool>() ? 1U << 1 : 0;
}

Array pull_back(const Op& op, const Point& at, std::size_t input, const Array& gradient) {
  return op.visit([&](const auto& primitive) { return rule(primitive, {at, input, gradient}); });
}

}  // namespace plait
