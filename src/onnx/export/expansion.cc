#include "onnx/export/expansion.h"

#include <algorithm>
#include <numbers>

#include "ir/type_rules.h"
#include "onnx/operators/common.h"
#include "ops/apply.h"
#include "ops/tracer.h"
#include "transforms/closure.h"

namespace plait::onnx {
namespace {

using namespace primitive;
using std::numbers::pi;

/// 1 + x rounds, but the ratio of x to what is left of it undoes that.
Array exact_log1p(const Array& x) {
  const Array u = 1 + x;
  return where((u == 1) | (u == infinity), x, log(u) * (x / (u - 1)));
}

Array exact_expm1(const Array& x) {
  const Array u = exp(x);
  return where(u == 1, x, where(abs(x) > 1, u - 1, (u - 1) * (x / log(u))));
}

Array angle(const Array& y, const Array& x) {
  const Array ratio = where(isinf(y) & isinf(x), sign(y) * sign(x), y / x);
  const Array slope = atan(where((y == 0) & (x == 0), y, ratio));
  return where(signbit(x), slope + copysign(full_like(y, pi), y), slope);
}

/// The longer side is taken out first, so that no square overflows.
Array hypotenuse(const Array& a, const Array& b) {
  const Array longer = maximum(abs(a), abs(b));
  const Array ratio = minimum(abs(a), abs(b)) / where(longer == 0, 1, longer);
  return where(isinf(a) | isinf(b), infinity, longer * sqrt(1 + square(ratio)));
}

/// Null if the function stays.
Array expanded_for_integers(std::string_view name, const Array& a, const Array& b) {
  if (name == "floor" || name == "ceil" || name == "trunc" || name == "round") return a;
  if (name == "isnan" || name == "isinf" || name == "isfinite")
    return full_like(a, name == "isfinite", bool_);
  if (name == "signbit") return a < 0;
  if (name == "relu") return maximum(a, 0);
  if (a.dtype() != bool_) return {};
  if (name == "add" || name == "maximum") return a | b;
  if (name == "multiply" || name == "minimum") return a & b;
  if (name == "less") return b & !a;
  if (name == "greater") return a & !b;
  if (name == "less_equal") return b | !a;
  if (name == "greater_equal") return a | !b;
  return name == "abs" || name == "sign" ? a : Array();
}

Array expanded_pointwise(std::string_view name, const Arrays& x) {
  const Array& a = x[0];
  const Array& b = x[x.size() > 1];
  if (name == "positive" || name == "real" || name == "conj") return a;
  if (name == "imag") return zeros_like(a);
  if (name == "substitute") return broadcast_arrays({b, a})[0];
  if (name == "square") return a * a;
  if (name == "not_equal") return !(a == b);
  if (name == "clip") return minimum(maximum(a, b), x[2]);
  if (name == "where") return b.dtype() == bool_ ? (a & b) | (x[2] & !a) : Array();
  if (name.starts_with("logical") && a.dtype() != bool_) {
    const std::vector<Array> flags{a != 0, b != 0};
    return PointwiseFunction(name)(
        std::vector<Operand>(flags.begin(), flags.begin() + std::ssize(x)));
  }
  if (!is_kind(a.dtype(), Kind::floating)) return expanded_for_integers(name, a, b);

  if (name == "trunc") return where(a < 0, ceil(a), floor(a));
  if (name == "isfinite") return abs(a) < infinity;
  if (name == "signbit") return (a < 0) | (1 / a < 0);
  if (name == "copysign") return where(signbit(b), -abs(a), abs(a));
  if (name == "floor_divide")
    return where((b == 0) | isinf(a) | isinf(b), a / b, round((a - a % b) / b));
  if (name == "hypot") return cast_like(hypotenuse(wide(a), wide(b)), a);
  if (name == "log2" || name == "log10") return log(a) / std::log(name == "log2" ? 2.0 : 10.0);
  if (name == "log1p") return exact_log1p(a);
  if (name == "expm1") return exact_expm1(a);
  if (name == "logaddexp") return maximum(a, b) + log1p(exp(-abs(where(a == b, 0, a - b))));
  return name == "atan2" ? angle(a, b) : Array();
}

/// The place of each element of a region.
Array places_of(const Layout& region) {
  Array places = full({}, region.offset);
  for (int axis = 0; axis < region.rank(); ++axis)
    places = places + on_axis(arange(region.shape[axis]) *
                                  (region.shape[axis] > 1 ? region.strides[axis] : 0),
                              axis, region.rank());
  return places;
}

Array expansion(const Restride& op, const Arrays& x) {
  Layout distinct = op.region;
  for (int axis = 0; axis < distinct.rank(); ++axis)
    distinct.shape[axis] = distinct.strides[axis] == 0
                               ? std::min<std::int64_t>(1, distinct.shape[axis])
                               : distinct.shape[axis];
  if (!distinct.is_dense() || distinct.size() != x[0].size())
    return take(x[0], places_of(op.region));
  const Dims order = distinct.memory_order();
  Array whole = reshape(x[0], distinct.permuted(order).shape);
  if (order != all_axes(distinct.rank())) whole = permute_dims(whole, inverse_order(order));
  return op.region.is_broadcast() ? broadcast_to(whole, op.region.shape) : whole;
}

Array expansion(const Update& op, const Arrays& x) {
  return scattered(x[0], places_of(op.region), x[1], 0, false);
}

Array expansion(const Diagonal&, const Arrays& x) {
  const Array places = arange(x[0].shape(-1));
  Shape shape = x[0].shape();
  shape.pop_back();
  shape.back() *= shape.back();
  return take(reshape(x[0], shape), places * (places.size() + 1), -1);
}

Array expansion(const Pointwise& op, const Arrays& x) {
  return expanded_pointwise(info(op.function).name, x);
}

Array expansion(const Reduce& op, const Arrays& x) {
  if (op.axes == 0) return astype(x[0], op.dtype);
  if (op.dtype != bool_) return {};
  return apply(Reduce{op.combine, op.axes, int32}, astype(x[0], bool_)) > 0;
}

template <is_one_of<ArgReduce, Sort> P>
Array expansion(const P& op, const Arrays& x) {
  if (x[0].dtype() != bool_) return {};
  const std::array<const ArrayType*, 1> types{&x[0].type()};
  return astype(apply(op, astype(x[0], int32)), infer_type(op, types).dtype);
}

/// A weight's gradient is a convolution over the batch, with stride and dilation swapped.
Array expansion(const Convolution& op, const Arrays& x) {
  if (op.result != Convolution::Role::weight) return {};
  nn::ConvOptions options = options_of(op.window);
  std::swap(options.stride, options.dilation);
  const std::vector<Array> inputs = split(x[0], op.groups, 1);
  const std::vector<Array> outputs = split(x[1], op.groups, 1);
  std::vector<Array> groups;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    groups.push_back(moveaxis(
        nn::conv(moveaxis(inputs[i], 1, 0), moveaxis(outputs[i], 1, 0), {}, options), 1, 0));
  Array weight = concat(groups);
  for (int axis = 2; axis < weight.ndim(); ++axis) weight = part(weight, axis, 0, op.shape[axis]);
  return weight;
}

Array expansion(const Pool& op, const Arrays& x) {
  if (x.size() > 1 || !op.is_transposed) return {};
  Shape shape{op.shape[1], 1};
  for (const WindowAxis& axis : op.window) shape.push_back(axis.size);
  return apply(Convolution{Convolution::Role::input, op.shape, op.window, op.shape[1]},
               ones(shape, x[0].dtype()), x[0]);
}

Array expansion(const External& op, const Arrays& x) {
  if (std::string_view(op.routine->name) != "merge_indices") return {};
  Array places = zeros({}, int64);
  for (std::size_t i = 0; i < x.size(); ++i)
    places = places * op.arguments[i] + where(x[i] < 0, x[i] + op.arguments[i], x[i]);
  return places;
}

/// Whether a reshape needs a copy depends on the sizes. So that all traces look alike, each has
/// one, and there is no other.
Array applied_again(const Op& op, const Arrays& x) {
  if (const auto* cast = op.get_if<Copy>(); cast && cast->dtype == x[0].dtype()) return x[0];
  return op.is<Reshape>() ? apply(op, copy(x[0])) : apply(op, inputs_of(x));
}

Array expansion(const auto&, const Arrays&) { return {}; }

Arrays replay_expanding(const ir::Graph& graph, const Arrays& inputs, bool& has_expanded) {
  Arrays values(graph.nodes.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i].node] = inputs[i];
  const std::vector<bool> live = graph.live_nodes();
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (!live[id] || node.op.is<Input>() || node.op.is<Result>()) continue;
    Arrays operands;
    for (const NodeId input : node.inputs) operands.push_back(values[input]);
    if (const auto* call = node.op.get_if<primitive::Call>()) {
      const plait::Operator& target = *call->target;
      const bool is_plain = target.bodies().size() == 1 && !target.course();
      const Arrays results =
          target.passes_on
              ? Arrays(operands.end() - std::ssize(target.result_types), operands.end())
          : is_plain ? replay_expanding(target.bodies()[0], operands, has_expanded)
                     : apply_operator(call->target, operands);
      std::ranges::copy(results, values.begin() + id + 1);
      continue;
    }
    values[id] = node.op.visit([&](const auto& op) { return expansion(op, operands); });
    has_expanded |= !values[id].is_null();
    if (values[id].is_null()) values[id] = applied_again(node.op, operands);
  }
  Arrays outputs;
  for (const NodeId output : graph.outputs) outputs.push_back(values[output]);
  return outputs;
}

}  // namespace

nn::ConvOptions options_of(const Window& window) {
  nn::ConvOptions options{{}, Dims(2 * window.size()), {}};
  for (std::size_t i = 0; i < window.size(); ++i) {
    options.stride.push_back(window[i].stride);
    options.dilation.push_back(window[i].dilation);
    options.padding[i] = window[i].pad_before;
    options.padding[window.size() + i] = window[i].pad_after;
  }
  return options;
}

ir::Graph expanded(const ir::Graph& graph) {
  const Tracer::Pause pause;
  Arrays examples;
  for (const ir::Graph::Input& input : graph.inputs)
    examples.push_back(make_array(graph[input.node].type, {}));
  // An expansion may use ops that need one in turn.
  ir::Graph result = graph;
  for (bool has_expanded = true; std::exchange(has_expanded, false);)
    result = closed_graph(examples, [&](const Arrays& inputs) {
      return replay_expanding(result, inputs, has_expanded);
    });
  return result;
}

}  // namespace plait::onnx
