// Operators that make, reshape, slice and pad arrays.

#include <algorithm>

#include "ir/type_rules.h"
#include "onnx/operators/common.h"
#include "plait/routines/structure.h"

namespace plait::onnx {
namespace {

Results constant(const Call& call) {
  if (const auto* tensor = call.find<Array>("value")) return *tensor;
  if (const auto* real = call.find<float>("value_float")) return full({}, *real, float32);
  if (const auto* integer = call.find<std::int64_t>("value_int")) return full({}, *integer);
  if (const auto* reals = call.find<std::vector<float>>("value_floats"))
    return vector_of(std::vector<double>(reals->begin(), reals->end()), float32);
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
    if (shape[axis] == 0 && !call.flag("allowzero")) shape[axis] = call[0].shape(axis);
  }
  return reshape(call[0], shape);
}

Results flatten(const Call& call) {
  const Array& x = call[0];
  const int axis = call.integer("axis", 1) == x.ndim() ? x.ndim() : call.axis(1, x.ndim());
  return as_matrix(x, axis);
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

Results split_axis(const Call& call) {
  const int axis = call.axis(0, call[0].ndim());
  const std::int64_t length = call[0].shape(axis);
  const auto count = static_cast<std::int64_t>(call.output_count());
  Dims sizes = call.integers(1, "split").value_or(Dims());
  for (std::int64_t left = length, given = std::ssize(sizes);
       given == 0 && std::ssize(sizes) < count;)
    left -= sizes.push_back(std::min(left, divide_up(length, count)));
  if (std::ssize(sizes) != count) fail<ShapeError>("sizes {} do not make {} outputs", sizes, count);
  const std::vector<Array> found = parts(call[0], axis, sizes);
  return {found.begin(), found.end()};
}

Results range(const Call& call) {
  const DType dtype = call[0].dtype();
  return astype(
      arange(call.known(0).item(), call.known(1).item(), call.known(2).item(), widened(dtype)),
      dtype, false);
}

Results eye_like(const Call& call) {
  const Array& x = call.of_rank(0, 2);
  return eye(x.shape(0), x.shape(1), call.integer("k", 0), call.dtype("dtype", x.dtype()));
}

/// Spreads one number for each of some axes over all of them.
Dims for_all_axes(const Array& x, const Dims& axes, std::span<const std::int64_t> numbers,
                  Dims all) {
  if (numbers.size() != axes.size())
    fail<ShapeError>("needs as many sizes as axes, which are {}", axes);
  for (std::size_t i = 0; i < axes.size(); ++i)
    all[normalize_axis("pad", axes[i], x.ndim())] = numbers[i];
  return all;
}

Results pad_axes(const Call& call) {
  const Array& x = call[0];
  const Dims widths = call.integers(1, "pads").value_or(Dims());
  const Dims axes = call.has_input(3) ? call.integers(3) : all_axes(x.ndim());
  const auto [before, after] = std::pair(std::span(widths).first(widths.size() / 2),
                                         std::span(widths).subspan(widths.size() / 2));
  const bool has_value = call.has_input(2) && call[2].size() > 0;
  const Array value =
      has_value ? reshape(call[2], {}) : cast_like(full({}, call.real("value", 0), float32), x);
  return padded(x, for_all_axes(x, axes, before, Dims(x.ndim())),
                for_all_axes(x, axes, after, Dims(x.ndim())),
                call.choice("mode", {"constant", "reflect", "edge", "wrap"}), value);
}

Results centre_crop_or_pad(const Call& call) {
  const Array& x = call[0];
  Dims after = for_all_axes(x, call.get("axes", all_axes(x.ndim())), call.integers(1), x.shape());
  Dims before;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    after[axis] -= x.shape(axis);
    after[axis] -= before.push_back(after[axis] / 2);
  }
  return padded(x, before, after);
}

/// In mode "DCR" a block's pixels are outside the channels, and in "CRD" inside.
bool has_outer_blocks(const Call& call) { return call.choice("mode", {"DCR", "CRD"}) == "DCR"; }

Results depth_to_space(const Call& call) {
  const Shape& s = call.of_rank(0, 4).shape();
  const std::int64_t b = call.count("blocksize");
  const std::int64_t channels = s[1] / b / b;
  const Array spread =
      has_outer_blocks(call)
          ? permute_dims(reshape(call[0], {s[0], b, b, channels, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : permute_dims(reshape(call[0], {s[0], channels, b, b, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return reshape(spread, {s[0], channels, s[2] * b, s[3] * b});
}

Results space_to_depth(const Call& call) {
  const Shape& s = call.of_rank(0, 4).shape();
  const std::int64_t b = call.count("blocksize");
  const Array blocks = reshape(call[0], {s[0], s[1], s[2] / b, b, s[3] / b, b});
  const Dims order = has_outer_blocks(call) ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4};
  return reshape(permute_dims(blocks, order), {s[0], s[1] * b * b, s[2] / b, s[3] / b});
}

constexpr unsigned sizes = Operator::all_but_first;

constexpr auto shape_table = std::to_array<Operator>({
    {"CenterCropPad", centre_crop_or_pad, sizes},
    {"Concat",
     [](const Call& c) -> Results { return concat(c.arrays_from(0), c.axis(0, c[0].ndim())); }},
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape, 1},
    {"DepthToSpace", depth_to_space},
    {"Expand",
     [](const Call& c) -> Results {
       return broadcast_to(c[0], broadcast_shapes("Expand", c[0].shape(), c.integers(1)));
     },
     sizes},
    {"EyeLike", eye_like},
    {"Flatten", flatten},
    {"Identity", [](const Call& c) { return Results{c.value(0)}; }},
    {"Pad", pad_axes, 0b1010},
    {"Range", range, ~0U},
    {"Reshape", reshape_to, sizes},
    {"Shape", shape, 0, Nature::reads_shape},
    {"Size", [](const Call& c) -> Results { return full({}, c[0].size()); }, 0,
     Nature::reads_shape},
    {"Slice", slice, sizes},
    {"SpaceToDepth", space_to_depth},
    {"Split", split_axis, sizes},
    {"Squeeze", squeeze_axes, sizes},
    {"Tile", [](const Call& c) -> Results { return tile(c[0], c.integers(1)); }, sizes},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze, sizes},
});

}  // namespace

Family shape_operators() { return shape_table; }

}  // namespace plait::onnx
