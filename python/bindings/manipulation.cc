// Functions that rearrange elements, and the methods that stand for them.

#include <nanobind/stl/variant.h>

#include <algorithm>

#include "bindings.h"

namespace plait::python {
namespace {

using Widths = std::pair<std::int64_t, std::int64_t>;

Array flat(const Array& x) { return reshape(x, {x.size()}); }

Array transposed(const Array& x) {
  Dims axes;
  for (int axis = x.ndim() - 1; axis >= 0; --axis) axes.push_back(axis);
  return permute_dims(x, axes);
}

/// `x.reshape(2, 3)` and `x.reshape((2, 3))` are the same.
Dims spread_arguments(const nb::args& arguments) {
  Dims dims;
  if (!nb::try_cast(arguments.size() == 1 ? nb::handle(arguments[0]) : nb::handle(arguments), dims))
    throw TypeError("expected integers, or one tuple of them");
  return dims;
}

Array concatenated(std::vector<Array> arrays, std::optional<int> axis) {
  if (!axis) std::transform(arrays.begin(), arrays.end(), arrays.begin(), flat);
  return concat(arrays, axis.value_or(0));
}

Array padded(const Array& x, const std::variant<std::int64_t, Widths, std::vector<Widths>>& given,
             std::string_view mode, const OperandLike& value) {
  if (const auto* width = std::get_if<std::int64_t>(&given))
    return pad(x, {{*width, *width}}, mode, value);
  return pad(x, given.index() == 1 ? std::vector{std::get<1>(given)} : std::get<2>(given), mode,
             value);
}

void bind_views(nb::module_& m) {
  m.def("reshape", reshape, "x"_a, "shape"_a, nb::kw_only(), "copy"_a = nb::none(),
        "A view with a new shape if the strides allow one, and otherwise a copy.");
  m.def("permute_dims", permute_dims, "x"_a, "axes"_a, "A view with the axes in a new order.");
  m.def("matrix_transpose", matrix_transpose, "A view with the last two axes swapped.");
  m.def("moveaxis", nb::overload_cast<const Array&, const Dims&, const Dims&>(moveaxis), "x"_a,
        "source"_a, "destination"_a, "A view with some axes moved.");
  m.def("flip", flip, "x"_a, "axis"_a = nb::none(), "A view with some axes reversed, or all.");
  m.def("expand_dims", expand_dims, "x"_a, "axis"_a = 0, "A view with new axes of size 1.");
  m.def("squeeze", squeeze, "x"_a, "axis"_a = nb::none(),
        "A view without some axes of size 1, or without any.");
  m.def("diagonal", diagonal, "x"_a, "offset"_a = 0, "A view of a diagonal of the last two axes.");
  m.def("broadcast_to", broadcast_to, "x"_a, "shape"_a, "A view that repeats `x` to a shape.");
  m.def(
      "broadcast_arrays",
      [](const nb::args& arrays) {
        return to_tuple(broadcast_arrays(nb::cast<std::vector<Array>>(arrays)));
      },
      "Views of the arrays, all of one shape.");
  m.def(
      "broadcast_shapes",
      [](const nb::args& shapes) { return broadcast_shapes(nb::cast<std::vector<Shape>>(shapes)); },
      "The shape that these broadcast to.");
  m.def(
      "unstack", [](const Array& x, int axis) { return to_tuple(unstack(x, axis)); }, "x"_a,
      "axis"_a = 0, "A view for each index of an axis.");
  m.def(
      "split",
      [](const Array& x, const std::variant<std::int64_t, std::vector<std::int64_t>>& cuts,
         int axis) {
        const auto* indices = std::get_if<1>(&cuts);
        return indices ? split_at(x, {indices->begin(), indices->end()}, axis)
                       : split(x, std::get<0>(cuts), axis);
      },
      "x"_a, "indices_or_sections"_a, "axis"_a = 0,
      "Views of equal parts, or of the parts between indices.");
  m.def(
      "subarrays", [](const Array& x, const Dims& axes) { return to_tuple(subarrays(x, axes)); },
      "x"_a, "axes"_a,
      "A view of each sub-array that spans `axes`, in row-major order of the others.");
}

void bind_copies(nb::module_& m) {
  m.def("copy", copy, "x"_a, "order"_a = "C", WithoutGil(),
        "A row-major copy, or with order 'F' a column-major one.");
  m.def(
      "astype",
      [](const Array& x, DType dtype, bool must_copy, MaybeDevice on) {
        return astype(x, dtype, must_copy).to_device(on.value_or(x.device()));
      },
      "x"_a, "dtype"_a, nb::kw_only(), "copy"_a = true, "device"_a = nb::none(), WithoutGil(),
      "A copy in another dtype. A float becomes an integer by truncation.");
  m.def("concat", concatenated, "arrays"_a, "axis"_a.none() = 0, WithoutGil(),
        "Joins arrays along an axis that they have.");
  m.def("stack", stack, "arrays"_a, "axis"_a = 0, WithoutGil(), "Joins arrays along a new axis.");
  m.def("roll", roll, "x"_a, "shift"_a, "axis"_a = nb::none(), WithoutGil(),
        "Shifts elements round some axes.");
  m.def("pad", padded, "x"_a, "pad_width"_a, "mode"_a = "constant", nb::kw_only(),
        "constant_values"_a = 0, WithoutGil(),
        "Extends each axis. `mode` is 'constant', 'edge', 'reflect', 'symmetric' or 'wrap'.");
  m.def(
      "diff",
      [](const Array& x, int n, int axis, const MaybeOperand& prepend, const MaybeOperand& append) {
        const auto edge = [&](const MaybeOperand& part) {
          return !part ? Array()
                 : part->array.is_null()
                     ? full({}, part->number, result_type({x, *part}), x.device())
                     : part->array;
        };
        return diff(x, axis, n, edge(prepend), edge(append));
      },
      "x"_a, "n"_a = 1, "axis"_a = -1, "prepend"_a = nb::none(), "append"_a = nb::none(),
      WithoutGil(), "The `n`th differences along an axis.");
  m.def("take", take, "x"_a, "indices"_a, "axis"_a = nb::none(), WithoutGil(),
        "The elements at `indices` of one axis.");
  m.def("take_along_axis", take_along_axis, "x"_a, "indices"_a, "axis"_a = -1, WithoutGil(),
        "The elements at `indices`, which differ from line to line.");
  m.def(
      "scatter_add",
      [](const Array& x, const Array& indices, const OperandLike& values, int axis) {
        return scatter_add(x, indices, values, axis);
      },
      "x"_a, "indices"_a, "values"_a, "axis"_a = 0, WithoutGil(),
      "A copy of `x` with `values` added at `indices`. Repeated indices all count.");
}

void bind_methods(nb::class_<Array>& array) {
  array.def_prop_ro("mT", matrix_transpose)
      .def_prop_ro("T", transposed)
      .def(
          "transpose",
          [](const Array& self, const nb::args& axes) {
            return axes.empty() ? transposed(self) : permute_dims(self, spread_arguments(axes));
          },
          "A view with the axes in a new order, or reversed.")
      .def(
          "reshape",
          [](const Array& self, const nb::args& shape) {
            return reshape(self, spread_arguments(shape));
          },
          "See `reshape`.")
      .def("ravel", flat, "The elements as one axis: a view if the strides allow one.")
      .def(
          "flatten", [](const Array& self) { return flat(self.copy()); },
          "A copy of the elements as one axis.")
      .def("squeeze", squeeze, "axis"_a = nb::none(), "See `squeeze`.")
      .def("astype", astype, "dtype"_a, nb::kw_only(), "copy"_a = true, WithoutGil(),
           "See `astype`.")
      .def("copy", copy, "order"_a = "C", WithoutGil(), "See `copy`.")
      .def(
          "fill", [](const Array& self, const OperandLike& value) { self.assign(value); },
          "value"_a, "Sets every element.");
}

}  // namespace

void bind_manipulation(nb::module_& m, nb::class_<Array>& array) {
  bind_views(m);
  bind_copies(m);
  bind_methods(array);
}

}  // namespace plait::python
