#include "plait/ops/reduction.h"

#include "ops/apply.h"
#include "plait/ops/movement.h"
#include "plait/ops/pointwise.h"

namespace plait {
namespace {

AxisMask mask_of(std::string_view op, const Array& x, const Axes& axes) {
  return axis_mask(op, axes.list ? *axes.list : all_axes(x.ndim()), x.ndim());
}

Array without_axes(const Array& x, AxisMask axes) {
  Shape shape;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!has_axis(axes, axis)) shape.push_back(x.shape()[axis]);
  }
  return reshape(x, shape);
}

std::int64_t count_over(const Array& x, AxisMask axes) {
  std::int64_t count = 1;
  for (int axis = 0; axis < x.ndim(); ++axis) count *= has_axis(axes, axis) ? x.shape()[axis] : 1;
  return count;
}

template <class F>
Array reduce(std::string_view op, const Array& x, const Axes& axes, bool keep_dims) {
  const AxisMask mask = mask_of(op, x, axes);
  // The primitive always has something to fold, which fusion relies on.
  const Array result = count_over(x, mask) == 1 ? astype(x, x.dtype())
                                                : apply(primitive::Reduce{function_of<F>, mask}, x);
  return keep_dims ? result : without_axes(result, mask);
}

Array as_floating(const Array& x) {
  return is_kind(x.dtype(), Kind::floating) ? x : astype(x, default_float());
}

template <class F>
Array arg_reduce(std::string_view op, const Array& x, std::optional<int> axis, bool keep_dims) {
  if (!axis)
    return reshape(arg_reduce<F>(op, reshape(x, {x.size()}), 0, true),
                   Shape(keep_dims ? x.ndim() : 0, 1));
  const int index = normalize_axis(op, *axis, x.ndim());
  const Array result = apply(primitive::ArgReduce{function_of<F>, index}, x);
  return keep_dims ? result : without_axes(result, axis_bit(index));
}

}  // namespace

Array sum(const Array& x, const Axes& axis, bool keep_dims) {
  return reduce<scalar::Add>("sum", x.dtype() < uint64 ? astype(x, int64, false) : x, axis,
                             keep_dims);
}

Array mean(const Array& x, const Axes& axis, bool keep_dims) {
  const std::int64_t count = count_over(x, mask_of("mean", x, axis));
  return sum(as_floating(x), axis, keep_dims) / count;
}

Array var(const Array& x, const Axes& axis, bool keep_dims, double correction) {
  const auto count = static_cast<double>(count_over(x, mask_of("var", x, axis)));
  return sum(square(x - mean(x, axis, keepdims)), axis, keep_dims) /
         std::max(count - correction, 0.0);
}

Array max(const Array& x, const Axes& axis, bool keep_dims) {
  return reduce<scalar::Maximum>("max", x, axis, keep_dims);
}
Array min(const Array& x, const Axes& axis, bool keep_dims) {
  return reduce<scalar::Minimum>("min", x, axis, keep_dims);
}

Array any(const Array& x, const Axes& axis, bool keep_dims) {
  return reduce<scalar::Add>("any", astype(x, bool_, false), axis,
                             keep_dims);  // Bools add as "or".
}

Array all(const Array& x, const Axes& axis, bool keep_dims) {
  return logical_not(reduce<scalar::Add>("all", x == false, axis, keep_dims));
}

Array argmax(const Array& x, std::optional<int> axis, bool keep_dims) {
  return arg_reduce<scalar::Maximum>("argmax", x, axis, keep_dims);
}
Array argmin(const Array& x, std::optional<int> axis, bool keep_dims) {
  return arg_reduce<scalar::Minimum>("argmin", x, axis, keep_dims);
}

}  // namespace plait
