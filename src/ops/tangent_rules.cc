// The forward-mode rule of each primitive.

#include <algorithm>
#include <bit>

#include "core/element.h"
#include "ir/type_rules.h"
#include "ops/apply.h"
#include "ops/partials.h"
#include "ops/shaping.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"

namespace plait {
namespace {

using namespace primitive;
using Tangents = std::span<const Array>;

Array plus(const Array& a, const Array& b) { return a.is_null() ? b : b.is_null() ? a : a + b; }

Array or_zeros(const Array& tangent, const ArrayType& type) {
  return tangent.is_null() ? zeros(type.shape(), type.dtype, type.device) : tangent;
}

Array rule(const NeverDerived auto&, const Point&, Tangents) { return {}; }

Array rule(const Pointwise& op, const Point& at, Tangents tangents) {
  Array total;
  Shape shape;
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    shape = broadcast_shapes(Pointwise::name, shape, at.input_types[i].shape());
    if (!tangents[i].is_null())
      total = plus(total, through_function(op.function, i, at, Direction::forward, tangents[i]));
  }
  return total.is_null() ? total : broadcast_if_needed(total, shape);
}

// A linear op is its own derivative.

template <class P>
requires(std::is_base_of_v<View, P> || is_one_of<P, Copy, Transfer>) Array
    rule(const P& op, const Point&, Tangents tangents) {
  return apply_again(op, {tangents.data()});
}

template <class P>
requires is_one_of<P, Update, Concat> Array rule(const P& op, const Point& at, Tangents tangents) {
  Arrays parts;
  for (const Array& tangent : tangents)
    parts.push_back(or_zeros(tangent, at.input_types[parts.size()]));
  return apply(op, inputs_of(parts));
}

Array rule(const Gather& op, const Point& at, Tangents tangents) {
  return apply(op, tangents[0], at.values[1]);
}

Array rule(const Scatter& op, const Point& at, Tangents tangents) {
  return apply(op, or_zeros(tangents[0], at.input_types[0]),
               or_zeros(tangents[1], at.input_types[1]), at.values[2]);
}

Array rule(const Pool& op, const Point& at, Tangents tangents) {
  if (tangents[0].is_null()) return {};
  return tangents.size() == 1 ? apply(op, tangents[0]) : apply(op, tangents[0], at.values[1]);
}

Array rule(const External& op, const Point&, Tangents tangents) { return apply(op, tangents[0]); }

template <class P>
requires is_one_of<P, Matmul, Convolution> Array rule(const P& op, const Point& at,
                                                      Tangents tangents) {
  return plus(tangents[0].is_null() ? Array() : apply(op, tangents[0], at.values[1]),
              tangents[1].is_null() ? Array() : apply(op, at.values[0], tangents[1]));
}

Array rule(const Sort& op, const Point& at, Tangents tangents) {
  const Array order = apply(Sort{op.axis, op.count, op.is_descending, true}, at.values[0]);
  return astype(apply(Gather{op.axis}, tangents[0], order), compute_type(tangents[0].dtype()),
                false);
}

Array rule(const Scan& op, const Point& at, Tangents tangents) {
  if (op.combine == function_of<scalar::Add>) return apply(op, tangents[0]);
  const Array x = astype(at.values[0], op.dtype, false);
  return linear_recurrence(astype(tangents[0], op.dtype, false) * products_before(x, op.axis), x,
                           op.axis);
}

Array rule(const Reduce& op, const Point& at, Tangents tangents) {
  const Reduce total{function_of<scalar::Add>, op.axes, op.dtype};
  if (op.combine == total.combine) return apply(total, tangents[0]);
  if (op.combine == function_of<scalar::Multiply>)
    return apply(total, tangents[0] * products_of_others(at.values[0], std::countr_zero(op.axes)));
  const auto [is_extreme, ties] = extremes(op, at);
  return apply(total, where(is_extreme, tangents[0], 0)) / ties;
}

}  // namespace

Array push_forward(const Op& op, const Point& at, std::span<const Array> tangents) {
  return op.visit([&](const auto& primitive) { return rule(primitive, at, tangents); });
}

}  // namespace plait
