// Operators that pick or place elements by index.

#include <algorithm>

#include "onnx/operators/common.h"
#include "plait/ops/searching.h"

namespace plait::onnx {
namespace {

/// Counts from the start, and throws for an index that is out of range.
Array checked(const Array& indices, std::int64_t size) { return take(arange(size), indices, 0); }

/// The indices may cover only part of each other axis.
Results gather_elements(const Call& call) {
  const int axis = call.axis(0, call[0].ndim());
  std::vector<Index> covered;
  for (const std::int64_t size : call[1].shape())
    covered.emplace_back(std::ssize(covered) == axis ? Slice{} : Slice{0, size});
  return take_along_axis(subscript(call[0], covered), call[1], axis);
}

/// The slices of an array that tuples of indices name, as the rows of a matrix.
struct Rows {
  Rows(const Array& x, const Array& tuples, int batch_axes) {
    const auto named =
        static_cast<int>(batch_axes + std::min<std::int64_t>(tuples.shape(-1), max_rank));
    shape = tuples.shape();
    shape.pop_back();
    const int rank = tuples.ndim() - 1;
    Array flat = zeros(shape, int64);
    for (int axis = 0; axis < named; ++axis) {
      const std::int64_t size = x.shape(axis);
      flat =
          flat * size + (axis < batch_axes ? on_axis(arange(size), axis, rank)
                                           : checked(tuples[{ellipsis, axis - batch_axes}], size));
    }
    indices = reshape(flat, {flat.size()});
    matrix = as_matrix(x, named);
    shape.append(x.shape().begin() + named, x.shape().end());
  }

  Array matrix;
  Array indices;
  /// Of all the slices together.
  Shape shape;
};

Results gather_nd(const Call& call) {
  const Rows rows(call[0], call[1],
                  normalize_axis("GatherND", call.integer("batch_dims", 0), call[1].ndim()));
  return reshape(take(rows.matrix, rows.indices, 0), rows.shape);
}

/// `matrix` with each row of `updates` reduced into the row that `indices` names.
Array reduced_into(const Call& call, const Array& matrix, const Array& indices,
                   const Array& updates) {
  const std::string_view kind =
      call.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (kind == "none" || kind == "add") return scattered(matrix, indices, updates, 0, kind == "add");
  if (kind == "mean") {
    const bool is_integer = is_kind(matrix.dtype(), Kind::integer);
    const DType dtype = is_integer ? int64 : widened(matrix.dtype());
    const Array totals = scatter_add(astype(matrix, dtype), indices, astype(updates, dtype));
    const Array counts = scatter_add(ones({matrix.shape(0), 1}, dtype), indices, 1);
    return cast_like(is_integer ? floor_divide(totals, counts) : totals / counts, matrix);
  }
  // Once they are sorted, the last update of each row has seen all of them, and it is written last.
  const auto combine = kind == "mul" ? multiply : kind == "max" ? maximum : minimum;
  const Array order = argsort(indices);
  const Array keys = take(indices, order);
  const Array totals = running(take(updates, order, 0), 0, combine, expand_dims(keys, 1));
  return scattered(matrix, keys, combine(take(matrix, keys, 0), totals), 0, false);
}

Results scatter_nd(const Call& call) {
  const Rows rows(call[0], call[1], 0);
  if (call[2].shape() != rows.shape)
    fail<ShapeError>("needs updates of {}, got {}", rows.shape, call[2].shape());
  const Array updates = reshape(call[2], {rows.indices.size(), rows.matrix.shape(1)});
  return reshape(reduced_into(call, rows.matrix, rows.indices, updates), call[0].shape());
}

Array scattered_along(const Call& call, const Array& x, const Array& indices, const Array& updates,
                      int axis) {
  Array flat = zeros(updates.shape(), int64);
  for (int i = 0; i < x.ndim(); ++i) {
    if (updates.ndim() != x.ndim() || (i != axis && updates.shape(i) > x.shape(i)))
      fail<ShapeError>("updates of {} do not fit {}", updates.shape(), x.shape());
    flat = flat * x.shape(i) + (i == axis ? checked(indices, x.shape(i))
                                          : on_axis(arange(updates.shape(i)), i, x.ndim()));
  }
  return reshape(reduced_into(call, reshape(x, {x.size(), 1}), reshape(flat, {flat.size()}),
                              reshape(updates, {flat.size(), 1})),
                 x.shape());
}

Results scatter_elements(const Call& call) {
  return scattered_along(call, call[0], call[1], call[2], call.axis(0, call[0].ndim()));
}

Results tensor_scatter(const Call& call) {
  const int rank = call[0].ndim();
  const int axis = call.axis(-2, rank);
  Array places = on_axis(arange(call[1].shape(axis)), axis, rank);
  if (call.has_input(2)) places = places + on_axis(call[2], 0, rank);
  if (call.choice("mode", {"linear", "circular"}) == "circular")
    places = places % call[0].shape(axis);
  return scattered_along(call, call[0], places, call[1], axis);
}

Results compress(const Call& call) {
  const Array kept = flatnonzero(call[1]);
  return call.find<std::int64_t>("axis") ? take(call[0], kept, call.axis(0, call[0].ndim()))
                                         : take(call[0], kept);
}

Results non_zero(const Call& call) {
  return stack(nonzero(call[0].ndim() == 0 ? expand_dims(call[0]) : call[0]));
}

Results one_hot(const Call& call) {
  const auto depth = Scalar(call.known(1).item<double>()).as<std::int64_t>();
  const int rank = call[0].ndim() + 1;
  const int axis = call.axis(-1, rank);
  Array indices = expand_dims(astype(call[0], int64), axis);
  if (call.opset() >= 11) indices = where(indices < 0, indices + depth, indices);
  return where(indices == on_axis(arange(depth), axis, rank), call[2][1], call[2][0]);
}

Results reverse_sequence(const Call& call) {
  const int rank = call[0].ndim();
  const int time = normalize_axis("ReverseSequence", call.integer("time_axis", 0), rank);
  const Array lengths = on_axis(
      call[1], normalize_axis("ReverseSequence", call.integer("batch_axis", 1), rank), rank);
  const Array steps = on_axis(arange(call[0].shape(time)), time, rank);
  return take_along_axis(
      call[0], broadcast_to(where(steps < lengths, lengths - 1 - steps, steps), call[0].shape()),
      time);
}

Results triangle(const Call& call) {
  const Array& x = call[0];
  const Array diagonals = arange(x.shape(-1)) - expand_dims(arange(x.shape(-2)), 1);
  const Array k = call.has_input(1) ? reshape(call[1], {}) : zeros({}, int64);
  return where(call.flag("upper", true) ? diagonals >= k : diagonals <= k, x, zeros({}, x.dtype()));
}

constexpr auto indexing_table = std::to_array<Operator>({
    {"Compress", compress, Operator::all_but_first, Nature::reads_data},
    {"Gather", [](const Call& c) -> Results { return take(c[0], c[1], c.axis(0, c[0].ndim())); }},
    {"GatherElements", gather_elements},
    {"GatherND", gather_nd},
    {"NonZero", non_zero, 0, Nature::reads_data},
    {"OneHot", one_hot, 1U << 1},
    {"ReverseSequence", reverse_sequence},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", scatter_nd},
    {"TensorScatter", tensor_scatter},
    {"Trilu", triangle},
});

}  // namespace

Family indexing_operators() { return indexing_table; }

}  // namespace plait::onnx
