// Array files.

#include <nanobind/stl/filesystem.h>

#include "bindings.h"

namespace plait::python {

void bind_files(nb::module_& m) {
  m.def(
      "load",
      [](const std::filesystem::path& path) -> Any {
        if (path.extension() == ".npz" || path.extension() == ".safetensors")
          return to_dict(without_gil([&] { return load_all(path); }));
        return nb::cast(without_gil([&] { return load(path); }));
      },
      "path"_a, "An array from a .npy file, or a dict of them from a .npz or .safetensors file.");
  m.def(
      "save",
      [](const std::filesystem::path& path, nb::handle contents) {
        const auto write = [&](const auto& arrays) { without_gil([&] { save(path, arrays); }); };
        nb::isinstance<nb::dict>(contents) ? write(from_dict(nb::borrow<nb::dict>(contents)))
                                           : write(to_array(contents));
      },
      "path"_a, "array_or_dict"_a,
      "Writes an array to a .npy file, or a dict of them to a .npz or .safetensors file, "
      "atomically.");
}

}  // namespace plait::python
