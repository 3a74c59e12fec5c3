// Devices, and the precision of their products.

#include <algorithm>

#include "scopes.h"

namespace plait::python {
namespace {

constexpr std::array<std::string_view, 4> precision_names{"float32", "tf32", "bfloat16", "float16"};

using DeviceContext = Context<DeviceScope, Device>;

void set_precision(std::string_view name) {
  const auto* found = std::ranges::find(precision_names, name);
  if (found == precision_names.end())
    throw ValueError("the precision must be 'float32', 'tf32', 'bfloat16' or 'float16'");
  set_product_precision(static_cast<ProductPrecision>(found - precision_names.begin()));
}

}  // namespace

void bind_devices(nb::module_& m) {
  m.def("devices", devices, WithoutGil(), "'cpu', and then each GPU that can be used.");
  m.def("synchronize", synchronize, "device"_a = nb::none(), WithoutGil(),
        "Waits for the work that is queued on a device. Reading an array needs no such call.");
  m.def("default_device", default_device,
        "Where this thread's new arrays go, unless they are given a device.");
  DeviceContext::bind(m, "DeviceScope");
  m.def(
      "on_device", [](std::string_view device) { return DeviceContext{Device::parse(device)}; },
      "device"_a, "A context in which `device` is this thread's default.");

  m.def(
      "product_precision", [] { return precision_names[static_cast<int>(product_precision())]; },
      "What `set_product_precision` last set.");
  m.def("set_product_precision", set_precision, "precision"_a,
        "What a GPU rounds the float32 operands of products and convolutions to: 'float32', which "
        "it starts as, 'tf32', 'bfloat16' or 'float16'.");
}

}  // namespace plait::python
