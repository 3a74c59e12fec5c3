#include "plait/ops/movement.h"

#include "ir/type_rules.h"
#include "ops/apply.h"
#include "plait/ops/creation.h"

namespace plait {
namespace {

Shape with_inferred_size(const Array& x, const Shape& requested) {
  Shape shape = requested;
  std::int64_t* unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown != shape.end()) {
    *unknown = 1;
    if (std::count(shape.begin(), shape.end(), -1) != 0)
      fail<ShapeError>("reshape: only one size of {} may be -1", requested);
    const std::int64_t known = checked_size(shape);
    if (known == 0) fail<ShapeError>("reshape: the -1 in {} could be any size", requested);
    *unknown = x.size() / known;
  }
  if (checked_size(shape) != x.size())
    fail<ShapeError>("reshape: {} cannot become {}", x.shape(), requested);
  return shape;
}

Array as_indices(std::string_view op, const Array& indices) {
  if (!is_kind(indices.dtype(), Kind::integer))
    fail<TypeError>("{}: indices must be integers, got {}", op, indices.dtype());
  return astype(indices, int64, false);
}

Array broadcast_if_needed(const Array& x, const Shape& shape) {
  return x.shape() == shape ? x : broadcast_to(x, shape);
}

}  // namespace

Array reshape(const Array& x, const Shape& shape) {
  const primitive::Reshape op{{}, with_inferred_size(x, shape)};
  return x.layout().is_row_major() || x.layout().reshaped(op.shape) ? apply(op, x)
                                                                    : apply(op, copy(x));
}

Array permute_dims(const Array& x, const Dims& axes) {
  if (std::ssize(axes) != x.ndim())
    fail<ShapeError>("permute_dims: shape {} cannot take the axes {}", x.shape(), axes);
  axis_mask("permute_dims", axes, x.ndim());
  primitive::Permute op{{}, axes};
  for (std::int64_t& axis : op.axes) axis += axis < 0 ? x.ndim() : 0;
  return apply(op, x);
}

Array matrix_transpose(const Array& x) {
  if (x.ndim() < 2)
    fail<ShapeError>("matrix_transpose: needs two axes or more, got shape {}", x.shape());
  Dims axes = all_axes(x.ndim());
  std::swap(axes[x.ndim() - 2], axes.back());
  return apply(primitive::Permute{{}, axes}, x);
}

Array broadcast_to(const Array& x, const Shape& shape) {
  return apply(primitive::Broadcast{{}, shape}, x);
}

Array expand_dims(const Array& x, const Axes& axis) {
  if (!axis.list) fail<ValueError>("expand_dims: needs an axis");
  Shape shape(x.shape().size() + axis.list->size(), 1);
  const AxisMask added = axis_mask("expand_dims", *axis.list, static_cast<int>(shape.size()));
  const std::int64_t* size = x.shape().begin();
  for (int i = 0; i < std::ssize(shape); ++i) {
    if (!has_axis(added, i)) shape[i] = *size++;
  }
  return apply(primitive::Reshape{{}, shape}, x);
}

Array squeeze(const Array& x, const Axes& axis) {
  const AxisMask named = axis.list ? axis_mask("squeeze", *axis.list, x.ndim()) : 0;
  Shape shape;
  for (int i = 0; i < x.ndim(); ++i) {
    const std::int64_t size = x.shape()[i];
    if (has_axis(named, i) && size != 1)
      fail<ShapeError>("squeeze: axis {} of {} is not of size 1", i, x.shape());
    if (axis.list ? !has_axis(named, i) : size != 1) shape.push_back(size);
  }
  return apply(primitive::Reshape{{}, shape}, x);
}

Array copy(const Array& x) { return apply(primitive::Copy{x.dtype(), all_axes(x.ndim())}, x); }

Array astype(const Array& x, DType dtype, bool copy) {
  return copy || x.dtype() != dtype ? apply(primitive::Copy{dtype, x.layout().memory_order()}, x)
                                    : x;
}

Array concat(const std::vector<Array>& arrays, int axis) {
  if (arrays.empty()) fail<ValueError>("concat: needs at least one array");
  DType dtype = arrays[0].dtype();
  for (const Array& array : arrays) dtype = promote_types(dtype, array.dtype());
  SmallVector<Array, 4> parts;
  for (const Array& array : arrays) parts.push_back(astype(array, dtype, false));
  Inputs inputs;
  for (const Array& part : parts) inputs.push_back(&part);
  return apply(primitive::Concat{normalize_axis("concat", axis, arrays[0].ndim())},
               std::move(inputs));
}

Array stack(const std::vector<Array>& arrays, int axis) {
  std::vector<Array> parts;
  for (const Array& array : arrays) {
    if (array.shape() != arrays[0].shape())
      fail<ShapeError>("stack: shapes differ: {} and {}", arrays[0].shape(), array.shape());
    parts.push_back(expand_dims(array, axis));
  }
  return concat(parts, axis);
}

Array pad(const Array& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& pad_width,
          const Operand& constant_values) {
  if (std::ssize(pad_width) != x.ndim())
    fail<ShapeError>("pad: shape {} needs {} pairs of widths, got {}", x.shape(), x.ndim(),
                     pad_width.size());
  Shape shape;
  std::vector<Index> inside;
  for (const auto& [before, after] : pad_width) {
    if (before < 0 || after < 0)
      fail<ValueError>("pad: widths must not be negative, got ({}, {})", before, after);
    const std::int64_t end = before + x.shape()[shape.size()];
    shape.push_back(end + after);
    inside.emplace_back(Slice{before, end});
  }
  const Array* fill = constant_values.array();
  Array result = fill ? astype(broadcast_to(*fill, shape), x.dtype())
                      : full(shape, constant_values.number(), x.dtype(), x.device());
  result.view(inside) = x;
  return result;
}

Array take(const Array& x, const Array& indices, std::optional<int> axis) {
  if (!axis) return take(reshape(x, {x.size()}), indices, 0);
  const int taken = normalize_axis("take", *axis, x.ndim());
  Shape column(x.ndim(), 1);
  column[taken] = indices.size();
  Array result = take_along_axis(x, reshape(as_indices("take", indices), column), taken);

  Shape shape(x.shape().begin(), x.shape().begin() + taken);
  shape.append(indices.shape().begin(), indices.shape().end());
  shape.append(x.shape().begin() + taken + 1, x.shape().end());
  return result.shape() == shape ? result : reshape(result, shape);
}

Array take_along_axis(const Array& x, const Array& indices, int axis) {
  constexpr std::string_view op = "take_along_axis";
  if (indices.ndim() != x.ndim())
    fail<ShapeError>("{}: shapes {} and {} differ in rank", op, x.shape(), indices.shape());
  const int taken = normalize_axis(op, axis, x.ndim());
  Shape table = x.shape();
  table[taken] = 1;
  const Shape list = broadcast_shapes(op, table, indices.shape());
  table = list;
  table[taken] = x.shape()[taken];
  return apply(primitive::Gather{taken}, broadcast_if_needed(x, table),
               broadcast_if_needed(as_indices(op, indices), list));
}

}  // namespace plait
