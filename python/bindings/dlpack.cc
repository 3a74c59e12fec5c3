#include "dlpack.h"

#include <nanobind/ndarray.h>

namespace plait::python {
namespace {

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  constexpr std::array by_kind{Code::Bool, Code::Int, Code::UInt, Code::Float, Code::Complex};
  const Code code = dtype == bfloat16        ? Code::Bfloat
                    : dtype == float8_e4m3fn ? Code::Float8_E4M3FN
                    : dtype == float8_e5m2
                        ? Code::Float8_E5M2
                        : by_kind[std::countr_zero(static_cast<unsigned>(info(dtype).kind))];
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * item_size(dtype)), 1};
}

template <class Tensor>
Array view_of(const Tensor& tensor, bool is_read_only) {
  if (tensor.device_type() != nb::device::cpu::value)
    throw DeviceError("only an array on the CPU can be shared. Move it there first");
  std::size_t row = 0;
  while (row < dtype_table.size() && dlpack_type(static_cast<DType>(row)) != tensor.dtype()) ++row;
  if (row == dtype_table.size()) throw TypeError("Plait has no dtype for this array's elements");
  const Shape shape(tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim());
  const Dims strides(tensor.stride_ptr(), tensor.stride_ptr() + tensor.ndim());
  const std::shared_ptr<Tensor> owner(new Tensor(tensor), [](Tensor* held) {
    if (nb::is_alive()) delete held;
  });
  return from_memory({owner, const_cast<void*>(tensor.data())}, shape, strides,
                     static_cast<DType>(row), is_read_only);
}

template <class... Access>
nb::object exporter(const Array& array) {
  auto memory = std::make_unique<std::shared_ptr<void>>(array.share_memory());
  void* data = memory->get();
  const nb::capsule owner(memory.release(), [](void* held) noexcept {
    delete static_cast<std::shared_ptr<void>*>(held);
  });
  const SmallVector<std::size_t, 6> shape(array.shape().begin(), array.shape().end());
  return nb::cast(nb::ndarray<nb::array_api, Access...>(
                      data, shape.size(), shape.data(), owner, array.layout().strides.data(),
                      dlpack_type(array.dtype()), nb::device::cpu::value),
                  nb::rv_policy::reference);
}

}  // namespace

Array import_dlpack(nb::handle object) {
  // Asked for here, so that the source's own error is the one that is raised.
  const auto capsule = [&] {
    return object.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0));
  };
  const nb::object first = capsule();
  // Only a versioned capsule says whether it may be written to.
  const bool is_versioned = PyCapsule_IsValid(first.ptr(), "dltensor_versioned") != 0;
  if (nb::ndarray<> tensor; is_versioned && nb::try_cast(first, tensor, false))
    return view_of(tensor, false);
  return view_of(nb::cast<nb::ndarray<nb::ro>>(first, false), true);
}

nb::object export_dlpack(const Array& array, const nb::kwargs& options) {
  if (options.get("copy", nb::none()).is(Py_True)) {
    options["copy"] = nb::none();
    return export_dlpack(array.copy(), options);
  }
  const bool is_read_only = array.is_read_only() || array.layout().is_broadcast();
  if (is_read_only && options.get("max_version", nb::none()).is_none()) {
    throw nb::buffer_error(
        "a read-only array needs DLPack 1.0 or later, which can mark it so. Copy it first");
  }
  return (is_read_only ? exporter<nb::ro>(array) : exporter<>(array)).attr("__dlpack__")(**options);
}

}  // namespace plait::python
