// The methods of `Array` that take its elements out of the library, or stand for a function.

#include "core/storage.h"
#include "ir/evaluate.h"
#include "plait/ops/movement.h"
#include "plait/ops/reduction.h"

namespace plait {

Scalar Array::item() const {
  const std::byte* element = read_on_host(*this, "item");
  if (size() != 1) fail<ShapeError>("item: needs an array of one element, got shape {}", shape());
  return Scalar::load(dtype(), element);
}

void Array::copy_to(DType target_dtype, void* target) const {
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
  const std::byte* first = read_on_host(*this, "share_memory");
  return {Storage::share(body().storage), const_cast<std::byte*>(first)};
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
  if (target != device()) fail<DeviceError>("{} is not available: this build has no CUDA", target);
  return *this;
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
