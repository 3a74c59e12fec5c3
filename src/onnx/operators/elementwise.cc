#include "onnx/known_values.h"
#include "onnx/operators/common.h"

namespace plait::onnx {
namespace {

template <Array (*F)(const Array&)>
Results unary(const Call& call) {
  return F(call[0]);
}

template <Array (*F)(const Operand&, const Operand&)>
Results binary(const Call& call) {
  return F(call[0], call[1]);
}

template <Array (*F)(const Operand&, const Operand&)>
Results variadic(const Call& call) {
  Array result = call[0];
  for (std::size_t i = 1; i < call.input_count(); ++i) result = F(result, call[i]);
  return result;
}

Results average(const Call& call) {
  Array total = wide(call[0]);
  for (const Array& x : call.arrays_from(1)) total = total + x;
  return cast_like(total / call.input_count(), call[0]);
}

/// Integer division truncates.
Results div(const Call& call) {
  if (is_kind(call[0].dtype(), Kind::floating)) return call[0] / call[1];
  const Array floored = floor_divide(call[0], call[1]);
  return where(logical_and(floored < 0, remainder(call[0], call[1]) != 0), floored + 1, floored);
}

/// With `fmod`, the result has the sign of the dividend.
Results mod(const Call& call) {
  const Array& a = call[0];
  const Array& b = call[1];
  if (!call.flag("fmod")) return a % b;
  if (is_kind(a.dtype(), Kind::floating)) return copysign(abs(a) % abs(b), a);
  const Array floored = a % b;
  return where((floored != 0) & ((a < 0) != (b < 0)), floored - b, floored);
}

Results power(const Call& call) {
  const Array& exponent = call[1];
  const bool is_mixed =
      is_kind(call[0].dtype(), Kind::integer) && is_kind(exponent.dtype(), Kind::floating);
  const Array base = is_mixed ? astype(call[0], float64) : call[0];
  const bool is_number =
      is_constant(call.value(1)) && exponent.size() == 1 && exponent.ndim() <= base.ndim();
  return cast_like(is_number ? pow(base, exponent.item()) : pow(base, exponent), call[0]);
}

Results clip_between(const Call& call) {
  if (call.has_input(1) && call.has_input(2)) return clip(call[0], call[1], call[2]);
  Array result = call[0];
  if (const float* low = call.find<float>("min")) result = maximum(result, *low);
  if (call.has_input(1)) result = maximum(result, call[1]);
  if (const float* high = call.find<float>("max")) result = minimum(result, *high);
  return call.has_input(2) ? minimum(result, call[2]) : result;
}

Results is_infinite(const Call& call) {
  const Array x = wide(call[0]);
  return ((x == infinity) & call.flag("detect_positive", true)) |
         ((x == -infinity) & call.flag("detect_negative", true));
}

Results bit_shift(const Call& call) {
  return call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? call[0] << call[1]
                                                               : call[0] >> call[1];
}

Array activated(const Call& call, std::string_view name) {
  return activation(name, wide(call[0]),
                    [&](const char* key, float otherwise) { return call.real(key, otherwise); });
}

Results named_activation(const Call& call) {
  return cast_like(activated(call, call.op_type()), call[0]);
}

Array gelu(const Call& call) {
  return nn::gelu(wide(call[0]), std::string(call.choice("approximate", {"none", "tanh"})));
}

Results shrink(const Call& call) {
  const Array& x = call[0];
  const double bias = call.real("bias", 0);
  const double limit = call.real("lambd", 0.5F);
  return cast_like(where(x < -limit, x + bias, where(x > limit, x - bias, 0)), x);
}

constexpr auto elementwise_table = std::to_array<Operator>({
    {"Abs", unary<abs>},
    {"Acos", unary<acos>},
    {"Acosh", unary<acosh>},
    {"Add", binary<add>},
    {"And", binary<logical_and>},
    {"Asin", unary<asin>},
    {"Asinh", unary<asinh>},
    {"Atan", unary<atan>},
    {"Atanh", unary<atanh>},
    {"BitCast", [](const Call& c) -> Results { return bit_cast(c[0], c.dtype("to")); }},
    {"BitShift", bit_shift},
    {"BitwiseAnd", binary<bitwise_and>},
    {"BitwiseNot", unary<bitwise_invert>},
    {"BitwiseOr", binary<bitwise_or>},
    {"BitwiseXor", binary<bitwise_xor>},
    {"Cast",
     [](const Call& c) -> Results {
       return cast_saturating(c[0], c.dtype("to"), c.flag("saturate", true));
     }},
    {"CastLike",
     [](const Call& c) -> Results {
       return cast_saturating(c[0], c[1].dtype(), c.flag("saturate", true));
     }},
    {"Ceil", unary<ceil>},
    {"Celu", named_activation},
    {"Clip", clip_between},
    {"Cos", unary<cos>},
    {"Cosh", unary<cosh>},
    {"Div", div},
    {"Elu", named_activation},
    {"Equal", binary<equal>},
    {"Erf", unary<erf>},
    {"Exp", unary<exp>},
    {"Expm1", unary<expm1>},
    {"Floor", unary<floor>},
    {"GeGLU", [](const Call& c) -> Results { return cast_like(gelu(c) * c[1], c[0]); }},
    {"Gelu", [](const Call& c) -> Results { return cast_like(gelu(c), c[0]); }},
    {"Greater", binary<greater>},
    {"GreaterOrEqual", binary<greater_equal>},
    {"HardSigmoid", named_activation},
    {"HardSwish", unary<nn::hardswish>},
    {"IsInf", is_infinite},
    {"IsNaN", [](const Call& c) -> Results { return isnan(wide(c[0])); }},
    {"LeakyRelu", named_activation},
    {"Less", binary<less>},
    {"LessOrEqual", binary<less_equal>},
    {"Log", unary<log>},
    {"Log1p", unary<log1p>},
    {"Max", variadic<maximum>},
    {"Mean", average},
    {"Min", variadic<minimum>},
    {"Mish", unary<nn::mish>},
    {"Mod", mod},
    {"Mul", binary<multiply>},
    {"Neg", unary<negative>},
    {"Not", unary<logical_not>},
    {"Or", binary<logical_or>},
    {"PRelu", [](const Call& c) -> Results { return where(c[0] < 0, c[0] * c[1], c[0]); }},
    {"Pow", power},
    {"Reciprocal", unary<reciprocal>},
    {"Relu", unary<nn::relu>},
    {"Round", unary<round>},
    {"Selu", named_activation},
    {"Shrink", shrink},
    {"Sigmoid", unary<nn::sigmoid>},
    {"Sign", unary<sign>},
    {"Sin", unary<sin>},
    {"Sinh", unary<sinh>},
    {"Softplus", named_activation},
    {"Softsign", named_activation},
    {"Sqrt", unary<sqrt>},
    {"Sub", binary<subtract>},
    {"Sum", variadic<add>},
    {"SwiGLU",
     [](const Call& c) -> Results { return cast_like(activated(c, "Swish") * c[1], c[0]); }},
    {"Swish", named_activation},
    {"Tan", unary<tan>},
    {"Tanh", unary<tanh>},
    {"ThresholdedRelu", named_activation},
    {"Where", [](const Call& c) -> Results { return where(c[0], c[1], c[2]); }},
    {"Xor", binary<logical_xor>},
});

}  // namespace

Array activation(std::string_view name, const Array& x,
                 FunctionRef<double(const char*, float)> next) {
  if (name == "Relu") return nn::relu(x);
  if (name == "Sigmoid") return nn::sigmoid(x);
  if (name == "Tanh") return tanh(x);
  if (name == "Softplus") return nn::softplus(x, 1, 40);
  if (name == "Softsign") return x / (1 + abs(x));
  if (name == "Swish") return x * nn::sigmoid(x * next("alpha", 1));
  if (name == "LeakyRelu") return nn::leaky_relu(x, next("alpha", 0.01F));
  if (name == "ThresholdedRelu") return where(x > next("alpha", 1), x, 0);
  if (name == "Elu") return nn::elu(x, next("alpha", 1));
  if (name == "Selu") {
    const double alpha = next("alpha", 1.67326319F);
    return nn::elu(x, alpha) * next("gamma", 1.05070102F);
  }
  const double alpha = next("alpha", name == "HardSigmoid" ? 0.2F : 1);
  if (name == "Celu") return nn::relu(x) + minimum(alpha * expm1(minimum(x, 0) / alpha), 0);
  if (name == "HardSigmoid") return clip(x * alpha + next("beta", 0.5F), 0, 1);
  if (name == "Affine") return x * alpha + next("beta", 0);
  if (name == "ScaledTanh") return alpha * tanh(x * next("beta", 1));
  if (name == "Clip") return clip(x, alpha, next("beta", 1));
  fail<UnsupportedError>(R"(there is no activation "{}")", name);
}

Family elementwise_operators() { return elementwise_table; }

}  // namespace plait::onnx
