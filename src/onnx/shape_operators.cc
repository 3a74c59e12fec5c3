// Operators that make, reshape and index arrays.

#include <algorithm>

#include "core/arithmetic.h"
#include "core/axes.h"
#include "ir/type_rules.h"
#include "onnx/operator.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"

namespace plait::onnx {
namespace {

Array vector_of(std::span<const std::int64_t> values) {
  return from_bytes(std::as_bytes(values), {std::ssize(values)}, int64);
}

Results constant(const Call& call) {
  if (const auto* tensor = call.find<Array>("value")) return *tensor;
  if (const auto* real = call.find<float>("value_float")) return full({}, *real, float32);
  if (const auto* integer = call.find<std::int64_t>("value_int")) return full({}, *integer);
  if (const auto* reals = call.find<std::vector<float>>("value_floats")) return asarray(*reals);
  if (const auto* integers = call.find<Dims>("value_ints")) return vector_of(*integers);
  fail<UnsupportedError>("sparse and string constants are not supported");
}

Results constant_of_shape(const Call& call) {
  const auto* value = call.find<Array>("value");
  return broadcast_to(value ? reshape(*value, {}) : zeros({}, float32), call.integers(0));
}

Results shape(const Call& call) {
  const std::int64_t rank = call[0].ndim();
  const auto bound = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const std::int64_t start = bound(call.integer("start", 0));
  const std::int64_t end = std::max(start, bound(call.integer("end", rank)));
  return vector_of(std::span(call[0].shape()).subspan(start, end - start));
}

Results reshape_to(const Call& call) {
  Shape shape = call.integers(1);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && call.integer("allowzero", 0) == 0) shape[axis] = call[0].shape(axis);
  }
  return reshape(call[0], shape);
}

Results flatten(const Call& call) {
  const Shape& shape = call[0].shape();
  const int rank = call[0].ndim();
  const std::int64_t* split =
      shape.begin() + (call.integer("axis", 1) == rank ? rank : call.axis(1, rank));
  return reshape(call[0],
                 {checked_size({shape.begin(), split}), checked_size({split, shape.end()})});
}

Results squeeze_axes(const Call& call) {
  const Dims axes = call.integers(1, "axes").value_or(Dims());
  return squeeze(call[0], axes.empty() ? Axes() : Axes(axes));
}

Results unsqueeze(const Call& call) {
  return expand_dims(call[0], call.has_input(1) ? call.integers(1) : call.required<Dims>("axes"));
}

Results transpose(const Call& call) {
  if (const Dims* axes = call.find<Dims>("perm")) return permute_dims(call[0], *axes);
  Dims reversed = all_axes(call[0].ndim());
  std::reverse(reversed.begin(), reversed.end());
  return permute_dims(call[0], reversed);
}

Results slice(const Call& call) {
  const Array& x = call[0];
  const Dims starts = call.integers(1, "starts").value_or(Dims());
  const Dims ends = call.integers(2, "ends").value_or(Dims());
  const Dims axes = call.integers(3, "axes").value_or(all_axes(static_cast<int>(starts.size())));
  const Dims steps = call.has_input(4) ? call.integers(4) : Dims(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    fail<ShapeError>("starts {}, ends {}, axes {} and steps {} differ in length", starts, ends,
                     axes, steps);
  }
  std::vector<Index> indices(x.ndim(), Slice{});
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const int axis = normalize_axis("Slice", axes[i], x.ndim());
    // Unlike Python, ONNX moves a start that is before the first element onto it.
    indices[axis] = Slice{std::max(starts[i], -x.shape()[axis]), ends[i], steps[i]};
  }
  return subscript(x, indices);
}

Results split(const Call& call) {
  const int axis = call.axis(0, call[0].ndim());
  const std::int64_t length = call[0].shape(axis);
  const auto count = static_cast<std::int64_t>(call.output_count());
  const std::optional<Dims> sizes = call.integers(1, "split");
  if (sizes &&
      (std::ssize(*sizes) != count || *std::min_element(sizes->begin(), sizes->end()) < 0 ||
       std::accumulate(sizes->begin(), sizes->end(), std::int64_t{0}) != length)) {
    fail<ShapeError>("sizes {} do not split an axis of {} into {} outputs", *sizes, length, count);
  }
  Results parts;
  std::vector<Index> indices(axis + 1, Slice{});
  for (std::int64_t i = 0, start = 0; i < count; ++i) {
    const std::int64_t end = start + (sizes ? (*sizes)[i] : divide_up(length, count));
    indices.back() = Slice{std::exchange(start, end), end};
    parts.push_back(subscript(call[0], indices));
  }
  return parts;
}

/// The indices may cover only part of each other axis.
Results gather_elements(const Call& call) {
  const int axis = call.axis(0, call[0].ndim());
  std::vector<Index> covered;
  for (const std::int64_t size : call[1].shape())
    covered.emplace_back(std::ssize(covered) == axis ? Slice{} : Slice{0, size});
  return take_along_axis(subscript(call[0], covered), call[1], axis);
}

constexpr auto operators = std::to_array<Operator>({
    {"Concat",
     [](const Call& c) -> Results { return concat(c.all_inputs(), c.axis(0, c[0].ndim())); }},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape, 1},
    {"Expand",
     [](const Call& c) -> Results {
       return broadcast_to(c[0], broadcast_shapes("Expand", c[0].shape(), c.integers(1)));
     },
     Operator::all_but_first},
    {"Flatten", flatten},
    {"Gather", [](const Call& c) -> Results { return take(c[0], c[1], c.axis(0, c[0].ndim())); }},
    {"GatherElements", gather_elements},
    {"Identity", [](const Call& c) -> Results { return c[0]; }},
    {"Range",
     [](const Call& c) -> Results {
       return arange(c[0].item(), c[1].item(), c[2].item(), c[0].dtype());
     },
     ~0U},
    {"Reshape", reshape_to, Operator::all_but_first},
    {.name = "Shape", .run = shape, .reads_shape_only = true},
    {.name = "Size",
     .run = [](const Call& c) -> Results { return full({}, c[0].size()); },
     .reads_shape_only = true},
    {"Slice", slice, Operator::all_but_first},
    {"Split", split, Operator::all_but_first, ~std::size_t{0}},
    {"Squeeze", squeeze_axes, Operator::all_but_first},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze, Operator::all_but_first},
});

}  // namespace

std::span<const Operator> shape_operators() { return operators; }

}  // namespace plait::onnx
