// Kernels that go along one axis: searches for an extreme, running totals, and sorts.

#include <algorithm>
#include <bit>

#include "backend/cuda/kernels.h"
#include "backend/cuda/radix_sort.h"
#include "core/arithmetic.h"
#include "core/element.h"

namespace plait::cuda {
namespace {

/// How much of a line one thread takes.
constexpr std::int64_t thread_piece = 64;

/// Scans the totals of the pieces, and then each piece from the total before it. CUB's scan would
/// add floats in an order that varies from run to run.
void add_scan(Sequence& steps, ScalarFunction combine, DType dtype, Place in, Place out,
              Lines lines) {
  // Single precision runs in double, since a long running sum would stall.
  const DType wide = is_kind(dtype, Kind::complex) ? complex128
                     : dtype == float32            ? float64
                                                   : dtype;
  const std::string function = text("scan_pieces<Definition<{}>, {}, {}>",
                                    static_cast<int>(combine), type_name(dtype), type_name(wide));
  const Lines pieces{lines.outer, divide_up(lines.length, thread_piece), lines.inner};
  const std::int64_t count = pieces.outer * pieces.length * pieces.inner;
  const Place totals = steps.reserve(pieces.length > 1 ? count * item_size(wide) : 0);
  if (pieces.length > 1) {
    steps.launch(function, count, {in, nullptr, totals, lines, thread_piece});
    add_scan(steps, combine, wide, totals, totals, pieces);
  }
  steps.launch(function, count, {in, out, totals, lines, thread_piece});
}

/// Searches pieces of each line, and then the pieces' winners.
void add_search(Sequence& steps, bool is_max, DType dtype, Place values, const Argument& places,
                Place out, Lines lines) {
  const auto fours = static_cast<std::uint64_t>(lines.inner == 1 ? divide_up(lines.length, 4) : 1);
  const auto sharers = static_cast<std::int64_t>(std::min<std::uint64_t>(std::bit_ceil(fours), 32));
  const std::int64_t piece = sharers * thread_piece;
  const Lines pieces{lines.outer, divide_up(lines.length, piece), lines.inner};
  const std::int64_t count = pieces.outer * pieces.length * pieces.inner;
  const DType wide = compute_type(dtype);
  const Place best = steps.reserve(count * item_size(wide));
  const Place best_places = pieces.length > 1 ? steps.reserve(count * item_size(int64)) : out;
  steps.launch(text("find_extremes<{}, {}, {}>", is_max, type_name(dtype), type_name(wide)),
               count * sharers, {values, places, best, best_places, lines, piece, sharers});
  if (pieces.length > 1) add_search(steps, is_max, wide, best, best_places, out, pieces);
}

Lines lines_of(const Layout& dense, int axis) {
  const std::int64_t length = dense.shape[axis];
  const std::int64_t inner = length == 1 ? 1 : dense.strides[axis];
  return {dense.size() / length / inner, length, inner};
}

}  // namespace

void add_kernel(Sequence& steps, const primitive::ArgReduce& op, const Operands& arrays) {
  const ArrayType& type = arrays.inputs[0].type;
  const Operand input = steps.dense(arrays.inputs[0], type.dtype, type.layout.memory_order());
  add_search(steps, op.combine == function_of<scalar::Maximum>, type.dtype, input.first(), nullptr,
             arrays.result.first(), lines_of(input.type.layout, op.axis));
}

void add_kernel(Sequence& steps, const primitive::Scan& op, const Operands& arrays) {
  const Layout& layout = arrays.result.type.layout;
  add_scan(steps, op.combine, op.dtype,
           steps.dense(arrays.inputs[0], op.dtype, layout.memory_order()).first(),
           arrays.result.first(), lines_of(layout, op.axis));
}

void add_kernel(Sequence& steps, const primitive::Sort& op, const Operands& arrays) {
  const Operand& input = arrays.inputs[0];
  const std::int64_t count = input.size();
  if (count >> 31 != 0)
    fail<UnsupportedError>("a GPU sorts fewer than 2^31 elements, got {}", input.shape());
  Dims order = all_axes(input.type.layout.rank());
  std::rotate(order.begin() + op.axis, order.begin() + op.axis + 1, order.end());
  const DType dtype = compute_type(input.type.dtype);
  const std::int64_t length = input.shape()[op.axis];
  const auto array_of = [&](DType element) {
    return steps.temporary(element, input.shape(), order);
  };
  const std::array keys{array_of(uint64), array_of(uint64)};
  const std::array places{array_of(int32), array_of(int32)};
  const Place starts = steps.temporary(int32, {count / length + 1}).place;
  steps.launch(text("make_keys<{}>", type_name(dtype)), count,
               {steps.dense(input, dtype, order).first(), keys[0].place, places[0].place, starts,
                count, length, std::int64_t{op.is_descending}, std::int64_t{op.gives_indices}});

  const RadixSort sizes{static_cast<int>(count), static_cast<int>(count / length),
                        8 * static_cast<int>(item_size(dtype))};
  std::size_t bytes = 0;
  check(sizes.run(nullptr, bytes, nullptr), "plan a sort");
  steps.add([=, &gpu = steps.gpu(),
             workspace = steps.reserve(static_cast<std::int64_t>(bytes))](const Frame& frame) {
    const RadixSort sort{sizes.count,
                         sizes.lines,
                         sizes.bits,
                         frame.at<std::uint64_t>(keys[0].place),
                         frame.at<int>(places[0].place),
                         frame.at<int>(starts),
                         frame.at<std::uint64_t>(keys[1].place),
                         frame.at<int>(places[1].place)};
    std::size_t size = bytes;
    check(sort.run(frame.at(workspace), size, gpu.stream()), "sort");
  });

  Operand sorted = places[1];
  if (!op.gives_indices) {
    sorted = {keys[0].place, {dtype, {}, sorted.type.layout}};
    steps.launch(text("read_keys<{}>", type_name(dtype)), count,
                 {keys[1].place, sorted.place, count, std::int64_t{op.is_descending}});
  }
  sorted.type.layout.shape[op.axis] = op.count;
  steps.copy(sorted, arrays.result);
}

}  // namespace plait::cuda
