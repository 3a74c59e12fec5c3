#include <algorithm>

#include "bindings.h"

namespace plait::python {
namespace {

/// Each class, with the test for its C++ type. A base comes before what derives from it.
std::vector<std::pair<bool (*)(const Error*), nb::handle>> error_classes;

template <class E>
bool is_a(const Error* error) {
  return dynamic_cast<const E*>(error) != nullptr;
}

void raise(const Error& error) {
  const auto found = std::find_if(error_classes.rbegin(), error_classes.rend(),
                                  [&](const auto& entry) { return entry.first(&error); });
  // A name from a file may be any bytes.
  const std::string_view text = error.what();
  const nb::object message =
      nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
  PyErr_SetObject(found->second.ptr(), message.ptr());
}

template <class E, class... Bases>
nb::object bind_error(nb::module_& m, const char* name, Bases... bases) {
  nb::dict members;
  members["__module__"] = m.attr("__name__");
  nb::object type = nb::handle(reinterpret_cast<PyObject*>(&PyType_Type))(
      name, nb::make_tuple(nb::handle(bases)...), members);
  m.attr(name) = type;
  error_classes.emplace_back(is_a<E>, type.inc_ref());
  return type;
}

}  // namespace

void set_python_error() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    raise(error);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void bind_errors(nb::module_& top_level) {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      raise(error);
    }
  });
  nb::module_ m = top_level.def_submodule("errors");
  const nb::object error = bind_error<Error>(m, "Error", PyExc_Exception);
  const nb::object value_error = bind_error<ValueError>(m, "ValueError", error, PyExc_ValueError);
  const nb::object type_error = bind_error<TypeError>(m, "TypeError", error, PyExc_TypeError);
  bind_error<IndexError>(m, "IndexError", error, PyExc_IndexError);
  bind_error<MemoryError>(m, "MemoryError", error, PyExc_MemoryError);
  const nb::object file_error = bind_error<FileError>(m, "FileError", error, PyExc_OSError);
  bind_error<FileNotFoundError>(m, "FileNotFoundError", file_error, PyExc_FileNotFoundError);
  bind_error<ShapeError>(m, "ShapeError", value_error);
  bind_error<FormatError>(m, "FormatError", value_error);
  bind_error<TraceError>(m, "TraceError", type_error);
  bind_error<DeviceError>(m, "DeviceError", error, PyExc_RuntimeError);
  bind_error<GradientError>(m, "GradientError", error, PyExc_RuntimeError);
  bind_error<CancelledError>(m, "CancelledError", error, PyExc_RuntimeError);
  bind_error<NanError>(m, "NanError", error, PyExc_FloatingPointError);
  bind_error<UnsupportedError>(m, "UnsupportedError", error, PyExc_NotImplementedError);
  // The others share their names with built-ins, which `import *` must not hide.
  for (const char* name :
       {"Error", "FileError", "ShapeError", "FormatError", "TraceError", "DeviceError",
        "GradientError", "NanError", "CancelledError", "UnsupportedError"}) {
    top_level.attr(name) = m.attr(name);
  }
}

}  // namespace plait::python
