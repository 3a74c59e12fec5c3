#pragma once

// The buffer protocol, through which NumPy and Plait share memory.

#include "casters.h"

namespace plait::python {

/// A view of the object's memory. Only what is byte-swapped or misaligned is copied.
Array import_buffer(nb::handle object);

/// The two slots of `Array`.
int export_buffer(PyObject* self, Py_buffer* view, int flags);
void release_buffer(PyObject* self, Py_buffer* view);

/// Throws the reason if `export_buffer` would fail, as NumPy hides that error.
void check_exportable(const Array& array);

}  // namespace plait::python
