#include "ir/type_rules.h"

#include <algorithm>

#include "core/element.h"

namespace plait {
namespace {

using namespace primitive;

ArrayType with_layout(const ArrayType& type, Layout layout) {
  return {type.dtype, type.device, std::move(layout)};
}

ArrayType with_shape(const ArrayType& type, const Shape& shape) {
  return with_layout(type, Layout::row_major(shape));
}

void check_same_dtype(std::string_view op, InputTypes inputs) {
  for (const ArrayType* input : inputs) {
    if (input->dtype != inputs[0]->dtype) {
      fail<TypeError>("{}: dtypes differ: {} and {}", op, inputs[0]->dtype, input->dtype);
    }
  }
}

void check_floats(std::string_view op, InputTypes inputs) {
  check_same_dtype(op, inputs);
  if (!is_kind(inputs[0]->dtype, Kind::floating)) {
    fail<TypeError>("{}: needs a floating dtype, got {}", op, inputs[0]->dtype);
  }
}

void check_same_but_for_axis(std::string_view op, const Shape& a, const Shape& b, int axis) {
  Shape other = b;
  if (a.size() == b.size()) other[axis] = a[axis];
  if (a != other) fail<ShapeError>("{}: shapes {} and {} differ outside axis {}", op, a, b, axis);
}

template <is_one_of<Input, Call, Result> P>
ArrayType infer(const P&, InputTypes) {
  fail<ValueError>("{} has no type rule", P::name);
}

ArrayType infer(const Constant& op, InputTypes) { return op.value.type(); }

ArrayType infer(const Full& op, InputTypes) {
  return {op.dtype, op.device, Layout::row_major(op.shape)};
}

ArrayType infer(const Iota& op, InputTypes) {
  return {op.dtype, op.device, Layout::row_major({op.size})};
}

ArrayType infer(const Random& op, InputTypes inputs) {
  Shape shape = inputs[0]->shape();
  shape.pop_back();
  shape.append(op.shape.begin(), op.shape.end());
  return {op.dtype, inputs[0]->device, Layout::row_major(shape)};
}

ArrayType infer(const Pointwise& op, InputTypes inputs) {
  const ScalarInfo& function = info(op.function);
  if (function.has_condition && inputs[0]->dtype != bool_) {
    fail<TypeError>("{}: the condition must be bool, got {}", function.name, inputs[0]->dtype);
  }
  check_same_dtype(function.name, inputs.subspan(function.has_condition ? 1 : 0));
  const ArrayType& last = *inputs.back();
  if (!function.takes(last.dtype)) {
    fail<TypeError>("{}: is not defined for {}", function.name, last.dtype);
  }

  const DType dtype = function.returns_bool   ? bool_
                      : function.returns_real ? real_type(last.dtype)
                                              : last.dtype;
  const Layout& first = inputs[0]->layout;
  const auto fits_first = [&](const ArrayType* input) {
    return input->shape().empty() || input->shape() == first.shape;
  };
  if (std::ranges::all_of(inputs.subspan(1), fits_first) && first.is_row_major()) {
    ArrayType result = *inputs[0];
    result.dtype = dtype;
    result.layout.offset = 0;
    return result;
  }

  ArrayType result{dtype, last.device, {first.shape, {}}};
  Shape& shape = result.layout.shape;
  for (const ArrayType* input : inputs.subspan(1)) {
    if (!input->shape().empty() && input->shape() != shape) {
      shape = broadcast_shapes(function.name, shape, input->shape());
    }
  }
  // The first input that is not broadcast sets the order, so channels-last stays channels-last.
  for (const ArrayType* input : inputs) {
    if (input->shape() != shape) continue;
    if (input->layout.is_row_major()) return with_layout(result, {shape, input->layout.strides});
    if (!input->layout.is_broadcast()) {
      return with_layout(result, Layout::dense(shape, input->layout.memory_order()));
    }
  }
  return with_shape(result, shape);
}

ArrayType infer(const Copy& op, InputTypes inputs) {
  return {op.dtype, inputs[0]->device, Layout::dense(inputs[0]->shape(), op.order)};
}

ArrayType infer(const Transfer& op, InputTypes inputs) {
  const ArrayType& input = *inputs[0];
  return {input.dtype, op.device, Layout::dense(input.shape(), input.layout.memory_order())};
}

void change(const Reshape& op, Layout& layout) {
  std::optional<Layout> reshaped = layout.reshaped(op.shape);
  if (!reshaped) fail<ShapeError>("reshape: {} cannot be viewed as {}", layout.shape, op.shape);
  layout = *std::move(reshaped);
}

void change(const Permute& op, Layout& layout) { layout = layout.permuted(op.axes); }

void change(const Broadcast& op, Layout& layout) {
  checked_size(op.shape);
  if (broadcast_shapes("broadcast_to", layout.shape, op.shape) != op.shape) {
    fail<ShapeError>("broadcast_to: {} does not fit in {}", layout.shape, op.shape);
  }
  layout = layout.broadcast(op.shape);
}

void change(const primitive::Slice& op, Layout& layout) {
  if (op.count > 0) layout.offset += op.start * layout.strides[op.axis];
  if (op.count > 1) layout.strides[op.axis] *= op.step;
  layout.shape[op.axis] = op.count;
}

void change(const Diagonal&, Layout& layout) {
  const std::int64_t last = layout.strides.back();
  layout.shape.pop_back();
  layout.strides.pop_back();
  layout.strides.back() += last;
}

void change(const Restride& op, Layout& layout) {
  const std::int64_t step = layout.strides[0];
  layout.shape = op.region.shape;
  layout.strides = op.region.strides;
  for (std::int64_t& stride : layout.strides) stride *= step;
  layout.offset += op.region.offset * step;
}

ArrayType infer(const std::derived_from<View> auto& op, InputTypes inputs) {
  ArrayType result = *inputs[0];
  change(op, result.layout);
  return result;
}

ArrayType infer(const Update&, InputTypes inputs) {
  check_same_dtype(Update::name, inputs);
  return with_shape(*inputs[0], inputs[0]->shape());
}

ArrayType infer(const Concat& op, InputTypes inputs) {
  check_same_dtype(Concat::name, inputs);
  Shape shape = inputs[0]->shape();
  for (const ArrayType* input : inputs.subspan(1)) {
    check_same_but_for_axis(Concat::name, inputs[0]->shape(), input->shape(), op.axis);
    shape[op.axis] += input->shape()[op.axis];
    checked_size(shape);
  }
  return with_layout(*inputs[0], Layout::dense(shape, inputs[0]->layout.memory_order()));
}

ArrayType infer(const Gather& op, InputTypes inputs) {
  check_same_but_for_axis(Gather::name, inputs[0]->shape(), inputs[1]->shape(), op.axis);
  return with_shape(*inputs[0], inputs[1]->shape());
}

ArrayType infer(const Scatter& op, InputTypes inputs) {
  check_same_dtype(Scatter::name, inputs.first(2));
  check_same_but_for_axis(Scatter::name, inputs[0]->shape(), inputs[1]->shape(), op.axis);
  if (inputs[0]->shape()[op.axis] == 0 && inputs[1]->layout.size() > 0)
    fail<IndexError>("no index is in range for an axis of size 0");
  return with_shape(*inputs[0], inputs[0]->shape());
}

void check_ordered(const Op& op, DType dtype) {
  if (!is_kind(dtype, Kind::ordered))
    fail<TypeError>("{}: {} numbers have no order", op.name(), dtype);
}

Layout reduced_layout(const Op& op, const Layout& input, AxisMask axes, bool has_identity) {
  Shape shape = input.shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!has_axis(axes, axis)) continue;
    if (shape[axis] == 0 && !has_identity) {
      fail<ShapeError>("{}: axis {} of shape {} has no elements", op.name(), axis, input.shape);
    }
    shape[axis] = 1;
  }
  return Layout::dense(shape, input.memory_order());
}

