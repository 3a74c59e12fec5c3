#pragma once

// How Plait's small types look from Python.

#include <nanobind/nanobind.h>
#include <plait/plait.h>

namespace nb = nanobind;

namespace plait::python {

/// A Python bool, int or float, or else nothing.
std::optional<Scalar> as_number(nb::handle object);
nb::object from_number(Scalar number);

/// A Plait array, or a view of an object with the buffer protocol, such as a NumPy array. Otherwise
/// null.
Array as_array(nb::handle object);
/// The same, but numbers and nested lists are copied, and anything else throws.
Array to_array(nb::handle object, std::optional<DType> dtype = {});

/// An argument that nanobind turns into an `Array` through `as_array`.
struct ArrayLike {
  operator Array() const { return array; }
  Array array;
};

}  // namespace plait::python

namespace nanobind::detail {

template <>
struct type_caster<plait::python::ArrayLike> {
  NB_TYPE_CASTER(plait::python::ArrayLike, const_name("object"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      value.array = plait::python::as_array(source);
    } catch (const std::exception&) {
      return false;
    }
    return !value.array.is_null();
  }
};

/// One integer or a sequence of them on the way in, and a tuple on the way out.
template <>
struct type_caster<plait::Dims> {
  NB_TYPE_CASTER(plait::Dims, io_name("int | collections.abc.Sequence[int]", "tuple[int, ...]"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (!PyTuple_Check(source.ptr()) && !PyList_Check(source.ptr()))
      return try_cast(source, value.push_back(0));
    for (const handle item : source) {
      if (!try_cast(item, value.push_back(0))) return false;
    }
    return true;
  }
  static handle from_cpp(const plait::Dims& dims, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    PyObject* result = PyTuple_New(std::ssize(dims));
    for (Py_ssize_t i = 0; result && i < std::ssize(dims); ++i)
      PyTuple_SET_ITEM(result, i, PyLong_FromLongLong(dims[i]));
    return result;
  }
};

template <>
struct type_caster<plait::Axes> {
  NB_TYPE_CASTER(plait::Axes, const_name("int | collections.abc.Sequence[int]"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return source.is_none() || try_cast(source, value.list.emplace());
  }
};

template <>
struct type_caster<plait::Scalar> {
  NB_TYPE_CASTER(plait::Scalar, const_name("bool | int | float"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      const std::optional<plait::Scalar> number = plait::python::as_number(source);
      value = number ? *number : plait::python::as_array(source).item();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }
  static handle from_cpp(plait::Scalar number, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return plait::python::from_number(number).release();
  }
};

}  // namespace nanobind::detail
