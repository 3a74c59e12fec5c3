// Elementwise operators and reductions.

#include "onnx/operator.h"
#include "onnx/tensor_reader.h"
#include "plait/core/type_info.h"
#include "plait/nn/functions.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"
#include "plait/routines/manipulation.h"

namespace plait::onnx {
namespace {

template <Array (*F)(const Array&)>
Results unary(const Call& call) {
  return F(call[0]);
}

/// Also folds the further inputs of a variadic operator.
template <Array (*F)(const Operand&, const Operand&)>
Results binary(const Call& call) {
  Array result = F(call[0], call[1]);
  for (std::size_t i = 2; call.has_input(i); ++i) result = F(result, call[i]);
  return result;
}

template <Array (*F)(const Operand&, const Operand&)>
Results variadic(const Call& call) {
  return call.has_input(1) ? binary<F>(call) : call[0];
}

/// Integer division truncates.
Results div(const Call& call) {
  if (is_kind(call[0].dtype(), Kind::floating)) return call[0] / call[1];
  const Array floored = floor_divide(call[0], call[1]);
  return where(logical_and(floored < 0, remainder(call[0], call[1]) != 0), floored + 1, floored);
}

Results power(const Call& call) {
  const Array& exponent = call[1];
  const bool is_constant = !exponent.is_traced() && exponent.is_read_only() &&
                           exponent.size() == 1 && exponent.ndim() <= call[0].ndim();
  return astype(is_constant ? pow(call[0], exponent.item()) : pow(call[0], exponent),
                call[0].dtype(), false);
}

Results clip(const Call& call) {
  Array result = call[0];
  if (const float* low = call.find<float>("min")) result = maximum(result, *low);
  if (call.has_input(1)) result = maximum(result, call[1]);
  if (const float* high = call.find<float>("max")) result = minimum(result, *high);
  return call.has_input(2) ? minimum(result, call[2]) : result;
}

Array hard_sigmoid(const Array& x, double alpha, double beta) {
  return minimum(maximum(x * alpha + beta, 0), 1);
}

Results cast(const Call& call) {
  const std::int64_t code = call.required<std::int64_t>("to");
  const std::optional<DType> dtype = dtype_from_onnx(code);
  if (!dtype) fail<UnsupportedError>("ONNX data type {} is not supported", code);
  return astype(call[0], *dtype, false);
}

template <Array (*F)(const Array&, const Axes&, bool)>
Results reduction(const Call& call) {
  const Dims axes = call.integers(1, "axes").value_or(Dims());
  if (axes.empty() && call.integer("noop_with_empty_axes", 0) != 0) return call[0];
  return astype(F(call[0], axes.empty() ? Axes() : Axes(axes), call.integer("keepdims", 1) != 0),
                call[0].dtype(), false);
}

Array plain_sum(const Array& x, const Axes& axes, bool keep_dims) {
  return sum(x, axes, keep_dims);
}

/// Integers go through float64, whose sums are exact for far longer than float32's.
Array exact_mean(const Array& x, const Axes& axes, bool keep_dims) {
  return mean(is_kind(x.dtype(), Kind::floating) ? x : astype(x, float64), axes, keep_dims);
}

/// ONNX gives the extreme of nothing a value: the far end of the dtype's range.
template <bool IsMax>
Array extreme(const Array& x, const Axes& axes, bool keep_dims) {
  if (x.size() > 0) return IsMax ? max(x, axes, keep_dims) : min(x, axes, keep_dims);
  Scalar end = IsMax ? -INFINITY : INFINITY;
  if (x.dtype() == bool_) end = !IsMax;
  if (is_kind(x.dtype(), Kind::integer))
    end = IsMax ? Scalar(iinfo(x.dtype()).min) : Scalar(iinfo(x.dtype()).max);
  return full_like(sum(x, axes, keep_dims), end, x.dtype());
}

template <Array (*F)(const Array&, std::optional<int>, bool)>
Results arg_reduction(const Call& call) {
  const int axis = call.axis(0, call[0].ndim());
  const bool keep_dims = call.integer("keepdims", 1) != 0;
  if (call.integer("select_last_index", 0) == 0) return F(call[0], axis, keep_dims);
  return call[0].shape(axis) - 1 - F(flip(call[0], axis), axis, keep_dims);
}

constexpr auto operators = std::to_array<Operator>({
    {"Abs", unary<abs>},
    {"Add", binary<add>},
    {"And", binary<logical_and>},
    {"ArgMax", arg_reduction<argmax>},
    {"ArgMin", arg_reduction<argmin>},
    {"Cast", cast},
    {"CastLike", [](const Call& c) -> Results { return astype(c[0], c[1].dtype(), false); }},
    {"Ceil", unary<ceil>},
    {"Clip", clip},
    {"Cos", unary<cos>},
    {"Div", div},
    {"Equal", binary<equal>},
    {"Erf", unary<erf>},
    {"Exp", unary<exp>},
    {"Floor", unary<floor>},
    {"Gelu",
     [](const Call& c) -> Results {
       return nn::gelu(c[0], c.get<std::string>("approximate", "none"));
     }},
    {"Greater", binary<greater>},
    {"GreaterOrEqual", binary<greater_equal>},
    {"HardSigmoid",
     [](const Call& c) -> Results {
       return hard_sigmoid(c[0], c.get("alpha", 0.2F), c.get("beta", 0.5F));
     }},
    {"HardSwish", [](const Call& c) -> Results { return c[0] * hard_sigmoid(c[0], 1.0 / 6, 0.5); }},
    {"IsNaN", unary<isnan>},
    {"LeakyRelu",
     [](const Call& c) -> Results { return where(c[0] < 0, c[0] * c.get("alpha", 0.01F), c[0]); }},
    {"Less", binary<less>},
    {"LessOrEqual", binary<less_equal>},
    {"Log", unary<log>},
    {"Max", variadic<maximum>},
    {"Min", variadic<minimum>},
    {"Mul", binary<multiply>},
    {"Neg", unary<negative>},
    {"Not", unary<logical_not>},
    {"Or", binary<logical_or>},
    {"Pow", power},
    {"Reciprocal", [](const Call& c) -> Results { return 1 / c[0]; }},
    {"ReduceMax", reduction<extreme<true>>, Operator::all_but_first},
    {"ReduceMean", reduction<exact_mean>, Operator::all_but_first},
    {"ReduceMin", reduction<extreme<false>>, Operator::all_but_first},
    {"ReduceSum", reduction<plain_sum>, Operator::all_but_first},
    {"Relu", unary<nn::relu>},
    {"Sigmoid", unary<nn::sigmoid>},
    {"Sign", unary<sign>},
    {"Sin", unary<sin>},
    {"Sqrt", unary<sqrt>},
    {"Sub", binary<subtract>},
    {"Sum", variadic<add>},
    {"Tanh", unary<tanh>},
    {"Where", [](const Call& c) -> Results { return where(c[0], c[1], c[2]); }},
});

}  // namespace

std::span<const Operator> math_operators() { return operators; }

}  // namespace plait::onnx
