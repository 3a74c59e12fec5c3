#include "plait/ops/movement.h"

#include <algorithm>

#include "ops/apply.h"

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

}  // namespace

Array reshape(const Array& x, const Shape& shape, std::optional<bool> must_copy) {
  const primitive::Reshape op{{}, with_inferred_size(x, shape)};
  const bool is_view =
      must_copy ? !*must_copy : x.layout().is_row_major() || x.layout().reshaped(op.shape);
  return is_view ? apply(op, x) : apply(op, copy(x));
}

Array permute_dims(const Array& x, const Dims& axes) {
  return apply(primitive::Permute{{}, checked_order("permute_dims", x.shape(), axes)}, x);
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
  for (const std::int64_t place : *axis.list) {
    // The standard asks for this kind of error here.
    if (place < -std::ssize(shape) || place >= std::ssize(shape))
      fail<IndexError>("expand_dims: axis {} is out of range for a result of {} axes", place,
                       shape.size());
  }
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

Array copy(const Array& x, Order order) {
  return apply(primitive::Copy{x.dtype(), axes_in(order, x.ndim())}, x);
}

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

  return apply(primitive::Concat{normalize_axis("concat", axis, arrays[0].ndim())},
               inputs_of(parts));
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

}  // namespace plait
