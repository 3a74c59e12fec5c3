// Array files and ONNX models.

#include <nanobind/stl/filesystem.h>

#include "bindings.h"

namespace plait::python {
namespace {

using Path = std::filesystem::path;

nb::object shape_of(const onnx::TensorInfo& info) {
  if (!info.shape) return nb::none();
  nb::list sizes;
  for (const auto& [size, name] : *info.shape)
    sizes.append(size || name.empty() ? nb::cast(size) : nb::cast(name));
  return nb::tuple(sizes);
}

void bind_onnx(nb::module_& m) {
  using onnx::Model;
  using onnx::TensorInfo;
  nb::class_<TensorInfo>(m, "TensorInfo", "What a model declares about an input or output.")
      .def_ro("name", &TensorInfo::name)
      .def_ro("dtype", &TensorInfo::dtype)
      .def_prop_ro("shape", shape_of, "A free size is its name, or None.")
      .def("__repr__", [](const TensorInfo& self) { return self.name + ": " + to_string(self); });
  nb::class_<Model>(m, "Model", "A function on arrays, read from an ONNX file.")
      .def_prop_ro("inputs", &Model::inputs)
      .def_prop_ro("outputs", &Model::outputs)
      .def_prop_ro(
          "parameters", [](const Model& self) { return to_dict(self.parameters()); },
          "The weights. Runs see writes to them.")
      .def(
          "run",
          [](const Model& self, const ObjectDict& inputs) {
            const NamedArrays arrays = from_dict(inputs);
            return to_dict(without_gil([&] { return self.run(arrays); }));
          },
          "inputs"_a, "Takes every input by name, and gives the outputs in their order.");
  m.def("load", onnx::load, "path"_a, WithoutGil(),
        "Reads a model. An operator that is not supported is refused now.");
}

}  // namespace

NamedArrays from_dict(const nb::dict& items) {
  NamedArrays arrays;
  arrays.reserve(items.size());
  for (const auto [name, value] : items) {
    if (!nb::isinstance<nb::str>(name)) throw TypeError("the names of arrays must be strings");
    arrays.emplace_back(nb::cast<std::string>(name), to_array(value));
  }
  return arrays;
}

ArrayDict to_dict(const NamedArrays& arrays) {
  nb::dict items;
  for (const auto& [name, array] : arrays) items[nb::cast(name)] = array;
  return items;
}

void bind_files(nb::module_& m, nb::module_& onnx) {
  m.def(
      "load",
      [](const Path& path) -> nb::typed<nb::object, nb::any> {
        if (path.extension() == ".npz" || path.extension() == ".safetensors")
          return to_dict(without_gil([&] { return load_all(path); }));
        return nb::cast(without_gil([&] { return load(path); }));
      },
      "path"_a, "An array from a .npy file, or a dict of them from a .npz or .safetensors file.");
  m.def(
      "save",
      [](const Path& path, nb::handle contents) {
        const auto write = [&](const auto& arrays) { without_gil([&] { save(path, arrays); }); };
        nb::isinstance<nb::dict>(contents) ? write(from_dict(nb::borrow<nb::dict>(contents)))
                                           : write(to_array(contents));
      },
      "path"_a, "array_or_dict"_a,
      "Writes an array to a .npy file, or a dict of them to a .npz or .safetensors file, "
      "atomically.");
  bind_onnx(onnx);
}

}  // namespace plait::python
