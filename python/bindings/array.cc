// The `Array` class, but for its operators and gradients.

#include "bindings.h"
#include "buffers.h"

namespace plait::python {
namespace {

/// As Python does, clamps an integer that is too large.
std::optional<std::int64_t> slice_part(nb::handle part) {
  if (part.is_none()) return std::nullopt;
  const Py_ssize_t value = PyNumber_AsSsize_t(part.ptr(), nullptr);
  if (PyErr_Occurred()) throw nb::python_error();
  return value;
}

Index index_from(nb::handle term) {
  if (term.is_none()) return newaxis;
  if (term.is(Py_Ellipsis)) return ellipsis;
  if (PySlice_Check(term.ptr())) {
    const auto* slice = reinterpret_cast<PySliceObject*>(term.ptr());
    return Slice{slice_part(slice->start), slice_part(slice->stop),
                 slice_part(slice->step).value_or(1)};
  }
  const Array array = PyLong_Check(term.ptr()) ? Array() : as_array(term);
  const bool is_integer = array.is_null()
                              ? PyIndex_Check(term.ptr()) && !PyBool_Check(term.ptr())
                              : array.ndim() == 0 && is_kind(array.dtype(), Kind::integer);
  if (!is_integer)
    throw IndexError(
        "an index must be an integer, a slice, ... or None. To index with an array, use take");
  return slice_part(term).value();
}

Array subscript(const Array& self, nb::handle key) {
  if (!nb::isinstance<nb::tuple>(key)) return self[index_from(key)];
  SmallVector<Index, 6> indices;
  for (const nb::handle term : key) indices.push_back(index_from(term));
  return self.view(indices);
}

nb::object to_list(const Array& array) {
  if (array.ndim() == 0) return from_number(array.item());
  check_exportable(array);
  return nb::module_::import_("numpy").attr("asarray")(array).attr("tolist")();
}

nb::object to_numpy(nb::handle self, nb::handle dtype, nb::handle copy) {
  check_exportable(nb::cast<const Array&>(self));
  const nb::object shared = nb::module_::import_("numpy").attr("asarray")(self, dtype);
  return copy.is(Py_True) ? shared.attr("copy")() : shared;
}

std::int64_t length(const Array& self) {
  if (self.ndim() == 0) throw TypeError("an array of no axes has no length");
  return self.shape(0);
}

}  // namespace

nb::class_<Array> bind_array(nb::module_& m) {
  static std::array slots{PyType_Slot{Py_bf_getbuffer, reinterpret_cast<void*>(export_buffer)},
                          PyType_Slot{Py_bf_releasebuffer, reinterpret_cast<void*>(release_buffer)},
                          PyType_Slot{0, nullptr}};
  nb::class_<Array> array(m, "Array", nb::type_slots(slots.data()),
                          "An N-dimensional array. `asarray` makes one.");
  nb::implicitly_convertible<ArrayLike, Array>();
  array.attr("__array_priority__") = 100;  // So that `ndarray + array` comes here.

  array
      .def(
          "__init__", [](Array* self, const ArrayLike& source) { new (self) Array(source.array); },
          "source"_a)
      .def_prop_ro("dtype", &Array::dtype)
      .def_prop_ro("device", [](const Array& self) { return to_string(self.device()); })
      .def_prop_ro("shape", [](const Array& self) { return self.shape(); })
      .def_prop_ro("ndim", &Array::ndim)
      .def_prop_ro("size", &Array::size)
      .def_prop_ro("mT", matrix_transpose)
      .def_prop_ro("T",
                   [](const Array& self) {
                     return permute_dims(self, {1, 0});
                   })
      .def(
          "to_device",
          [](const Array& self, std::string_view device) {
            return self.to_device(Device::parse(device));
          },
          "device"_a)
      .def(
          "item", [](const Array& self) { return self.item(); },
          "The only element, as a Python number.")
      .def("tolist", to_list)
      .def("__array__", to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__bool__", &Array::item<bool>)
      .def("__float__", &Array::item<double>)
      .def("__int__", [](const Array& self) { return nb::int_(from_number(self.item())); })
      .def("__index__",
           [](const Array& self) {
             if (self.ndim() != 0 || !is_kind(self.dtype(), Kind::integer))
               throw TypeError("only an integer array of no axes is an index");
             return self.item<std::int64_t>();
           })
      .def("__len__", length)
      .def("__iter__",
           [](nb::handle self) {
             length(nb::cast<const Array&>(self));
             return nb::steal<nb::iterator>(PySeqIter_New(self.ptr()));
           })
      .def("__repr__", [](const Array& self) { return to_string(self); })
      .def("__format__",
           [](nb::handle self, const nb::str& format) {
             const nb::object shown = nb::len(format) == 0 ? nb::str(self) : self.attr("item")();
             return shown.attr("__format__")(format);
           })
      .def("__getitem__", subscript, "key"_a.none())
      .def(
          "__setitem__",
          [](const Array& self, nb::handle key, nb::handle value) {
            const Array array = as_array(value);
            subscript(self, key) = array.is_null() ? to_array(value, self.dtype()) : array;
          },
          "key"_a.none(), "value"_a);
  return array;
}

}  // namespace plait::python
