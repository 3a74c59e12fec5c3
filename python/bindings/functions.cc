// Creation, movement and reductions.

#include <nanobind/stl/variant.h>

#include "bindings.h"

namespace plait::python {
namespace {

using MaybeDType = std::optional<DType>;
using MaybeDevice = std::optional<std::string_view>;

Device device_named(MaybeDevice name) { return name ? Device::parse(*name) : cpu; }

Array array_from(nb::handle object, MaybeDType dtype, MaybeDevice device,
                 std::optional<bool> must_copy) {
  const Array shared = as_array(object);
  const bool can_share = !shared.is_null() && dtype.value_or(shared.dtype()) == shared.dtype();
  if (must_copy == false && !can_share)
    throw ValueError("asarray: copy=False, but this needs a copy");
  const Array array = !can_share          ? to_array(object, dtype)
                      : must_copy == true ? copy(shared)
                                          : shared;
  return array.to_device(device_named(device));
}

void bind_creation(nb::module_& m) {
  const auto dtype = "dtype"_a = nb::none();
  const auto device = "device"_a = nb::none();
  m.def("asarray", array_from, "obj"_a, dtype, nb::kw_only(), device, "copy"_a = nb::none(),
        "An array from a number, nested lists, or a NumPy array, whose memory it shares.");
  m.def(
      "full",
      [](const Shape& shape, Scalar value, MaybeDType type, MaybeDevice on) {
        return full(shape, value, type, device_named(on));
      },
      "shape"_a, "fill_value"_a, dtype, nb::kw_only(), device);
  for (const auto& [name, function] : {std::make_pair("zeros", zeros), {"ones", ones}}) {
    m.def(
        name,
        [make = function](const Shape& shape, MaybeDType type, MaybeDevice on) {
          return make(shape, type, device_named(on));
        },
        "shape"_a, dtype, nb::kw_only(), device);
  }
  m.def(
      "arange",
      [](Scalar start, std::optional<Scalar> stop, Scalar step, MaybeDType type, MaybeDevice on) {
        return arange(start, stop, step, type, device_named(on));
      },
      "start"_a, "stop"_a = nb::none(), "step"_a = 1, dtype, nb::kw_only(), device);
  m.def("full_like", full_like, "x"_a, "fill_value"_a, dtype);
  m.def("zeros_like", zeros_like, "x"_a, dtype);
  m.def("ones_like", ones_like, "x"_a, dtype);
}

void bind_movement(nb::module_& m) {
  m.def("reshape", reshape, "x"_a, "shape"_a,
        "A view if the strides allow one, and otherwise a copy.");
  m.def("permute_dims", permute_dims, "x"_a, "axes"_a);
  m.def("matrix_transpose", matrix_transpose, "x"_a);
  m.def("broadcast_to", broadcast_to, "x"_a, "shape"_a);
  m.def("expand_dims", expand_dims, "x"_a, "axis"_a = 0);
  m.def("squeeze", squeeze, "x"_a, "axis"_a = nb::none());
  m.def("copy", copy, "x"_a, WithoutGil(), "A row-major copy.");
  m.def("astype", astype, "x"_a, "dtype"_a, nb::kw_only(), "copy"_a = true, WithoutGil());
  m.def("concat", concat, "arrays"_a, "axis"_a = 0, WithoutGil());
  m.def("stack", stack, "arrays"_a, "axis"_a = 0, WithoutGil());
  m.def(
      "pad",
      [](const Array& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
         nb::handle value) { return pad(x, widths, to_array(value, x.dtype())); },
      "x"_a, "pad_width"_a, nb::kw_only(), "constant_values"_a = 0,
      "Adds a constant, by one (before, after) pair for each axis.");
  m.def("take", take, "x"_a, "indices"_a, "axis"_a = nb::none(), WithoutGil());
  m.def("take_along_axis", take_along_axis, "x"_a, "indices"_a, "axis"_a = -1, WithoutGil());
}

void bind_reductions(nb::module_& m) {
  const auto bind = [&](const char* name, auto function, auto... more) {
    m.def(name, function, "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false,
          more..., WithoutGil());
  };
  for (const auto& [name, function] : {std::make_pair("sum", sum),
                                       {"mean", mean},
                                       {"max", max},
                                       {"min", min},
                                       {"any", any},
                                       {"all", all}}) {
    bind(name, function);
  }
  bind("argmax", argmax);
  bind("argmin", argmin);
  bind("var", var, "correction"_a = 0.0);
}

}  // namespace

void bind_functions(nb::module_& m) {
  bind_creation(m);
  bind_movement(m);
  bind_reductions(m);
  m.def("matmul", matmul, "x1"_a, "x2"_a, WithoutGil());
}

}  // namespace plait::python
