#include "dlpack.h"

#include <algorithm>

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

/// `DLManagedTensor` and `DLManagedTensorVersioned`, and the names of their capsules.
struct Legacy {
  static constexpr auto unused = "dltensor";
  static constexpr auto used = "used_dltensor";
  /// It cannot say, so it may be.
  static bool is_read_only() { return true; }

  nb::dlpack::dltensor tensor;
  void* context;
  void (*deleter)(Legacy*);
};

struct Versioned {
  static constexpr auto unused = "dltensor_versioned";
  static constexpr auto used = "used_dltensor_versioned";
  bool is_read_only() const { return (flags & 1) != 0; }

  std::uint32_t major;
  std::uint32_t minor;
  void* context;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;
};

DType dtype_from(nb::dlpack::dtype type) {
  static const auto types = [] {
    std::array<nb::dlpack::dtype, dtype_table.size()> all;
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = dlpack_type(static_cast<DType>(i));
    return all;
  }();
  const auto* found = std::find(types.begin(), types.end(), type);
  if (found == types.end()) throw TypeError("Plait has no dtype for this array's elements");
  return static_cast<DType>(found - types.begin());
}

Device device_from(int type, int index) {
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return cpu;
  if (type == nb::device::cuda::value)
    return {Device::Kind::cuda, static_cast<std::uint8_t>(index)};
  throw DeviceError("only an array on the CPU or on an NVIDIA GPU can be shared. Move it first");
}

/// Nothing if the consumer asks for no ordering. None stands for CUDA's legacy default stream.
std::optional<std::intptr_t> stream_from(nb::handle stream) {
  const auto number = stream.is_none() ? 1 : nb::cast<std::intptr_t>(stream);
  return number == -1 ? std::nullopt : std::optional(number);
}

/// Takes the tensor over from its capsule, which frees it if this throws first.
template <class Managed>
Array view_of(nb::handle capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::unused));
  if (!managed) throw nb::python_error();
  if constexpr (std::is_same_v<Managed, Versioned>) {
    if (managed->major != 1) throw UnsupportedError("Plait has version 1 of DLPack");
  }
  const nb::dlpack::dltensor& tensor = managed->tensor;
  const Device device = device_from(tensor.device.device_type, tensor.device.device_id);
  const DType dtype = dtype_from(tensor.dtype);
  const Shape shape(tensor.shape, tensor.shape + tensor.ndim);
  const Dims strides = tensor.strides ? Dims(tensor.strides, tensor.strides + tensor.ndim)
                                      : Layout::row_major(shape).strides;
  PyCapsule_SetName(capsule.ptr(), Managed::used);
  const auto release = [managed, device](void*) {
    // Its owner would hand the memory out again, under any work that is still queued.
    if (device != cpu) succeeds([&] { return synchronize(device), true; });
    if (managed->deleter && nb::is_alive()) managed->deleter(managed);  // It takes the GIL itself.
  };
  return from_memory({static_cast<std::byte*>(tensor.data) + tensor.byte_offset, release}, shape,
                     strides, dtype, managed->is_read_only(), device);
}

template <class... Access>
nb::object exporter(const Array& array, nb::handle stream) {
  const auto [type, index] = dlpack_device(array.device());
  auto memory = std::make_unique<std::shared_ptr<void>>(
      array.device() == cpu ? array.share_memory()
                            : array.share_device_memory(stream_from(stream)));
  void* data = memory->get();
  const nb::capsule owner(memory.release(), [](void* held) noexcept {
    delete static_cast<std::shared_ptr<void>*>(held);
  });
  const SmallVector<std::size_t, 6> shape(array.shape().begin(), array.shape().end());
  return nb::cast(nb::ndarray<nb::array_api, Access...>(data, shape.size(), shape.data(), owner,
                                                        array.layout().strides.data(),
                                                        dlpack_type(array.dtype()), type, index),
                  nb::rv_policy::reference);
}

}  // namespace

std::pair<int, int> dlpack_device(Device device) {
  return {device == cpu ? nb::device::cpu::value : nb::device::cuda::value, device.index};
}

Array import_dlpack(nb::handle object) {
  using namespace nb::literals;
  const nb::object export_from = object.attr("__dlpack__");
  const nb::object place = object.attr("__dlpack_device__")();
  const Device device = device_from(nb::cast<int>(nb::int_(place[0])), nb::cast<int>(place[1]));
  static const nb::handle version = nb::make_tuple(1, 0).release();
  const nb::object capsule =
      device == cpu ? export_from("max_version"_a = version)
                    : export_from("max_version"_a = version, "stream"_a = stream_of(device));
  return PyCapsule_IsValid(capsule.ptr(), Versioned::unused) != 0 ? view_of<Versioned>(capsule)
                                                                  : view_of<Legacy>(capsule);
}

nb::object export_dlpack(const Array& array, const nb::kwargs& options) {
  if (const nb::object place = options.get("dl_device", nb::none());
      array.device() != cpu && place.equal(nb::make_tuple(nb::device::cpu::value, 0))) {
    if (options.get("copy", nb::none()).is(Py_False))
      throw nb::buffer_error("moving to the CPU needs a copy");
    options["copy"] = nb::none();
    return export_dlpack(array.to_device(cpu), options);
  }
  if (options.get("copy", nb::none()).is(Py_True)) {
    options["copy"] = nb::none();
    return export_dlpack(array.copy(), options);
  }
  const bool is_read_only = array.is_read_only() || array.layout().is_broadcast();
  if (is_read_only && options.get("max_version", nb::none()).is_none()) {
    throw nb::buffer_error(
        "a read-only array needs DLPack 1.0 or later, which can mark it so. Copy it first");
  }
  const nb::object stream = options.get("stream", nb::none());
  return (is_read_only ? exporter<nb::ro>(array, stream) : exporter<>(array, stream))
      .attr("__dlpack__")(**options);
}

}  // namespace plait::python
