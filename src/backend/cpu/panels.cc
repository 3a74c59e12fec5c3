#include "backend/cpu/panels.h"

#include <algorithm>
#include <cstring>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "core/storage.h"

namespace plait::cpu_backend {
namespace {

/// Neighbouring panels are packed together, so many rows at a time, as they share pages and lines.
constexpr std::int64_t shared_rows = 32;
constexpr std::int64_t shared_panels = 4;

Layout merged(const Layout& layout) {
  Layout result{{1}, {0}, layout.offset};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const std::int64_t size = layout.shape[axis];
    if (size == 1) continue;
    if (result.shape.back() != 1 && result.strides.back() != size * layout.strides[axis]) {
      result.shape.push_back(1);
      result.strides.push_back(0);
    }
    result.shape.back() *= size;
    result.strides.back() = layout.strides[axis];
  }
  return result;
}

/// Packs 16-bit floats as float32. A panel has `splat_width` columns for each of four vectors at
/// most.
void widen_floats(const Patch& out, Patch in, DType dtype, std::int64_t rows,
                  std::int64_t columns) {
  constexpr std::int64_t run = 32;
  std::array<std::uint16_t, run * 4 * splat_width> gathered;
  const Patch dense{reinterpret_cast<std::byte*>(gathered.data()), columns * 2, 2};
  for (std::int64_t row = 0; row < rows; row += run, in.data += run * in.row_stride) {
    const std::int64_t count = std::min(run, rows - row);
    move_loop(2)(dense, in, in, in, count, columns);
    plain_loops().convert(dtype, float32)(
        {out.data + row * out.row_stride, out.row_stride, out.column_stride}, dense, dense, dense,
        count, columns);
  }
}

template <class Packed, class Byte>
void pack_words(const Patch& out, const Patch& in, std::int64_t byte_stride, std::int64_t rows,
                std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
    auto* target = reinterpret_cast<Packed*>(out.data + row * out.row_stride);
    const auto* source = reinterpret_cast<const Byte*>(in.data + row * in.row_stride);
    for (std::int64_t column = 0; column < columns; ++column, source += in.column_stride) {
      for (std::int64_t i = 0; i < 4 / std::int64_t{sizeof(Packed)}; ++i)
        *target++ = source[i * byte_stride];
    }
  }
}

}  // namespace

bool has_small_bytes(const Storage& steady) {
  const auto verdict = steady.derived({max_small_byte}, [&](const std::byte* bytes) {
    std::uint8_t greatest = 0;
    for (const std::byte byte : std::span(bytes, steady.bytes()))
      greatest = std::max<std::uint8_t>(greatest, std::to_integer<int>(byte) + max_small_byte);
    memory::Block block(1);
    *block.data() = std::byte{greatest <= 2 * max_small_byte};
    return Storage::Derivation{std::move(block)};
  });
  return *verdict->data() != std::byte{0};
}

Product&& Product::with_merged_axes() && {
  for (Layout* layout : {&a_batch, &a_rows, &a_depth, &b_batch, &b_depth})
    *layout = merged(*layout);
  return std::move(*this);
}

Panels::Panels(const Product& product, const ProductLoops& loops)
    : product_(product),
      width_(std::min(loops.panel_width, round_up(product.columns, loops.lanes))),
      lanes_(loops.lanes),
      count_(divide_up(product.columns, width_)),
      key_{product.columns, product.b_column_stride, product.b_batch.rank(),
           product.b_byte_stride} {
  for (const Layout* layout : {&product.b_batch, &product.b_depth}) {
    key_.push_back(layout->offset);
    key_.append(layout->shape.begin(), layout->shape.end());
    key_.append(layout->strides.begin(), layout->strides.end());
  }
}

bool Panels::is_readable() const {
  return product_.b_dtype == product_.dtype && product_.b_column_stride == 1 &&
         product_.columns % lanes_ == 0 && product_.b_depth.rank() == 1 &&
         product_.b_depth.strides[0] > 0;
}

