#include "bindings.h"

namespace plait::python {

void bind_types(nb::module_& m) {
  nb::enum_<DType> dtype(m, "DType", "The type of an array's elements.");
  for (std::size_t i = 0; i < dtype_table.size(); ++i)
    dtype.value(dtype_table[i].name.data(), static_cast<DType>(i));
  dtype.export_values()
      .def("__str__", [](DType self) { return to_string(self); })
      .def("__repr__", [](DType self) { return "plait." + std::string(to_string(self)); });

  m.def("default_float", default_float, "The dtype of new floating arrays.");
  m.def("set_default_float", set_default_float, "dtype"_a);
}

}  // namespace plait::python