ArrayType infer(const Reduce& op, InputTypes inputs) {
  const bool has_identity =
      op.combine == function_of<scalar::Add> || op.combine == function_of<scalar::Multiply>;
  if (!has_identity) check_ordered(op, op.dtype);
  return {op.dtype, inputs[0]->device,
          reduced_layout(op, inputs[0]->layout, op.axes, has_identity)};
}

ArrayType infer(const ArgReduce& op, InputTypes inputs) {
  check_ordered(op, inputs[0]->dtype);
  return {int64, inputs[0]->device,
          reduced_layout(op, inputs[0]->layout, axis_bit(op.axis), false)};
}

ArrayType infer(const Scan& op, InputTypes inputs) {
  return infer(Copy{op.dtype, inputs[0]->layout.memory_order()}, inputs);
}

ArrayType infer(const Sort& op, InputTypes inputs) {
  check_ordered(op, inputs[0]->dtype);
  Shape shape = inputs[0]->shape();
  shape[op.axis] = op.count;
  return {op.gives_indices ? int64 : compute_type(inputs[0]->dtype), inputs[0]->device,
          Layout::row_major(shape)};
}

ArrayType infer(const External& op, InputTypes inputs) {
  return {op.dtype, inputs[0]->device, Layout::row_major(op.shape)};
}

