// The ONNX nodes for each primitive that is left after expansion.

#include <algorithm>

#include "onnx/export/expansion.h"
#include "onnx/export/site.h"

namespace plait::onnx {
namespace {

using namespace primitive;

Attributes window_attributes(const Window& window) {
  Dims sizes;
  for (const WindowAxis& axis : window) sizes.push_back(axis.size);
  const nn::ConvOptions lists = options_of(window);
  return {{"kernel_shape", sizes},
          {"strides", lists.stride},
          {"dilations", lists.dilation},
          {"pads", lists.padding}};
}

/// A bound of a slice, as the one number that ONNX's clamping turns into it in every trace, if
/// there is one. That keeps `x[-3:]` and `x[:100]` right for arrays that are too short for them.
Series as_bound(const Series& bounds, const Series& lengths) {
  const auto longest = std::ranges::max_element(lengths) - lengths.begin();
  const std::int64_t from_end = bounds[longest] - lengths[longest];
  for (const std::int64_t bound :
       {from_end == 0 && !is_fixed(lengths) ? to_the_end : bounds[longest], from_end}) {
    const auto gives = [&](std::int64_t wanted, std::int64_t length) {
      return std::clamp<std::int64_t>(bound < 0 ? bound + length : bound, 0, length) == wanted;
    };
    if (std::ranges::equal(bounds, lengths, gives)) return {bound};
  }
  return bounds;
}

/// The ONNX operator for a pointwise function, or else empty.
std::string_view pointwise_operator(std::string_view function) {
  static const std::map<std::string_view, std::string_view> operators{
      {"abs", "Abs"},
      {"acos", "Acos"},
      {"acosh", "Acosh"},
      {"add", "Add"},
      {"asin", "Asin"},
      {"asinh", "Asinh"},
      {"atan", "Atan"},
      {"atanh", "Atanh"},
      {"bitwise_and", "BitwiseAnd"},
      {"bitwise_invert", "BitwiseNot"},
      {"bitwise_or", "BitwiseOr"},
      {"bitwise_xor", "BitwiseXor"},
      {"ceil", "Ceil"},
      {"cos", "Cos"},
      {"cosh", "Cosh"},
      {"divide", "Div"},
      {"equal", "Equal"},
      {"erf", "Erf"},
      {"exp", "Exp"},
      {"floor", "Floor"},
      {"greater", "Greater"},
      {"greater_equal", "GreaterOrEqual"},
      {"isinf", "IsInf"},
      {"isnan", "IsNaN"},
      {"less", "Less"},
      {"less_equal", "LessOrEqual"},
      {"log", "Log"},
      {"logical_and", "And"},
      {"logical_not", "Not"},
      {"logical_or", "Or"},
      {"logical_xor", "Xor"},
      {"maximum", "Max"},
      {"minimum", "Min"},
      {"multiply", "Mul"},
      {"negative", "Neg"},
      {"pow", "Pow"},
      {"reciprocal", "Reciprocal"},
      {"relu", "Relu"},
      {"round", "Round"},
      {"sigmoid", "Sigmoid"},
      {"sign", "Sign"},
      {"sin", "Sin"},
      {"sinh", "Sinh"},
      {"sqrt", "Sqrt"},
      {"subtract", "Sub"},
      {"tan", "Tan"},
      {"tanh", "Tanh"},
      {"where", "Where"}};
  const auto found = operators.find(function);
  return found != operators.end() ? found->second : "";
}

template <class P>
Name write(Site&, const P&) {
  fail<UnsupportedError>("ONNX has no operator for it");
}
Name write(Site&, const Random&) {
  fail<UnsupportedError>(
      "ONNX cannot draw the same numbers. Put modules in eval mode, or pass the numbers in");
}

Name write(Site& at, const primitive::Constant&) {
  at.define(at.id, at.each<primitive::Constant>(&primitive::Constant::value));
  return {};
}
Name write(Site& at, const Full&) {
  return at.out.filled(at.out.number(at.each<Full>(&Full::value), at.dtype()), at.shape());
}
Name write(Site& at, const Iota&) {
  const Name steps = at.out.add(
      "Range",
      {at.out.number(0, int64), at.out.count(at.each<Iota>(&Iota::size)), at.out.number(1, int64)});
  const Name scaled = at.out.add("Mul", {at.out.cast(steps, at.dtype()),
                                         at.out.number(at.each<Iota>(&Iota::step), at.dtype())});
  return at.out.add("Add", {scaled, at.out.number(at.each<Iota>(&Iota::start), at.dtype())});
}

Name write(Site& at, const Pointwise& op) {
  const std::string_view function = info(op.function).name;
  if (const std::string_view name = pointwise_operator(function); !name.empty())
    return at.out.add(std::string(name), at.inputs());
  if (function == "half_power")
    return at.out.add("Pow", {at.input(0), at.out.number(0.5, at.dtype())});
  if (function.ends_with("_shift")) {
    if (is_kind(at.dtype(), Kind::signed_integer)) at.out.need_opset(28);
    return at.out.add("BitShift", at.inputs(),
                      {{"direction", function == "bitwise_left_shift" ? "LEFT" : "RIGHT"}});
  }
  if (function != "remainder" && function != "floor_divide") return write<Pointwise>(at, op);
  const Name zero = at.out.number(0, at.dtype());
  if (is_kind(at.dtype(), Kind::floating)) {
    const Name rest = at.out.add("Mod", at.inputs(), {{"fmod", std::int64_t{1}}});
    const Name is_opposed =
        at.out.add("Less", {at.out.add("Mul", {at.out.add("Sign", {rest}), at.input(1)}), zero});
    return at.out.add("Where", {is_opposed, at.out.add("Add", {rest, at.input(1)}), rest});
  }
  // Division by zero gives 0.
  const Name is_zero = at.out.cast(at.out.add("Equal", {at.input(1), zero}), at.dtype());
  const Name divisor = at.out.add("Add", {at.input(1), is_zero});
  const Name rest = at.out.add("Mod", {at.input(0), divisor});
  if (function == "remainder") return rest;
  // Div truncates, which is one too many wherever that and the remainder do not give the dividend.
  const Name truncated = at.out.add("Div", {at.input(0), divisor});
  const Name restored = at.out.add("Add", {at.out.add("Mul", {truncated, divisor}), rest});
  const Name is_over = at.out.add("Not", {at.out.add("Equal", {restored, at.input(0)})});
  const Name quotient = at.out.add("Sub", {truncated, at.out.cast(is_over, at.dtype())});
  return at.out.add("Mul", {quotient, at.out.add("Sub", {at.out.number(1, at.dtype()), is_zero})});
}

Name write(Site& at, const is_one_of<Copy, Transfer> auto&) { return at.input_as(0, at.dtype()); }
Name write(Site& at, const Reshape&) {
  return at.out.reshaped(at.input(0), at.out.integers(at.shape()));
}
Name write(Site& at, const Broadcast&) { return at.out.filled(at.input(0), at.shape()); }
Name write(Site& at, const Permute&) {
  const Dims axes = at.fixed<Permute>(&Permute::axes);
  return axes == all_axes(static_cast<int>(axes.size()))
             ? at.input(0)
             : at.out.add("Transpose", {at.input(0)}, {{"perm", axes}});
}

Name write(Site& at, const primitive::Slice&) {
  using primitive::Slice;
  const int axis = at.fixed<Slice>(&Slice::axis);
  const Series lengths = at.shape(at.node().inputs[0])[axis];
  const Series steps = at.each<Slice>(&Slice::step);
  Series ends = at.each<Slice>([](const Slice& op) { return op.start + op.count * op.step; });
  for (std::size_t i = 0; i < ends.size(); ++i) {
    // Counted from the end, a backward slice can stop before the first element.
    if (steps[i] < 0) ends[i] -= lengths[i];
  }
  const bool reaches_end = steps[0] > 0 && std::ranges::equal(ends, lengths, std::greater_equal());
  const Series end = reaches_end     ? Series{to_the_end}
                     : steps[0] == 1 ? as_bound(ends, lengths)
                                     : ends;
  return at.out.sliced(at.input(0), as_bound(at.each<Slice>(&Slice::start), lengths), end, axis,
                       steps);
}

Name write(Site& at, const Concat&) {
  return at.out.add("Concat", at.inputs(), on_axis(at.fixed<Concat>(&Concat::axis)));
}

Name write(Site& at, const Gather&) {
  const int axis = at.fixed<Gather>(&Gather::axis);
  // A `take` has one list of indices, broadcast over the other axes.
  const Node& indices = at.graph()[at.node().inputs[1]];
  if (indices.op.is<Broadcast>()) {
    const std::vector<Series> sizes = at.shape(indices.inputs[0]);
    const auto is_one = [](const Series& size) { return is_fixed(size) && size[0] == 1; };
    const bool is_list =
        sizes.size() == at.shape().size() && sizes[axis] == at.shape()[axis] &&
        std::ranges::count_if(sizes, is_one) + !is_one(sizes[axis]) == std::ssize(sizes);
    if (is_list)
      return at.out.add("Gather", {at.input(0), at.out.flat(at.name_of(indices.inputs[0]))},
                        on_axis(axis));
  }
  return at.out.add("GatherElements", at.inputs(), on_axis(axis));
}

Name write(Site& at, const Scatter&) {
  const Attributes reduction{{"reduction", at.fixed<Scatter>(&Scatter::adds) ? "add" : "none"}};
  return at.out.add("ScatterElements", {at.input(0), at.input(2), at.input(1)},
                    on_axis(at.fixed<Scatter>(&Scatter::axis), reduction));
}

Name write(Site& at, const Reduce&) {
  const AxisMask mask = at.fixed<Reduce>(&Reduce::axes);
  Dims axes;
  for (int axis = 0; axis < at.node().type.layout.rank(); ++axis) {
    if (has_axis(mask, axis)) axes.push_back(axis);
  }
  std::string name = text("Reduce{}", at.node().op.name());
  name[6] = static_cast<char>(std::toupper(name[6]));
  return at.out.add(name, {at.input_as(0, at.dtype()), at.out.integers(axes)});
}

Name write(Site& at, const ArgReduce&) {
  return at.out.add(at.node().op.name() == "argmax" ? "ArgMax" : "ArgMin", {at.input(0)},
                    on_axis(at.fixed<ArgReduce>(&ArgReduce::axis)));
}

Name write(Site& at, const Scan&) {
  const bool adds = at.fixed<Scan>(&Scan::combine) == function_of<scalar::Add>;
  if (!adds) at.out.need_opset(26);
  return at.out.add(
      adds ? "CumSum" : "CumProd",
      {at.input_as(0, at.dtype()), at.out.number(at.fixed<Scan>(&Scan::axis), int64)});
}

Name write(Site& at, const Sort& op) {
  const Attributes order{{"largest", std::int64_t{at.fixed<Sort>(&Sort::is_descending)}}};
  const Names operands{op.gives_indices ? at.input(0) : at.input_as(0, at.dtype()),
                       at.out.integers({at.each<Sort>(&Sort::count)})};
  return at.out.add_many("TopK", operands, 2,
                         on_axis(at.fixed<Sort>(&Sort::axis), order))[op.gives_indices];
}

Name write(Site& at, const Matmul&) {
  return at.out.add("MatMul", {at.input_as(0, at.dtype()), at.input_as(1, at.dtype())});
}

Name write(Site& at, const Convolution& op) {
  // The weight gives the kernel's size, which in a weight's gradient follows the image's.
  Window window = at.fixed<Convolution>([](Convolution each) {
    for (WindowAxis& axis : each.window) axis.size = 0;
    return each.window;
  });
  const std::int64_t groups = at.fixed<Convolution>(&Convolution::groups);
  const bool is_transposed = op.result == Convolution::Role::input;
  // How far a transpose reaches past its last window may follow the sizes, so it is cut
  // afterwards.
  Dims extras;
  for (WindowAxis& axis : window) {
    extras.push_back(axis.stride - 1);
    if (is_transposed) axis.pad_after = 0;
  }
  Attributes attributes = window_attributes(window);
  attributes[0] = {"group", groups};
  if (!is_transposed) return at.out.add("Conv", at.inputs(), attributes);
  attributes.emplace_back("output_padding", extras);
  Name y = at.out.add("ConvTranspose", {at.input(1), at.input(0)}, attributes);
  const std::vector<Series> sizes = at.shape();
  for (std::int64_t axis = 2; axis < std::ssize(sizes); ++axis)
    y = at.out.sliced(y, {0}, sizes[axis], axis);
  return y;
}

Name write(Site& at, const Pool& op) {
  const Window window = at.fixed<Pool>(&Pool::window);
  Attributes attributes = window_attributes(window);
  if (at.node().inputs.size() == 1) {
    attributes.emplace_back("count_include_pad", std::int64_t{1});
    std::int64_t taps = 1;
    for (const WindowAxis& axis : window) taps *= axis.size;
    return at.out.add("Mul", {at.out.add("AveragePool", at.inputs(), attributes),
                              at.out.number(taps, at.dtype())});
  }
  if (!op.is_transposed && at.node().inputs[0] == at.node().inputs[1])
    return at.out.add("MaxPool", {at.input(0)}, attributes);
  const Name places = at.out.add_many("MaxPool", {at.input(1)}, 2, attributes)[1];
  if (!op.is_transposed) return at.out.add("Gather", {at.out.flat(at.input(0)), places});
  const Name zeros = at.out.flat(at.out.filled(at.out.number(0, at.dtype()), at.shape()));
  return at.out.reshaped(
      at.out.add("ScatterElements", {zeros, at.out.flat(places), at.out.flat(at.input(0))},
                 {{"reduction", "add"}}),
      at.out.integers(at.shape()));
}

}  // namespace

Name write_primitive(Site& at) {
  return at.node().op.visit([&](const auto& op) { return write(at, op); });
}

}  // namespace plait::onnx
