#include <algorithm>

#include "bindings.h"

namespace plait::python {
namespace {

/// There is one of these for each dtype.
struct DTypeObject {
  DType dtype;
};

std::array<nb::handle, dtype_table.size()> dtype_objects;

/// `set_default_float` has set the default for every thread. Entered as a context, it is for this
/// one alone.
struct DefaultFloatContext {
  DType before;
  DType dtype;
  std::shared_ptr<DefaultFloatScope> scope{};
};

DType dtype_of_argument(nb::handle object) {
  if (const std::optional<DType> dtype = as_dtype(object)) return *dtype;
  return to_array(object).dtype();
}

bool is_of_kind(DType dtype, nb::handle kind) {
  if (nb::isinstance<nb::tuple>(kind))
    return std::any_of(kind.begin(), kind.end(),
                       [&](nb::handle one) { return is_of_kind(dtype, one); });
  return nb::isinstance<nb::str>(kind) ? isdtype(dtype, nb::cast<std::string_view>(kind))
                                       : as_dtype(kind) == dtype;
}

DType result_type_of(const nb::args& arguments) {
  std::vector<OperandLike> held;
  for (const nb::handle argument : arguments) {
    const std::optional<Scalar> number = as_number(argument);
    held.push_back(number ? OperandLike{{}, *number}
                          : OperandLike{empty({0}, dtype_of_argument(argument)), {}});
  }
  if (held.empty()) throw TypeError("result_type: needs an array or a dtype");
  return result_type(std::vector<Operand>(held.begin(), held.end()));
}

void bind_dtype_class(nb::module_& m) {
  const auto name = [](const DTypeObject& self) { return to_string(self.dtype); };
  nb::class_<DTypeObject>(
      m, "DType", "The type of an array's elements. It equals the NumPy dtype of the same name.")
      .def_prop_ro("name", name)
      .def_prop_ro("itemsize", [](const DTypeObject& self) { return item_size(self.dtype); })
      // NumPy takes any object with one of these as a dtype.
      .def_prop_ro("__numpy_dtype__",
                   [name](const DTypeObject& self) {
                     return nb::module_::import_("numpy").attr("dtype")(name(self));
                   })
      .def_prop_ro("dtype",
                   [](nb::handle self) { return nb::object(self.attr("__numpy_dtype__")); })
      .def("__str__", name)
      .def("__reduce__", name)
      .def("__repr__",
           [name](const DTypeObject& self) { return "plait." + std::string(name(self)); })
      .def(
          "__eq__",
          [](const DTypeObject& self, nb::handle other) { return as_dtype(other) == self.dtype; },
          "other"_a.none())
      .def("__hash__", [](const DTypeObject& self) { return static_cast<int>(self.dtype); });
  for (std::size_t i = 0; i < dtype_table.size(); ++i) {
    m.attr(dtype_table[i].name.data()) = dtype_objects[i] =
        nb::cast(DTypeObject{static_cast<DType>(i)}).release();
  }
}

void bind_ranges(nb::module_& m) {
  nb::class_<FloatInfo>(m, "FloatInfo", "The limits of a floating dtype.")
      .def_ro("dtype", &FloatInfo::dtype)
      .def_ro("bits", &FloatInfo::bits)
      .def_ro("eps", &FloatInfo::eps)
      .def_ro("max", &FloatInfo::max)
      .def_ro("min", &FloatInfo::min)
      .def_ro("smallest_normal", &FloatInfo::smallest_normal);
  nb::class_<IntegerInfo>(m, "IntegerInfo", "The limits of an integer dtype.")
      .def_ro("dtype", &IntegerInfo::dtype)
      .def_ro("bits", &IntegerInfo::bits)
      .def_ro("min", &IntegerInfo::min)
      .def_ro("max", &IntegerInfo::max);
  m.def(
      "finfo", [](nb::handle type) { return finfo(dtype_of_argument(type)); },
      "The limits of a floating dtype, or of an array's.");
  m.def(
      "iinfo", [](nb::handle type) { return iinfo(dtype_of_argument(type)); },
      "The limits of an integer dtype, or of an array's.");
}

}  // namespace

nb::object from_dtype(DType dtype) {
  return nb::borrow(dtype_objects[static_cast<std::size_t>(dtype)]);
}

std::optional<DType> as_dtype(nb::handle object) {
  if (Py_TYPE(object.ptr()) == Py_TYPE(dtype_objects[0].ptr()))
    return nb::inst_ptr<DTypeObject>(object)->dtype;
  if (object.is(reinterpret_cast<PyObject*>(&PyFloat_Type))) return default_float();
  if (object.is(reinterpret_cast<PyObject*>(&PyComplex_Type))) return complex_type(default_float());
  std::string name;
  succeeds([&] {
    const bool is_numpy =
        PyType_Check(object.ptr()) || (!plait_array(object) && nb::hasattr(object, "byteorder"));
    return nb::try_cast(
        is_numpy ? nb::object(nb::module_::import_("numpy").attr("dtype")(object).attr("name"))
                 : nb::borrow(object),
        name);
  });
  for (std::size_t i = 0; i < dtype_table.size(); ++i) {
    if (dtype_table[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

void bind_dtypes(nb::module_& m) {
  bind_dtype_class(m);
  bind_ranges(m);
  m.def(
      "can_cast", [](nb::handle from, DType to) { return can_cast(dtype_of_argument(from), to); },
      "Whether promotion can lead from one dtype to the other with every value intact.");
  m.def("isdtype", is_of_kind, "dtype"_a, "kind"_a,
        "Whether a dtype is of a kind, such as 'integral', or of any in a tuple.");
  m.def("result_type", result_type_of,
        "The dtype of arithmetic on these arrays, dtypes and numbers.");

  nb::class_<DefaultFloatContext>(m, "DefaultFloatScope")
      .def("__enter__",
           [](DefaultFloatContext& self) {
             set_default_float(self.before);
             self.scope = std::make_shared<DefaultFloatScope>(self.dtype);
           })
      .def("__exit__", [](DefaultFloatContext& self, const nb::args&) { self.scope.reset(); });
  m.def("default_float", default_float, "The dtype of new floating arrays.");
  m.def(
      "set_default_float",
      [](DType dtype) {
        return DefaultFloatContext{set_default_float(dtype), dtype};
      },
      "dtype"_a,
      "Sets the dtype of new floating arrays. In a `with` statement, it is for that block alone.");
}

}  // namespace plait::python
