#include "casters.h"

#include <nanobind/stl/string.h>

#include "buffers.h"

namespace plait::python {
namespace {

void read_lists(nb::handle object, std::size_t depth, detail::NestedLists& lists) {
  if (const std::optional<Scalar> number = as_number(object)) return lists.add(depth, *number);
  if (nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object) ||
      nb::isinstance(object, nb::handle(reinterpret_cast<PyObject*>(&PyRange_Type)))) {
    lists.enter(depth, nb::len(object));
    for (const nb::handle item : object) read_lists(item, depth + 1, lists);
    return;
  }
  const Array array = as_array(object);
  if (array.is_null())
    throw TypeError("asarray: cannot make an array from " +
                    nb::cast<std::string>(nb::inst_name(object)));
  if (array.ndim() == 0) return lists.add(depth, array.item());
  throw TypeError("asarray: a list holds arrays. Join them with stack");
}

}  // namespace

std::optional<Scalar> as_number(nb::handle object) {
  if (PyFloat_Check(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  if (!PyLong_Check(object.ptr())) return std::nullopt;
  if (std::int64_t value = 0; nb::try_cast(object, value)) return value;
  if (std::uint64_t value = 0; nb::try_cast(object, value)) return value;
  throw ValueError("an integer does not fit in 64 bits");
}

nb::object from_number(Scalar number) {
  if (number.dtype() == bool_) return nb::bool_(number.as<bool>());
  if (number.dtype() == float64) return nb::float_(number.as<double>());
  return number.dtype() == uint64 ? nb::int_(number.as<std::uint64_t>()) : nb::int_(number.bits());
}

Array as_array(nb::handle object) {
  if (nb::isinstance<Array>(object)) return nb::cast<const Array&>(object);
  return PyObject_CheckBuffer(object.ptr()) ? import_buffer(object) : Array();
}

Array to_array(nb::handle object, std::optional<DType> dtype) {
  if (const Array array = as_array(object); !array.is_null())
    return astype(array, dtype.value_or(array.dtype()), false);
  detail::NestedLists lists;
  read_lists(object, 0, lists);
  return lists.finish(dtype);
}

}  // namespace plait::python
