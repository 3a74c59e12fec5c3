#pragma once

// What the files that bind `nn` share.

#include <nanobind/stl/variant.h>

#include "bindings.h"

namespace plait::python {

using Padding = std::variant<std::string, Dims>;

nn::ConvOptions conv_options(const Dims& stride, const Padding& padding, const Dims& dilation,
                             std::int64_t groups);

void bind_module(nb::module_& m);
void bind_layers(nb::module_& m);

}  // namespace plait::python
