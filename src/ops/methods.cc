// The methods of `Array` that take its elements out of the library, or stand for a function.

#include <algorithm>

#include "core/accelerator.h"
#include "core/storage.h"
#include "ir/evaluate.h"
#include "ops/apply.h"
#include "plait/ops/movement.h"
#include "plait/ops/reduction.h"

namespace plait {
namespace {

/// An array on the CPU with the elements of `x`, for reading now. A small part of a large array on
/// a GPU comes alone.
Array on_host(const Array& x, std::string_view op) {
  const Storage& storage = storage_of(x, op);
  if (storage.bytes() > 4 * x.nbytes() + (1 << 20) && !storage.is_current_on(cpu))
    return evaluate(primitive::Transfer{cpu}, {&x});
  return make_array({x.dtype(), cpu, x.layout()}, x.body().storage);
}

std::shared_ptr<void> first_element(const Array& x, const std::shared_ptr<void>& memory) {
  return {memory, static_cast<std::byte*>(memory.get()) + x.layout().offset * x.itemsize()};
}

}  // namespace

Scalar Array::item() const {
  if (size() != 1 && !is_traced())
    fail<ShapeError>("item: needs an array of one element, got shape {}", shape());
  return device() == cpu ? Scalar::load(dtype(), read_on_host(*this, "item"))
                         : on_host(*this, "item").item();
}

void Array::copy_to(DType target_dtype, void* target) const {
  if (device() != cpu) return on_host(*this, "to_vector").copy_to(target_dtype, target);
  const std::byte* first = read_on_host(*this, "to_vector");
  const std::int64_t bytes = size() * item_size(target_dtype);
  if (target_dtype == dtype() && layout().is_row_major()) {
    std::copy_n(first, bytes, static_cast<std::byte*>(target));
    return;
  }
  const Array out = make_array({target_dtype, cpu, Layout::row_major(shape())},
                               Storage::borrow({std::shared_ptr<void>(), target}, bytes, false));
  evaluate_into(primitive::Copy{target_dtype, {}}, {this}, out);
}

const void* Array::data() const { return read_on_host(*this, "data"); }

std::shared_ptr<void> Array::share_memory() const {
  storage_of(*this, "share_memory");
  return first_element(*this, Storage::share(body().storage, cpu));
}

std::shared_ptr<void> Array::share_device_memory(std::optional<std::intptr_t> stream) const {
  storage_of(*this, "share_device_memory");
  const std::shared_ptr<void> memory = Storage::share(body().storage, device());
  if (stream) accelerator_of(device()).hand_over(*stream);
  return first_element(*this, memory);
}

bool Array::can_share_memory(Device side) const {
  return storage_of(*this, "share_memory").can_share(side);
}

bool Array::is_current_on(Device side) const {
  return storage_of(*this, "is_current_on").is_current_on(side);
}

void* Array::checked_data(DType wanted, bool is_written) const {
  const std::byte* first = read_on_host(*this, "span");
  if (wanted != dtype()) fail<TypeError>("span: the array is {}, not {}", dtype(), wanted);
  if (!is_contiguous())
    fail<ShapeError>("span: needs row-major elements, but {} has strides {}. Copy it first",
                     shape(), layout().strides);
  if (is_written) body().storage->share_for_good();
  return const_cast<std::byte*>(first);
}

Array Array::to_device(Device target) const& {
  if (target == device()) return *this;
  accelerator_of(target);  // Under a trace too, it must be available.
  Array moved = apply(primitive::Transfer{target}, *this);
  moved.body().is_weak = body().is_weak;
  return moved;
}

bool Array::is_contiguous(Order order) const {
  return (order == Order::row_major ? layout() : layout().permuted(axes_in(order, ndim())))
      .is_row_major();
}

Array Array::sum(const Axes& axis, bool keep_dims) const {
  return plait::sum(*this, axis, keep_dims);
}
Array Array::mean(const Axes& axis, bool keep_dims) const {
  return plait::mean(*this, axis, keep_dims);
}
Array Array::reshape(const Shape& new_shape) const { return plait::reshape(*this, new_shape); }
Array Array::astype(DType new_dtype) const { return plait::astype(*this, new_dtype); }
Array Array::copy(Order order) const { return plait::copy(*this, order); }

}  // namespace plait
