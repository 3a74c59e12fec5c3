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

void bind_errors(nb::module_& m);
void bind_types(nb::module_& m);
nb::class_<Array> bind_array(nb::module_& m);
void bind_pointwise(nb::module_& m, nb::module_& nn, nb::class_<Array>& array);
void bind_functions(nb::module_& m);
void bind_gradients(nb::module_& m, nb::class_<Array>& array);
void bind_transforms(nb::module_& m);
void bind_networks(nb::module_& nn, nb::module_& optim);
void bind_files(nb::module_& m, nb::module_& onnx);

}  // namespace plait::python
