// ONNX models.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include <algorithm>

#include "values.h"

namespace plait::python {
namespace {

using onnx::Model;
using onnx::TensorInfo;
using Names = std::vector<std::string>;

nb::object shape_of(const TensorInfo& info) {
  if (!info.shape) return nb::none();
  nb::list sizes;
  for (const auto& [size, name] : *info.shape)
    sizes.append(size || name.empty() ? nb::cast(size) : nb::cast(name));
  return nb::tuple(sizes);
}

/// A list is an array's elements, unless the model wants a sequence.
Value input_from(const Model& model, const std::string& name, nb::handle object) {
  if (object.is_none()) return {};
  const auto is_sequence = [&](const TensorInfo& info) {
    return info.is_sequence && info.name == name;
  };
  if (!is_list(object) || std::ranges::none_of(model.inputs(), is_sequence))
    return to_array(object);
  std::vector<Array> items;
  for (const nb::handle item : object) items.push_back(to_array(item));
  return to_value(items);
}

ObjectDict run(const Model& model, const ObjectDict& inputs, const std::optional<Names>& outputs) {
  onnx::NamedValues given;
  given.reserve(inputs.size());
  for (const auto [key, object] : inputs) {
    if (!nb::isinstance<nb::str>(key)) throw TypeError("the names of inputs must be strings");
    const auto name = nb::cast<std::string>(key);
    given.emplace_back(name, input_from(model, name, object));
  }
  nb::dict results;
  for (const auto& [name, value] :
       without_gil([&] { return model.run_values(given, outputs.value_or(Names())); }))
    results[nb::cast(name)] = to_python(value);
  return results;
}

void export_function(
    nb::handle f, nb::handle args, const std::filesystem::path& path,
    const std::optional<Names>& input_names, const std::optional<Names>& output_names,
    const std::optional<std::map<std::string, std::map<int, std::string>>>& free_axes,
    const std::optional<ObjectDict>& parameters) {
  onnx::ExportOptions options{input_names.value_or(Names()), output_names.value_or(Names())};
  if (free_axes) options.free_axes = *free_axes;
  if (parameters) {
    options.parameters = from_dict(*parameters);
  } else if (nb::hasattr(f, "state_dict")) {
    options.parameters = from_dict(nb::cast<nb::dict>(f.attr("state_dict")()));
  }
  const Value given = from_python(args);
  const Tuple arguments = is_list(args) ? given.get<Tuple>() : Tuple("tuple", {given});
  without_gil(
      [&, call = Callback(f).spread()] { onnx::export_function(call, arguments, path, options); });
}

}  // namespace

void bind_onnx(nb::module_& m) {
  nb::class_<TensorInfo>(m, "TensorInfo", "What a model declares about an input or output.")
      .def_ro("name", &TensorInfo::name)
      .def_ro("dtype", &TensorInfo::dtype)
      .def_prop_ro("shape", shape_of, "A free size is its name, or None.")
      .def_ro("is_sequence", &TensorInfo::is_sequence, "Whether it is a list of such arrays.")
      .def_ro("is_optional", &TensorInfo::is_optional, "Whether it may be None.")
      .def("__repr__", [](const TensorInfo& self) { return self.name + ": " + to_string(self); });
  nb::class_<Model>(m, "Model", "A function on arrays, read from an ONNX file.")
      .def_prop_ro("inputs", &Model::inputs)
      .def_prop_ro("outputs", &Model::outputs)
      .def_prop_ro(
          "parameters", [](const Model& self) { return to_dict(self.parameters()); },
          "The weights. Runs see writes to them.")
      .def(
          "run", run, "inputs"_a, "outputs"_a = nb::none(),
          "Takes every input by name. Gives the named outputs, or else all of them in their order.")
      .def(
          "save", [](const Model& self, const std::filesystem::path& path) { self.save(path); },
          "path"_a, WithoutGil(),
          "Writes the graph that was loaded, with the parameters as they are now.");

  using Threads = std::optional<int>;
  m.def(
      "load",
      [](const nb::bytes& bytes, Threads threads, Device device) {
        const std::span view(static_cast<const std::byte*>(bytes.data()), bytes.size());
        return without_gil([&] { return onnx::load(view, {threads, device}); });
      },
      "path"_a, "threads"_a = nb::none(), "device"_a = nb::none());
  m.def(
      "load",
      [](const std::filesystem::path& path, Threads threads, Device device) {
        return onnx::load(path, {threads, device});
      },
      "path"_a, "threads"_a = nb::none(), "device"_a = nb::none(), WithoutGil(),
      "Reads a model from a file, or from bytes. An operator that is not supported is refused now. "
      "`threads` limits those that one run may use. It runs on `device`, and its outputs stay "
      "there.");
  m.def("export", export_function, "f"_a, "args"_a, "path"_a, nb::kw_only(),
        "input_names"_a = nb::none(), "output_names"_a = nb::none(), "free_axes"_a = nb::none(),
        "parameters"_a = nb::none(),
        "Writes what `f(*args)` does as an ONNX model. `free_axes` names the axes whose sizes may "
        "change, as in `{'x': {0: 'batch'}}`. `parameters` names the arrays that `f` captures, and "
        "defaults to a "
        "module's `state_dict()`.");
  m.def("supported_operators", onnx::supported_operators,
        "The names of the operators that Plait has.");
}

}  // namespace plait::python
