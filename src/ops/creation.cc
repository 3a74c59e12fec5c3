#include "plait/ops/creation.h"

#include <cmath>
#include <cstring>

#include "core/storage.h"
#include "ops/apply.h"
#include "ops/tracer.h"
#include "plait/ops/movement.h"
#include "plait/ops/pointwise.h"

namespace plait {
namespace {

/// A new array with the elements that `fill` writes. Under a trace it is a constant, so each call
/// starts from those elements, whatever the traced code writes to it.
Array filled(const Shape& shape, DType dtype, FunctionRef<void(std::byte*)> fill) {
  Array array = allocate_array({dtype, cpu, Layout::row_major(shape)});
  fill(array.body().storage->write(cpu));
  return Tracer::current() ? apply(primitive::Constant{array}) : array;
}

std::int64_t count_steps(Scalar start, Scalar stop, Scalar step, bool is_integral) {
  if (step.as<double>() == 0) fail<ValueError>("arange: the step must not be zero");
  const double steps = std::ceil((stop.as<double>() - start.as<double>()) / step.as<double>());
  if (!(steps < 0x1p58)) fail<ValueError>("arange: cannot make {} elements", steps);
  if (!is_integral) return static_cast<std::int64_t>(std::max(steps, 0.0));

  // Exact where doubles are not.
  const bool ascends = step.as<std::int64_t>() > 0;
  const auto low = (ascends ? start : stop).as<std::int64_t>();
  const auto high = (ascends ? stop : start).as<std::int64_t>();
  if (low >= high) return 0;
  const auto stride = static_cast<std::uint64_t>(ascends ? step.bits() : -step.bits());
  return static_cast<std::int64_t>((static_cast<std::uint64_t>(high - low) - 1) / stride + 1);
}

}  // namespace

Array full(const Shape& shape, Scalar value, std::optional<DType> dtype, Device device) {
  return apply(primitive::Full{shape, dtype.value_or(value.default_dtype()), device, value});
}

Array zeros(const Shape& shape, std::optional<DType> dtype, Device device) {
  return full(shape, 0.0, dtype, device);
}
Array ones(const Shape& shape, std::optional<DType> dtype, Device device) {
  return full(shape, 1.0, dtype, device);
}

Array full_like(const Array& x, Scalar value, std::optional<DType> dtype) {
  const Array result = full(x.layout().permuted(x.layout().memory_order()).shape, value,
                            dtype.value_or(x.dtype()), x.device());
  return x.layout().is_row_major() ? result
                                   : permute_dims(result, inverse_order(x.layout().memory_order()));
}

Array zeros_like(const Array& x, std::optional<DType> dtype) { return full_like(x, 0, dtype); }
Array ones_like(const Array& x, std::optional<DType> dtype) { return full_like(x, 1, dtype); }

Array arange(Scalar start, std::optional<Scalar> stop, Scalar step, std::optional<DType> dtype,
             Device device) {
  const Scalar end = stop ? *stop : std::exchange(start, 0);
  const bool is_integral =
      start.dtype() != float64 && end.dtype() != float64 && step.dtype() != float64;
  Array values = apply(primitive::Iota{count_steps(start, end, step, is_integral), device});
  if (!is_integral) values = astype(values, float64);
  if (step != Scalar(1) || start != Scalar(0)) values = values * step + start;
  return astype(values, dtype.value_or(is_integral ? int64 : default_float()), false);
}

Array from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype) {
  if (const std::int64_t needed = checked_size(shape) * item_size(dtype);
      needed != std::ssize(bytes)) {
    fail<ShapeError>("{} {} takes {} bytes, got {}", dtype, shape, needed, bytes.size());
  }
  return filled(shape, dtype,
                [&](std::byte* data) { std::copy(bytes.begin(), bytes.end(), data); });
}

Array from_memory(const std::shared_ptr<void>& first, const Shape& shape, const Dims& strides,
                  DType dtype, bool is_read_only) {
  checked_size(shape);
  if (strides.size() != shape.size())
    fail<ShapeError>("from_memory: shape {} cannot have strides {}", shape, strides);
  Layout layout{shape, strides};
  const auto [begin, end] = layout.span();
  layout.offset = -begin;
  std::shared_ptr<void> lowest(first,
                               static_cast<std::byte*>(first.get()) + begin * item_size(dtype));
  // A trace cannot tell whether this memory is state that outlives the call, or is made afresh by
  // each.
  is_read_only |= Tracer::current() != nullptr;
  return make_array(
      {dtype, cpu, std::move(layout)},
      Storage::borrow(std::move(lowest), (end - begin) * item_size(dtype), is_read_only));
}

namespace detail {

void NestedLists::enter(std::size_t depth, std::size_t length) {
  if (depth == shape_.size() && numbers_.empty() && (depth == 0 || shape_.back() != 0)) {
    shape_.push_back(static_cast<std::int64_t>(length));
    checked_size(shape_);
  } else if (depth >= shape_.size() || shape_[depth] != static_cast<std::int64_t>(length)) {
    fail<ShapeError>(
        "asarray: the lists are ragged: one at depth {} has {} items, which does not fit {}", depth,
        length, shape_);
  }
}

void NestedLists::add(std::size_t depth, Scalar number) {
  if (depth != shape_.size())
    fail<ShapeError>("asarray: the lists are ragged: a number stands where a list should");
  numbers_.push_back(number);
}

Array NestedLists::finish(std::optional<DType> dtype) const {
  Scalar widest = numbers_.empty() ? Scalar(0.0) : numbers_[0];
  for (const Scalar& number : numbers_) widest = number.dtype() > widest.dtype() ? number : widest;
  const DType type = dtype.value_or(widest.default_dtype());
  return filled(shape_, type, [&](std::byte* data) {
    for (const Scalar& number : numbers_)
      number.store(type, std::exchange(data, data + item_size(type)));
  });
}

}  // namespace detail
}  // namespace plait