void Panels::pack_rows(const Patch& target, const Patch& source, std::int64_t rows,
                       std::int64_t columns) const {
  // The unused lanes are never stored, but a subnormal in one could slow the others.
  if (columns != width_) std::memset(target.data, 0, rows * target.row_stride);
  const DType dtype = product_.b_dtype;
  if (dtype == product_.dtype)
    return move_loop(target.column_stride)(target, source, source, source, rows, columns);
  if (product_.dtype == float32) return widen_floats(target, source, dtype, rows, columns);
  const auto pack = product_.word_length == 4 ? pack_words<std::int8_t, std::int8_t>
                    : dtype == int8           ? pack_words<std::int16_t, std::int8_t>
                                              : pack_words<std::int16_t, std::uint8_t>;
  pack(target, source, product_.b_byte_stride, rows, columns);
}

void Panels::each_piece(const std::byte* b, std::int64_t first_panel, std::int64_t panels,
                        std::int64_t first_row, std::int64_t rows, const std::byte* packed,
                        PieceFunction f) const {
  auto* const out = const_cast<std::byte*>(packed);
  const std::int64_t item = item_size(product_.dtype);
  const std::int64_t b_item = item_size(product_.b_dtype);
  const std::int64_t down = product_.b_depth.strides.back();
  const std::int64_t across = product_.b_column_stride;
  const std::int64_t run = std::abs(across) < std::abs(down) && panels > 1 ? shared_rows : rows;
  for (std::int64_t done = 0; done < rows; done += run) {
    each_stretch(product_.b_depth, first_row + done, first_row + std::min(done + run, rows),
                 [&](std::int64_t row, std::int64_t offset, std::int64_t count) {
                   for (std::int64_t i = 0; i < panels; ++i) {
                     const std::int64_t column = (first_panel + i) * width_;
                     f({out + (i * rows + row - first_row) * width_ * item, width_ * item, item},
                       {const_cast<std::byte*>(b) + (offset + column * across) * b_item,
                        down * b_item, across * b_item},
                       count, std::min(width_, product_.columns - column));
                   }
                 });
  }
}

void Panels::pack(const std::byte* b, std::int64_t first_panel, std::int64_t panels,
                  std::int64_t first_row, std::int64_t rows, std::byte* out) const {
  each_piece(b, first_panel, panels, first_row, rows, out,
             [&](const auto&... piece) { pack_rows(piece...); });
}

memory::Block Panels::packed(const std::byte* b) const {
  const std::int64_t depth = product_.b_depth.size();
  const std::int64_t panel_bytes = width_ * depth * item_size(product_.dtype);
  const std::int64_t batches = product_.b_batch.size();
  const std::int64_t groups = divide_up(count_, shared_panels);
  memory::Block block(batches * count_ * panel_bytes);
  parallel_for(batches * groups, block.bytes() / 8, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t first = i % groups * shared_panels;
      pack(b + offset_at(product_.b_batch, i / groups) * item_size(product_.b_dtype), first,
           std::min(shared_panels, count_ - first), 0, depth,
           block.data() + (i / groups * count_ + first) * panel_bytes);
    }
  });
  return block;
}

Storage::Undo Panels::unpacker(std::int64_t bytes) const {
  const std::int64_t item = item_size(product_.dtype);
  Layout matrix = product_.b_depth;
  matrix.shape.push_back(product_.columns);
  matrix.strides.push_back(product_.b_column_stride);
  if (product_.b_dtype != product_.dtype || !matrix.is_dense() || matrix.size() * item != bytes)
    return nullptr;
  return [panels = *this, move = move_loop(item)](const std::byte* packed, std::byte* b) {
    panels.each_piece(b, 0, panels.count_, 0, panels.product_.b_depth.size(), packed,
                      [&](const Patch& part, const Patch& place, auto... sides) {
                        move(place, part, part, part, sides...);
                      });
  };
}

std::shared_ptr<const memory::Block> Panels::pack_all(const Buffer& b) const {
  if (!b.steady) return std::make_shared<const memory::Block>(packed(b.data));
  const std::int64_t offset = b.data ? b.data - b.steady->read(cpu) : 0;
  Dims longer;  // Most weights fill their storage, and are spared this allocation.
  if (offset != 0) (longer = key_).push_back(offset);
  return b.steady->derived(offset != 0 ? longer : key_, [&](const std::byte* bytes) {
    return Storage::Derivation{packed(bytes + offset), unpacker(b.steady->bytes())};
  });
}

}  // namespace plait::cpu_backend
