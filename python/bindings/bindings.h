#pragma once

// What the files of the Python module share.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <plait/plait.h>

#include "casters.h"

namespace plait::python {

using namespace nb::literals;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
/// An object whose type the stubs leave open.
using Any = nb::typed<nb::object, nb::any>;
using MaybeArray = std::optional<Array>;
using MaybeDType = std::optional<DType>;
using MaybeDevice = std::optional<Device>;
using MaybeOperand = std::optional<OperandLike>;

inline Array or_null(const MaybeArray& array) { return array.value_or(Array()); }
inline std::optional<Operand> borrowed(const MaybeOperand& operand) {
  return operand ? std::optional<Operand>(*operand) : std::nullopt;
}

template <class F>
auto without_gil(const F& f) {
  const nb::gil_scoped_release released;
  return f();
}

/// Several arrays, as a tuple.
using Arrays = nb::typed<nb::tuple, Array, nb::ellipsis>;
Arrays to_tuple(std::vector<Array> arrays);

using ArrayDict = nb::typed<nb::dict, nb::str, Array>;
using ObjectDict = nb::typed<nb::dict, nb::str, nb::any>;
NamedArrays from_dict(const nb::dict& items);
ArrayDict to_dict(const NamedArrays& arrays);

template <class T>
void bind_state_dict(nb::class_<T>& bound) {
  bound
      .def(
          "state_dict", [](const T& self) { return to_dict(self.state_dict()); },
          "The arrays of its state themselves, and not copies.")
      .def(
          "load_state_dict",
          [](const T& self, const ObjectDict& state) { self.load_state_dict(from_dict(state)); },
          "state_dict"_a);
}

/// Makes a named tuple class in a module, and gives the function that fills one.
class NamedResult {
 public:
  NamedResult(nb::module_& m, const char* name, const char* fields);
  Any operator()(std::vector<Array> arrays) const;

 private:
  nb::handle type_;
};

/// Binds a function of one array, whose result has two fields.
template <class F>
void bind_pair(nb::module_& m, const char* name, F f, NamedResult result, const char* doc) {
  m.def(
      name,
      [f, result](const Array& x) {
        const auto [first, second] = without_gil([&] { return f(x); });
        return result({first, second});
      },
      doc);
}

/// No list is taken for a parameter, since an update of its copy would be lost.
std::vector<Array> parameters_from(nb::handle objects);
std::vector<Array> gradients_from(const std::vector<MaybeArray>& given);

using CheckpointFunction = void (*)(const Path&, const std::vector<CheckpointPart>&);
void bind_checkpoint_function(nb::module_& m, const char* name, CheckpointFunction f,
                              const char* doc);

void bind_errors(nb::module_& m);
void bind_dtypes(nb::module_& m);
nb::class_<Array> bind_array(nb::module_& m);
void bind_subscripts(nb::class_<Array>& array);
void bind_pointwise(nb::module_& m, nb::module_& nn, nb::class_<Array>& array);
void bind_creation(nb::module_& m);
void bind_manipulation(nb::module_& m, nb::class_<Array>& array);
void bind_reductions(nb::module_& m, nb::class_<Array>& array);
void bind_searching(nb::module_& m);
void bind_linalg(nb::module_& m, nb::module_& linalg);
void bind_fft(nb::module_& m);
void bind_random(nb::module_& m);
void bind_runtime(nb::module_& m);
void bind_limits(nb::module_& m);
void bind_devices(nb::module_& m);
void bind_gradients(nb::module_& m, nb::class_<Array>& array);
void bind_transforms(nb::module_& m);
void bind_networks(nb::module_& nn, nb::module_& init);
void bind_optim(nb::module_& m);
void bind_checkpoints(nb::module_& m);
void bind_data(nb::module_& m);
void bind_distributed(nb::module_& m);
void bind_files(nb::module_& m);
void bind_graph(nb::module_& m);
void bind_onnx(nb::module_& m);
void bind_registry(nb::module_& m);

/// The slots through which the operators of `Array` skip nanobind's dispatch.
std::vector<PyType_Slot> operator_slots();
/// The slot of `x[key]`.
PyObject* get_item(PyObject* self, PyObject* key) noexcept;
/// Sets Python's error from the exception that is being handled.
void set_python_error() noexcept;

}  // namespace plait::python
