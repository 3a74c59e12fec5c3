#include "backend/cpu/canvas.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/simd/loops.h"
#include "core/allocator.h"
#include "core/arithmetic.h"
#include "core/parallel.h"
#include "plait/core/odometer.h"

namespace plait::cpu_backend {
namespace {

std::array<Canvas::Placement, space_rank> unpadded(const ArrayType& image) {
  const Shape shape = with_three_axes(image.layout).shape;
  return {{{shape[2]}, {shape[3]}, {shape[4]}}};
}

}  // namespace

Layout with_three_axes(Layout image) {
  while (image.rank() < 2 + space_rank) {
    image.shape.insert(image.shape.begin() + 2, 1);
    image.strides.insert(image.strides.begin() + 2, 0);
  }
  return image;
}

Window3 with_three_axes(const Window& window) {
  Window3 axes{};
  std::copy_backward(window.begin(), window.end(), axes.end());
  return axes;
}

Canvas::Canvas(const ArrayType& image) : Canvas(image, unpadded(image)) {}

Canvas::Canvas(const ArrayType& image, const std::array<Placement, space_rank>& placements)
    : source_(with_three_axes(image.layout)),
      placements_(placements),
      item_(item_size(image.dtype)),
      layout_(Layout::dense({source_.shape[0], source_.shape[1], placements[0].length,
                             placements[1].length, placements[2].length},
                            channels_last(2 + space_rank))),
      is_in_place_(layout_.steps_like(source_) &&
                   std::all_of(placements.begin(), placements.end(), [](const Placement& axis) {
                     return axis.before == 0 && axis.spread == 1;
                   })) {}

std::int64_t Canvas::scratch_bytes() const {
  return is_in_place_ ? 0 : round_up(layout_.size() * item_, memory::alignment);
}

void Canvas::draw_row(std::byte* image, const Dims& position, std::byte* row) const {
  const Placement& across = placements_.back();
  const std::int64_t pixel_bytes = layout_.shape[1] * item_;
  const auto clear = [&](std::int64_t begin, std::int64_t end) {
    std::memset(row + begin * pixel_bytes, 0, (end - begin) * pixel_bytes);
  };

  const std::int64_t first = across.before < 0 ? divide_up(-across.before, across.spread) : 0;
  const std::int64_t end =
      std::min(source_.shape[4], divide_up(across.length - across.before, across.spread));
  if (first >= end) return clear(0, across.length);
  std::int64_t offset = position[0] * source_.strides[0] + first * source_.strides[4];
  for (int axis = 0; axis < space_rank - 1; ++axis) {
    const auto [index, rest] =
        std::div(position[axis + 1] - placements_[axis].before, placements_[axis].spread);
    if (rest != 0 || index < 0 || index >= source_.shape[axis + 2]) return clear(0, across.length);
    offset += index * source_.strides[axis + 2];
  }

  const std::int64_t left = across.before + first * across.spread;
  clear(0, left);
  clear(across.spread == 1 ? left + end - first : left, across.length);
  Patch from{image + offset * item_, source_.strides[4] * item_, source_.strides[1] * item_};
  Patch to{row + left * pixel_bytes, across.spread * pixel_bytes, item_};
  std::int64_t rows = end - first;
  std::int64_t columns = layout_.shape[1];
  if (columns < 4) {  // Make the inner loop the long one.
    std::swap(from.row_stride, from.column_stride);
    std::swap(to.row_stride, to.column_stride);
    std::swap(rows, columns);
  }
  move_loop(item_)(to, from, from, from, rows, columns);
}

std::byte* Canvas::draw(std::byte* image, std::byte* scratch) const {
  image += source_.offset * item_;
  if (is_in_place_) return image;
  const Shape rows{layout_.shape[0], layout_.shape[2], layout_.shape[3]};
  parallel_for(rows[0] * rows[1] * rows[2], layout_.size() / 2,
               [&](std::int64_t begin, std::int64_t end) {
                 Odometer<0> position(rows, {}, begin);
                 for (std::int64_t row = begin; row < end; ++row, position.advance()) {
                   draw_row(image, position.index(), scratch + row * layout_.strides[3] * item_);
                 }
               });
  return scratch;
}

}  // namespace plait::cpu_backend
