// Kernels that go along one axis in order: searches for an extreme, and running sums and products.

#include <algorithm>
#include <cstring>

#include "backend/cpu/dense_input.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/thread_scratch.h"
#include "core/element.h"
#include "core/parallel.h"

namespace plait::cpu_backend {
namespace {

/// Calls `f(first, count)` on runs of neighbouring lines, which lie side by side unless `inner`
/// is 1.
template <class F>
void each_run(const Lines& lines, std::int64_t cycles, F f) {
  const std::int64_t width = lines.inner == 1 ? 1 : max_adjacent_lines;
  const std::int64_t runs = divide_up(lines.inner, width);
  parallel_for(lines.outer * runs, cycles, [&](std::int64_t begin, std::int64_t end) {
    if (lines.inner == 1) return f(begin, end - begin);
    for (std::int64_t i = begin; i < end; ++i)
      f(i / runs * lines.inner + i % runs * width, std::min(width, lines.inner - i % runs * width));
  });
}

/// A `SearchLoop` for elements of a narrow `dtype`, which it widens a piece at a time. Each piece
/// after the first starts with the best so far.
void search_narrow(SearchLoop search, DType dtype, const std::byte* lines, std::int64_t length,
                   std::int64_t stride, std::int64_t count, std::int64_t* places) {
  constexpr std::int64_t capacity = 8 * max_adjacent_lines;
  const std::int64_t wide_item = item_size(compute_type(dtype));
  std::byte* const wide = thread_scratch<Lines>((capacity + max_adjacent_lines) * wide_item);
  std::array<std::int64_t, max_adjacent_lines> found;
  const TileLoop widen = plain_loops().convert(dtype, compute_type(dtype));
  const std::int64_t item = item_size(dtype);
  const bool is_across = stride != 1;
  const std::int64_t group =
      is_across ? count : std::clamp<std::int64_t>(capacity / length, 1, max_adjacent_lines);
  for (std::int64_t first = 0; first < count; first += group) {
    const std::int64_t width = std::min(group, count - first);
    const std::int64_t step = is_across ? width : 1;
    for (std::int64_t start = 0; start < length; start += capacity / width) {
      const std::int64_t size = std::min(capacity / width, length - start);
      const std::int64_t kept = start > 0;
      const Patch in{const_cast<std::byte*>(lines) + (first * length + start * stride) * item,
                     stride * item, item};
      widen({wide + kept * step * wide_item, step * wide_item, wide_item}, in, in, in,
            is_across ? size : 1, is_across ? width : width * size);
      search(wide, kept + size, step, width, found.data());
      for (std::int64_t i = 0; i < width; ++i) {
        if (found[i] >= kept) places[first + i] = start + found[i] - kept;
        if (size < length)
          std::memmove(wide + i * wide_item, wide + (found[i] * step + i) * wide_item, wide_item);
      }
    }
  }
}

}  // namespace

KernelPointer make_kernel(const primitive::ArgReduce& op, Signature& types) {
  const ArrayType& type = *types.inputs[0];
  const Dims order = type.layout.memory_order();
  const DType dtype = type.dtype;
  const DenseInput input(type, dtype, order);
  const SearchLoop search =
      search_loop(op.combine == function_of<scalar::Maximum>, compute_type(dtype));
  return kernel_of(
      [=, lines = Lines(type.shape(), order, op.axis)](Buffers buffers, std::byte* scratch) {
        const std::byte* const in = input.get(buffers[0], scratch);
        const auto run = [&](std::int64_t first, std::int64_t count) {
          const std::byte* const start = in + lines.start(first, lines.length) * item_size(dtype);
          auto* const places = reinterpret_cast<std::int64_t*>(buffers[1].data) + first;
          dtype == compute_type(dtype)
              ? search(start, lines.length, lines.inner, count, places)
              : search_narrow(search, dtype, start, lines.length, lines.inner, count, places);
        };
        each_run(lines, lines.count() * (20 + lines.length / 4), run);
      },
      input.scratch_bytes());
}

KernelPointer make_kernel(const primitive::Scan& op, Signature& types) {
  const ArrayType& type = *types.inputs[0];
  const Dims order = type.layout.memory_order();
  const DenseInput input(type, op.dtype, order);
  const ScanLoop scan = scan_loop(op.combine == function_of<scalar::Add>, op.dtype);
  return kernel_of(
      [input, scan, item = item_size(op.dtype), lines = Lines(type.shape(), order, op.axis)](
          Buffers buffers, std::byte* scratch) {
        const std::byte* const in = input.get(buffers[0], scratch);
        const auto run = [&](std::int64_t first, std::int64_t count) {
          const std::int64_t start = lines.start(first, lines.length) * item;
          scan(in + start, lines.length, lines.inner, count, buffers[1].data + start);
        };
        each_run(lines, 2 * lines.count() * lines.length, run);
      },
      input.scratch_bytes());
}

}  // namespace plait::cpu_backend
