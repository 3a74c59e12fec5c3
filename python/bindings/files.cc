// Array files.

#include <nanobind/stl/filesystem.h>

#include "bindings.h"

namespace plait::python {
namespace {

using Path = std::filesystem::path;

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

void bind_files(nb::module_& m) {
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
}

}  // namespace plait::python
