#include "plait/ops/creation.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/element.h"
#include "core/storage.h"
#include "ops/apply.h"
#include "ops/promotion.h"
#include "ops/tracer.h"
#include "plait/ops/movement.h"

namespace plait {
namespace {

/// A new array with the elements that `fill` writes. Under a trace it is a constant, so each call
/// starts from those elements, whatever the traced code writes to it.
Array filled(const Shape& shape, DType dtype, FunctionRef<void(std::byte*)> fill) {
  Array array = allocate_array({dtype, cpu, Layout::row_major(shape)});
  fill(array.body().storage->write(cpu));
  if (default_device() != cpu) array = evaluate(primitive::Transfer{default_device()}, {&array});
  return Tracer::current() ? apply(primitive::Constant{array}) : array;
}

std::int64_t count_steps(Scalar start, Scalar stop, Scalar step, bool is_integral) {
  if (step.as<double>() == 0) fail<ValueError>("arange: the step must not be zero");
  const double steps = std::ceil((stop.as<double>() - start.as<double>()) / step.as<double>());
  if (!(steps < 0x1p58)) fail<ValueError>("arange: cannot make {} elements", steps);
  if (!is_integral) return static_cast<std::int64_t>(std::max(steps, 0.0));

  // Exact where doubles are not.
  const int sign = exact_integer(step) > 0 ? 1 : -1;
  const __int128_t distance = sign * (exact_integer(stop) - exact_integer(start));
  const __int128_t stride = sign * exact_integer(step);
  return distance <= 0 ? 0 : static_cast<std::int64_t>((distance - 1) / stride + 1);
}

/// What `make` gives for the shape in memory order, seen with its axes put back.
template <class Make>
Array in_order(const Shape& shape, const Dims& order, Make make) {
  return permute_dims(make(Layout{shape, shape}.permuted(order).shape), inverse_order(order));
}

template <class Make>
Array like(const Array& x, Make make) {
  const Dims order = x.layout().memory_order();
  return std::is_sorted(order.begin(), order.end()) ? make(x.shape())
                                                    : in_order(x.shape(), order, make);
}

}  // namespace

Array full(const Shape& shape, Scalar value, std::optional<DType> dtype, Device device,
           Order order) {
  const DType type = dtype ? *dtype : value.default_dtype();
  if (order == Order::row_major) return apply(primitive::Full{shape, type, device, value});
  return in_order(shape, axes_in(order, static_cast<int>(shape.size())),
                  [&](const Shape& nested) { return full(nested, value, type, device); });
}

Array zeros(const Shape& shape, std::optional<DType> dtype, Device device, Order order) {
  return full(shape, 0.0, dtype, device, order);
}
Array ones(const Shape& shape, std::optional<DType> dtype, Device device, Order order) {
  return full(shape, 1.0, dtype, device, order);
}

Array empty(const Shape& shape, std::optional<DType> dtype, Device device, Order order) {
  if (Tracer::current()) return zeros(shape, dtype, device, order);
  return allocate_array({dtype ? *dtype : default_float(), device,
                         Layout::dense(shape, axes_in(order, static_cast<int>(shape.size())))});
}

Array full_like(const Array& x, Scalar value, std::optional<DType> dtype) {
  return like(x, [&](const Shape& nested) {
    return full(nested, value, dtype.value_or(x.dtype()), x.device());
  });
}

Array zeros_like(const Array& x, std::optional<DType> dtype) { return full_like(x, 0, dtype); }
Array ones_like(const Array& x, std::optional<DType> dtype) { return full_like(x, 1, dtype); }

Array empty_like(const Array& x, std::optional<DType> dtype) {
  return like(
      x, [&](const Shape& nested) { return empty(nested, dtype.value_or(x.dtype()), x.device()); });
}

Array arange(Scalar start, std::optional<Scalar> stop, Scalar step, std::optional<DType> requested,
             Device device) {
  const Scalar end = stop ? *stop : std::exchange(start, 0);
  const bool is_integral = std::max({start.dtype(), end.dtype(), step.dtype()}) < float64;
  const DType dtype = requested ? *requested : is_integral ? int64 : default_float();
  const bool is_direct =
      dtype == compute_type(dtype) && is_kind(dtype, is_integral ? Kind::real : Kind::floating);
  const DType counted = is_direct ? dtype : is_integral ? int64 : float64;
  const std::int64_t count = count_steps(start, end, step, is_integral);
  if (counted == int64 && count > 0) {
    const __int128_t first = exact_integer(start);
    const __int128_t last = first + (count - 1) * exact_integer(step);
    if (std::max(first, last) > std::numeric_limits<std::int64_t>::max())
      fail<ValueError>("arange: integers of 2^63 or more need the dtype uint64");
  }
  return astype(apply(primitive::Iota{count, start, step, counted, device}), dtype, false);
}

Array from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype) {
  if (const std::int64_t needed = checked_size(shape) * item_size(dtype);
      needed != std::ssize(bytes)) {
    fail<ShapeError>("{} {} takes {} bytes, got {}", dtype, shape, needed, bytes.size());
  }
  return filled(shape, dtype,
                [&](std::byte* data) { std::copy(bytes.begin(), bytes.end(), data); });
}

Array from_memory(std::shared_ptr<void> first, const Shape& shape, const Dims& strides, DType dtype,
                  bool is_read_only, Device device) {
  checked_size(shape);
  if (strides.size() != shape.size())
    fail<ShapeError>("from_memory: shape {} cannot have strides {}", shape, strides);
  Layout layout{shape, strides};
  const auto [begin, end] = layout.span();
  layout.offset = -begin;
  void* address = static_cast<std::byte*>(first.get()) + begin * item_size(dtype);
  std::shared_ptr<void> lowest(std::move(first), address);
  // A trace cannot tell whether this memory is state that outlives the call, or is made afresh by
  // each.
  is_read_only |= Tracer::current() != nullptr;
  return make_array(
      {dtype, device, std::move(layout)},
      Storage::borrow(std::move(lowest), (end - begin) * item_size(dtype), is_read_only, device));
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
