#include "ops/derivative_rules.h"

#include <bit>

#include "ir/type_rules.h"
#include "ops/apply.h"
#include "ops/formula.h"
#include "ops/indexing.h"
#include "ops/promotion.h"
#include "plait/ops/creation.h"
#include "plait/ops/matmul.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"

namespace plait {
namespace {

using namespace primitive;

const ArrayType& input_type(const Pullback& c) { return c.input_types[c.input]; }

[[noreturn]] void fail_no_rule(std::string_view op) {
  fail<UnsupportedError>(
      "backward: there is no gradient through {}. Use stop_gradient if none is needed", op);
}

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

// Ops with no floating input, or no floating result, are never recorded.
template <class P>
requires(std::is_same_v<P, Input> || std::is_same_v<P, Constant> || std::is_same_v<P, Full> ||
         std::is_same_v<P, Iota> || std::is_same_v<P, ArgReduce> || std::is_same_v<P, Random>) Array
    rule(const P&, const Pullback&) {
  return {};
}

Array rule(const Pointwise& op, const Pullback& c) {
  const Formula& partial = partial_derivative(op.function, c.input);
  const Shape& shape = input_type(c).shape();
  if (partial.term == Formula::Term::unsupported) fail_no_rule(info(op.function).name);
  if (partial.term == Formula::Term::number) {
    const Array total = sum_to(c.gradient, shape);
    return partial.number == 1   ? total
           : partial.number == 0 ? zeros_like(total)
                                 : total * partial.number;
  }
  const Array factor = partial.evaluate(c.values, c.gradient);
  return sum_to(factor.dtype() == bool_ ? where(factor, c.gradient, 0) : c.gradient * factor,
                shape);
}

Array rule(const Copy&, const Pullback& c) {
  return astype(c.gradient, input_type(c).dtype, false);
}

Array rule(const Reshape&, const Pullback& c) { return reshape(c.gradient, input_type(c).shape()); }

Array rule(const Permute& op, const Pullback& c) {
  return permute_dims(c.gradient, inverse_order(op.axes));
}

Array rule(const Broadcast&, const Pullback& c) {
  return sum_to(c.gradient, input_type(c).shape());
}

template <class P>
requires(std::is_same_v<P, primitive::Slice> || std::is_same_v<P, Diagonal>) Array
    rule(const P& op, const Pullback& c) {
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
  const Array numbers = reshape(arange(indices.size()), indices.shape());
  return where(apply(Gather{op.axis}, apply(op, zeros_like(c.gradient, int64), numbers, indices),
                     indices) == numbers,
               picked, 0);
}

Array rule(const Sort& op, const Pullback& c) {
  const Array order = apply(Sort{op.axis, op.count, op.is_descending, true}, c.values[0]);
  return added_into_zeros(c.gradient, order, op.axis, input_type(c));
}

Array reversed(const Array& x, int axis) { return slice_axis(x, axis, {.step = -1}); }

/// For each element, the product of those before it. Dividing would fail at a zero.
Array products_before(const Array& x, int axis) {
  return slice_axis(cumulative_prod(x, axis, {}, true), axis, {0, -1});
}

Array rule(const Scan& op, const Pullback& c) {
  const DType dtype = input_type(c).dtype;
  if (op.combine == function_of<scalar::Add>)
    return astype(reversed(apply(op, reversed(c.gradient, op.axis)), op.axis), dtype, false);
  // h[i] = g[i] + x[i + 1] h[i + 1], solved by doubling the reach of each term.
  const Array x = astype(c.values[0], op.dtype, false);
  const auto ahead = [&](const Array& y, std::int64_t steps) {
    return concat({slice_axis(y, op.axis, {steps}), zeros_like(slice_axis(y, op.axis, {0, steps}))},
                  op.axis);
  };
  Array h = c.gradient;
  Array factor = ahead(x, 1);
  for (std::int64_t reach = 1; reach < x.shape(op.axis); reach *= 2) {
    h = h + factor * ahead(h, reach);
    factor = factor * ahead(factor, reach);
  }
  return astype(products_before(x, op.axis) * h, dtype, false);
}

Array rule(const Reduce& op, const Pullback& c) {
  const Array gradient = astype(c.gradient, input_type(c).dtype, false);
  if (op.combine == function_of<scalar::Add>) return broadcast_to(gradient, input_type(c).shape());
  const Array& x = c.values[0];
  if (op.combine == function_of<scalar::Multiply>) {
    const int axis = std::countr_zero(op.axes);
    return gradient * products_before(x, axis) *
           reversed(products_before(reversed(x, axis), axis), axis);
  }
  const Array is_extreme = x == c.values[result_value];
  const Array ties = apply(Reduce{function_of<scalar::Add>, op.axes, op.dtype}, is_extreme);
  return where(is_extreme, astype(c.gradient / ties, x.dtype(), false), 0);
}

Array rule(const External& op, const Pullback&) { fail_no_rule(op.routine->name); }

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
                              op.window, op.groups};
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

unsigned needed_values(const Op& op, std::size_t input) {
  if (const auto* pointwise = op.get_if<Pointwise>())
    return partial_derivative(pointwise->function, input).variables();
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

Array pull_back(const Op& op, const Pullback& context) {
  if (is_kind(context.gradient.dtype(), Kind::complex) ||
      is_kind(input_type(context).dtype, Kind::complex))
    fail_no_rule("complex numbers");
  return op.visit([&](const auto& primitive) { return rule(primitive, context); });
}

}  // namespace plait