ArrayType infer(const Matmul&, InputTypes inputs) {
  const bool widens =
      (inputs[0]->dtype == int16 && (inputs[1]->dtype == int8 || inputs[1]->dtype == uint8)) ||
      (inputs[0]->dtype == uint8 && inputs[1]->dtype == int8);
  if (!widens) check_same_dtype(Matmul::name, inputs);
  Shape shape = inputs[0]->shape();
  shape.back() = inputs[1]->shape().back();
  ArrayType result = with_shape(*inputs[0], shape);
  if (widens) result.dtype = int32;
  return result;
}

ArrayType infer(const Convolution& op, InputTypes inputs) {
  check_floats(Convolution::name, inputs);
  // A weight's gradient lies as a weight does, since the two will be read together.
  if (op.result == Convolution::Role::weight)
    return with_layout(*inputs[0], Layout::row_major(op.shape));
  return with_layout(*inputs[0],
                     Layout::dense(op.shape, channels_last(static_cast<int>(op.shape.size()))));
}

ArrayType infer(const Pool& op, InputTypes inputs) {
  check_floats(Pool::name, inputs);
  const Shape shape =
      op.is_transposed ? op.shape : windowed_shape(Pool::name, op.shape, op.window, op.shape[1]);
  return with_layout(*inputs[0], Layout::dense(shape, channels_last(inputs[0]->layout.rank())));
}

}  // namespace

ArrayType infer_type(const Op& op, InputTypes inputs) {
  for (const ArrayType* input : inputs) {
    if (input->device != inputs[0]->device) {
      fail<DeviceError>("{}: arrays are on both {} and {}", op.name(), inputs[0]->device,
                        input->device);
    }
  }
  return op.visit([&](const auto& primitive) { return infer(primitive, inputs); });
}

void change_layout(const Op& view, Layout& layout) {
  view.visit([&]<class P>(const P& primitive) {
    if constexpr (std::derived_from<P, View>) change(primitive, layout);
  });
}

Shape broadcast_shapes(std::string_view op, const Shape& a, const Shape& b) {
  Shape result = a.size() < b.size() ? b : a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  std::int64_t* size = result.end() - shorter.size();
  for (const std::int64_t other : shorter) {
    if (*size == 1) *size = other;
    if (*size++ != other && other != 1) {
      fail<ShapeError>("{}: shapes {} and {} do not broadcast", op, a, b);
    }
  }
  return result;
}

Shape windowed_shape(std::string_view op, const Shape& image, const Window& window,
                     std::int64_t channels) {
  Shape shape{image[0], channels};
  for (const WindowAxis& axis : window) {
    const std::int64_t length = image[shape.size()];
    if (length + axis.pad_before + axis.pad_after < axis.extent()) {
      fail<ShapeError>("{}: a window that spans {} does not fit on axis {} of {}", op,
                       axis.extent(), shape.size(), image);
    }
    shape.push_back(axis.places(length));
  }
  return shape;
}

}  // namespace plait
