#pragma once

#include <algorithm>
#include <memory>

#include "backend/cpu/simd/loops.h"
#include "core/allocator.h"
#include "core/storage.h"
#include "ir/backend.h"
#include "plait/core/odometer.h"

namespace plait::cpu_backend {

/// A batch of matrix products, where the rows and the depth may each span several strided axes. A
/// convolution is one of these over the windows of an image.
struct Product {
  /// Gives each layout as few axes as can hold its offsets, and at least one.
  Product&& with_merged_axes() &&;

  DType dtype;
  /// Element (batch, i, k) of `a` is at the sum of those positions' offsets in three layouts.
  Layout a_batch;
  Layout a_rows;
  Layout a_depth;
  /// Likewise for (batch, k, j) of `b`.
  Layout b_batch;
  Layout b_depth;
  std::int64_t b_column_stride;
  std::int64_t columns;
  /// Whether a batch's results lie side by side in one matrix, and not one above another.
  bool is_side_by_side = false;
  /// A narrower one than `dtype` is widened as it is packed.
  DType b_dtype = dtype;
  /// For int32, a step of the depth is a word of `a`, with so many integers in it, and as many
  /// bytes this far apart in `b`.
  std::int64_t word_length = 1;
  std::int64_t b_byte_stride = 0;
  Term term = Term::product;
};

inline std::int64_t offset_at(const Layout& layout, std::int64_t position) {
  if (layout.rank() == 1) return layout.offset + position * layout.strides[0];
  return layout.offset + Odometer<1>(layout.shape, {&layout.strides}, position).offset();
}

/// Calls `f(position, offset, count)` on each stretch of the innermost axis in a range of
/// positions.
template <class F>
void each_stretch(const Layout& layout, std::int64_t begin, std::int64_t end, F f) {
  while (begin < end) {
    const std::int64_t count =
        std::min(end - begin, layout.shape.back() - begin % layout.shape.back());
    f(begin, offset_at(layout, begin), count);
    begin += count;
  }
}

/// Whether every byte of a steady storage, as an int8, suits `ProductLoops::multiply_small`.
bool has_small_bytes(const Storage& steady);

/// The right operand of a product, as the micro-kernel reads it: in panels of a few vectors' width,
/// whose rows follow one another.
class Panels {
 public:
  Panels(const Product& product, const ProductLoops& loops);

  std::int64_t count() const { return count_; }
  /// The elements in each row of a packed panel.
  std::int64_t width() const { return width_; }
  /// Whether the micro-kernel could read it where it is.
  bool is_readable() const;

  /// Packs `rows` rows from `first_row` of some panels of one matrix, which starts at `b`.
  void pack(const std::byte* b, std::int64_t first_panel, std::int64_t panels,
            std::int64_t first_row, std::int64_t rows, std::byte* out) const;
  /// Each panel of each matrix in turn. A steady storage keeps them.
  std::shared_ptr<const memory::Block> pack_all(const Buffer& b) const;

 private:
  /// Takes a part of a panel, the same elements in `b`, and their rows and columns.
  using PieceFunction = FunctionRef<void(const Patch&, const Patch&, std::int64_t, std::int64_t)>;

  void each_piece(const std::byte* b, std::int64_t first_panel, std::int64_t panels,
                  std::int64_t first_row, std::int64_t rows, const std::byte* packed,
                  PieceFunction f) const;
  void pack_rows(const Patch& target, const Patch& source, std::int64_t rows,
                 std::int64_t columns) const;
  memory::Block packed(const std::byte* b) const;
  /// Null unless the panels hold every one of a storage's `bytes` as it is.
  Storage::Undo unpacker(std::int64_t bytes) const;

  Product product_;
  std::int64_t width_;
  std::int64_t lanes_;
  std::int64_t count_;
  /// Names the packed form among what a storage keeps.
  Dims key_;
};

}  // namespace plait::cpu_backend
