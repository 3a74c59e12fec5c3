// Kernels that place elements: by strides, by indices, or from a key.

#include <algorithm>

#include "backend/cuda/kernels.h"
#include "core/element.h"

namespace plait::cuda {
namespace {

/// The points of `shape` in three arrays, without axis `skipped`.
Points points_of(const Shape& shape, const std::array<Dims, 3>& strides, int skipped = -1) {
  Points points{.count = 1, .rank = 0, .axes = {}};
  for (int axis = static_cast<int>(shape.size()); axis-- > 0;) {
    if (axis == skipped || shape[axis] == 1) continue;
    if (points.rank == Points::max_rank)
      fail<UnsupportedError>("a GPU indexes arrays of {} long axes at most, got {}",
                             Points::max_rank, shape);
    points.axes[points.rank++] = {shape[axis],
                                  {strides[0][axis], strides[1][axis], strides[2][axis]}};
    points.count *= shape[axis];
  }
  return points;
}

/// A type of the same size, for a kernel that only moves elements.
std::string_view moved_type(DType dtype) {
  constexpr std::array by_size{uint8, uint16, uint32, uint64, complex128};
  return type_name(by_size[std::countr_zero(static_cast<std::uint64_t>(item_size(dtype)))]);
}

/// Copies the first input to the result, unless they are one.
void keep_input(Sequence& steps, const Operands& arrays) {
  const auto copy = std::make_shared<Sequence>(steps.gpu());
  copy->copy(arrays.inputs[0], arrays.result);
  steps.add([copy, from = arrays.inputs[0].place, to = arrays.result.place](const Frame& frame) {
    if (frame.at(from) != frame.at(to)) copy->run(frame.buffers, nullptr);
  });
}

}  // namespace

void add_kernel(Sequence& steps, const primitive::Iota& op, const Operands& arrays) {
  const bool is_float = is_kind(op.dtype, Kind::floating);
  const auto number = [&](Scalar x) {
    return is_float ? Argument(x.as<double>()) : Argument(x.bits());
  };
  steps.launch(text("iota<{}, {}>", type_name(op.dtype), is_float ? "double" : "int64_t"), op.size,
               {arrays.result.first(), op.size, number(op.start), number(op.step)});
}

void add_kernel(Sequence& steps, const primitive::Update& op, const Operands& arrays) {
  keep_input(steps, arrays);
  steps.copy(arrays.inputs[1], arrays.result.with(op.region));
}

void add_kernel(Sequence& steps, const primitive::Concat& op, const Operands& arrays) {
  Layout part = arrays.result.type.layout;
  for (const Operand& input : arrays.inputs) {
    part.shape = input.shape();
    steps.copy(input, arrays.result.with(part));
    part.offset += part.shape[op.axis] * part.strides[op.axis];
  }
}

void add_kernel(Sequence& steps, const primitive::Gather& op, const Operands& arrays) {
  const Operand& table = arrays.inputs[0];
  const Operand& indices = arrays.inputs[1];
  const Operand& list = arrays.result;
  Dims strides = table.type.layout.strides;
  const std::int64_t step = std::exchange(strides[op.axis], 0);
  steps.launch(
      text("gather<{}>", moved_type(list.type.dtype)), list.size(),
      {table.first(), list.first(), indices.first(),
       points_of(list.shape(), {strides, list.type.layout.strides, indices.type.layout.strides}),
       table.shape()[op.axis], step, FaultPlace()});
}

/// Sorting the indices brings those of one element together, so that it needs no atomics.
void add_kernel(Sequence& steps, const primitive::Scatter& op, const Operands& arrays) {
  const Operand& table = arrays.result;
  const Operand& list = arrays.inputs[1];
  keep_input(steps, arrays);
  if (list.size() == 0) return;

  // Each distinct line of indices, with the indexed axis last.
  Layout distinct = arrays.inputs[2].type.layout;
  Dims order;
  for (int axis = 0; axis < distinct.rank(); ++axis) {
    if (axis == op.axis) continue;
    if (distinct.strides[axis] == 0) distinct.shape[axis] = 1;
    order.push_back(axis);
  }
  order.push_back(op.axis);
  const Operand indices = steps.temporary(int64, distinct.shape, order);
  const Dims& index_strides = indices.type.layout.strides;
  steps.launch("wrap_indices", indices.size(),
               {arrays.inputs[2].first(), indices.place,
                points_of(distinct.shape, {distinct.strides, index_strides, index_strides}),
                table.shape()[op.axis], FaultPlace()});
  const std::int64_t length = list.shape()[op.axis];
  const Operand ranks = steps.temporary(int64, distinct.shape, order);
  if (length > 1)
    add_kernel(steps, primitive::Sort{op.axis, length, false, true}, {{indices}, ranks});

  const DType dtype = table.type.dtype;
  const Dims& table_strides = table.type.layout.strides;
  const Dims& list_strides = list.type.layout.strides;
  steps.launch(
      text("scatter<{}, {}>", op.adds ? type_name(dtype) : moved_type(dtype), op.adds), list.size(),
      {table.first(), list.first(), indices.place, ranks.place,
       points_of(list.shape(),
                 {table_strides, list_strides, indices.type.layout.broadcast(list.shape()).strides},
                 op.axis),
       length, table_strides[op.axis], list_strides[op.axis], FaultPlace()});
}

void add_kernel(Sequence& steps, const primitive::Random& op, const Operands& arrays) {
  using Distribution = primitive::Random::Distribution;
  const Operand keys = steps.dense(arrays.inputs[0], uint64);
  const std::int64_t count = keys.size() / 2;
  std::vector<Argument> arguments{keys.first(), arrays.result.first(), count,
                                  checked_size(op.shape)};
  if (op.distribution == Distribution::permutation)
    return steps.launch("draw_permutations", count, arguments);
  if (op.distribution != Distribution::integers)
    return steps.launch(
        text("draw_floats<{}, {}>", type_name(op.dtype), op.distribution == Distribution::normal),
        arrays.result.size(), arguments);
  arguments.insert(arguments.end(),
                   {static_cast<std::int64_t>(op.low), static_cast<std::int64_t>(op.range)});
  steps.launch("draw_integers", arrays.result.size(), arguments);
}

}  // namespace plait::cuda
