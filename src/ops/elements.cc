// The methods that take an array's elements out of the library.

#include <fmt/format.h>

#include "core/storage.h"
#include "ir/evaluate.h"

namespace plait {
namespace {

constexpr std::int64_t max_printed_in_full = 1000;
constexpr std::int64_t printed_at_each_end = 3;

std::string element_text(DType dtype, const std::byte* element) {
  const Scalar value = Scalar::load(dtype, element);
  if (dtype == bool_) return value.as<bool>() ? "True" : "False";
  if (dtype == float32) return fmt::format("{}", value.as<float>());
  if (dtype == float64) return fmt::format("{}", value.as<double>());
  return dtype == uint64 ? std::to_string(value.as<std::uint64_t>()) : std::to_string(value.bits());
}

void print(const Array& x, const std::byte* first, int axis, std::string& out) {
  if (axis == x.ndim()) {
    out += element_text(x.dtype(), first);
    return;
  }
  const std::string separator =
      axis + 1 == x.ndim() ? ", " : ",\n" + std::string(axis + 1 + std::size("Array(") - 1, ' ');
  const std::int64_t size = x.shape()[axis];
  out += '[';
  for (std::int64_t i = 0; i < size; ++i) {
    if (i > 0) out += separator;
    if (i == printed_at_each_end && size > 2 * printed_at_each_end &&
        x.size() > max_printed_in_full) {
      out += "..." + separator;
      i = size - printed_at_each_end;
    }
    print(x, first + i * x.layout().strides[axis] * item_size(x.dtype()), axis + 1, out);
  }
  out += ']';
}

}  // namespace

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

std::shared_ptr<void> Array::share_memory() const {
  const std::byte* first = read_on_host(*this, "share_memory");
  return {Storage::share(body().storage), const_cast<std::byte*>(first)};
}

Array Array::to_device(Device target) const {
  if (target != device()) fail<DeviceError>("{} is not available: this build has no CUDA", target);
  return *this;
}

std::string to_string(const Array& x) {
  if (x.is_traced()) return text("Array(traced {})", x.type());
  if (x.size() == 0) return text("Array([], shape={}, dtype={})", x.shape(), x.dtype());
  std::string out = "Array(";
  print(x, read_on_host(x, "to_string"), 0, out);
  return text("{}, dtype={})", out, x.dtype());
}

}  // namespace plait
