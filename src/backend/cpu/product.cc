#include "backend/cpu/product.h"

#include <cstring>

#include "backend/cpu/thread_scratch.h"
#include "core/arithmetic.h"
#include "core/parallel.h"
#include "core/storage.h"
#include "plait/core/odometer.h"
#include "plait/core/runtime.h"

namespace plait::cpu_backend {
namespace {

// A block of `b` and a block of results each stay in the L2 cache. The depth also bounds the
// length of a running sum, and so its rounding error.
constexpr std::int64_t max_block_depth = 512;
constexpr std::int64_t max_block_rows = 256;
constexpr std::int64_t min_private_rows = 32;
// A shallow product is mostly the writing of its results, which goes quickest in long rows. So a
// task spans as many panels as have this many bytes of `b`, and as many rows as then fit in L1.
constexpr std::int64_t max_span_bytes = 64 << 10;
constexpr std::int64_t max_span_columns = 256;
constexpr std::int64_t result_bytes = 24 << 10;

/// The same offsets in as few axes as can give them, and at least one.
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

std::int64_t offset_at(const Layout& layout, std::int64_t position) {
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

template <class Byte>
void widen_pairs(const Patch& out, const Patch& in, std::int64_t pair_stride, std::int64_t rows,
                 std::int64_t columns) {
  for (std::int64_t row = 0; row < rows; ++row) {
    auto* target = reinterpret_cast<std::int16_t*>(out.data + row * out.row_stride);
    const auto* source = reinterpret_cast<const Byte*>(in.data + row * in.row_stride);
    for (std::int64_t column = 0; column < columns; ++column, source += in.column_stride) {
      *target++ = source[0];
      *target++ = source[pair_stride];
    }
  }
}

}  // namespace

struct ProductRunner::Task {
  std::int64_t batch;
  std::int64_t first_row;
  std::int64_t rows;
  std::int64_t span;
  const std::int64_t* row_offsets;
};

ProductRunner::ProductRunner(Product product, std::optional<TileProgram> epilogue)
    : product_(std::move(product)),
      loops_(product_loops(product_.dtype)),
      item_(item_size(product_.dtype)),
      b_item_(item_size(product_.b_dtype)),
      batches_(product_.a_batch.size()),
      rows_(product_.a_rows.size()),
      depth_(product_.a_depth.size()),
      panels_(divide_up(product_.columns, loops_.panel_width)) {
  for (Layout* layout : {&product_.a_batch, &product_.a_rows, &product_.a_depth, &product_.b_batch,
                         &product_.b_depth}) {
    *layout = merged(*layout);
  }
  const std::int64_t length = product_.a_depth.shape.back();
  const std::int64_t runs = depth_ / length;
  const std::int64_t piece = divide_up(length, divide_up(length, max_block_depth));
  const std::int64_t group =
      divide_up(runs, divide_up(runs, std::max<std::int64_t>(max_block_depth / length, 1)));
  for (std::int64_t run = 0; run < runs; ++run)
    run_offsets_.push_back(offset_at(product_.a_depth, run * length));
  for (std::int64_t run = 0; run < runs; run += group) {
    for (std::int64_t k = 0; k < length; k += piece) {
      depth_blocks_.push_back(
          {run * length + k, std::min(group, runs - run), std::min(piece, length - k)});
    }
  }

  pack_key_ = {product_.columns, product_.b_column_stride, product_.b_batch.rank(),
               product_.b_pair_stride};
  for (const Layout* layout : {&product_.b_batch, &product_.b_depth}) {
    pack_key_.push_back(layout->offset);
    pack_key_.append(layout->shape.begin(), layout->shape.end());
    pack_key_.append(layout->strides.begin(), layout->strides.end());
  }

  const std::int64_t widest = std::min(max_span_columns, max_span_bytes / (depth_ * item_));
  spans_ = divide_up(panels_, std::max<std::int64_t>(widest / loops_.panel_width, 1));
  span_width_ = divide_up(panels_, spans_) * loops_.panel_width;
  if (epilogue) epilogue_.emplace(*std::move(epilogue), std::min(product_.columns, span_width_));
  // Reading `b` costs about as much as eight more rows.
  const std::int64_t vectors = batches_ * divide_up(product_.columns, loops_.lanes);
  cycles_ = vectors * ((rows_ + 8) * depth_ / 2 + rows_ * (epilogue_ ? epilogue_->cost() : 1));
}

std::int64_t ProductRunner::panel_columns(std::int64_t panel) const {
  return std::min(loops_.panel_width, product_.columns - panel * loops_.panel_width);
}

/// As many as fit, unless the threads could then not have equal shares.
std::int64_t ProductRunner::rows_per_block(bool is_packed) const {
  const std::int64_t threads = cycles_ < min_parallel_cycles ? 1 : get_num_threads();
  const std::int64_t others = batches_ * spans_;
  const bool is_shallow = is_packed && span_width_ > loops_.panel_width;
  const std::int64_t fitting =
      round_up(divide_up(result_bytes, span_width_ * item_), loops_.tile_rows);
  std::int64_t blocks =
      divide_up(rows_, is_shallow ? std::min(fitting, max_block_rows) : max_block_rows);
  // A thread that keeps the same rows from step to step finds them in its own cache. That is worth
  // every thread reading all of `b`, but not every thread packing it.
  if (is_packed && rows_ >= min_private_rows * threads) blocks = round_up(blocks, threads);
  while (others * blocks % threads != 0 && others * blocks < 8 * threads &&
         rows_ / blocks >= 4 * loops_.tile_rows) {
    ++blocks;
  }
  return divide_up(rows_, blocks);
}

/// Copies `count` rows of a panel, from `first`, to whole vectors that follow one another.
void ProductRunner::pack(const std::byte* b, std::int64_t panel, std::int64_t first,
                         std::int64_t count, std::byte* out) const {
  const std::int64_t columns = panel_columns(panel);
  const std::int64_t row_bytes = round_up(columns, loops_.lanes) * item_;
  // The unused lanes are never stored, but a subnormal in one could slow the others.
  if (columns * item_ != row_bytes) std::memset(out, 0, count * row_bytes);
  const TileLoop move = move_loop(b_item_);
  b += panel * loops_.panel_width * product_.b_column_stride * b_item_;
  each_stretch(product_.b_depth, first, first + count,
               [&](std::int64_t k, std::int64_t offset, std::int64_t rows) {
                 const Patch source{const_cast<std::byte*>(b) + offset * b_item_,
                                    product_.b_depth.strides.back() * b_item_,
                                    product_.b_column_stride * b_item_};
                 const Patch target{out + (k - first) * row_bytes, row_bytes, item_};
                 const DType dtype = product_.b_dtype;
                 if (dtype == product_.dtype)
                   return move(target, source, source, source, rows, columns);
                 if (product_.dtype == float32)
                   return widen_floats(target, source, dtype, rows, columns);
                 const auto widen =
                     dtype == int8 ? widen_pairs<std::int8_t> : widen_pairs<std::uint8_t>;
                 widen(target, source, product_.b_pair_stride, rows, columns);
               });
}

std::shared_ptr<const memory::Block> ProductRunner::packed_weights(const Buffer& b) const {
  if (!b.steady || product_.b_batch.is_broadcast()) return nullptr;
  Dims key = pack_key_;
  key.push_back(b.data - b.steady->read(cpu));
  return b.steady->derived(key, [&] {
    const std::int64_t width = round_up(product_.columns, loops_.lanes);
    memory::Block block(batches_ * width * depth_ * item_);
    parallel_for(
        batches_ * panels_, block.bytes() / item_, [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t i = begin; i < end; ++i) {
            const std::int64_t batch = i / panels_;
            const std::int64_t panel = i % panels_;
            pack(b.data + offset_at(product_.b_batch, batch) * b_item_, panel, 0, depth_,
                 block.data() + (batch * width + panel * loops_.panel_width) * depth_ * item_);
          }
        });
    return block;
  });
}

void ProductRunner::run_task(const Task& task, const std::byte* a, const std::byte* b,
                             Buffers buffers, const std::byte* packed) const {
  const std::int64_t first_column = task.span * span_width_;
  const std::int64_t columns = std::min(span_width_, product_.columns - first_column);
  const bool is_side_by_side = product_.is_side_by_side;
  const TileKernel::Region region{
      task.first_row + (is_side_by_side ? 0 : task.batch * rows_), task.rows,
      first_column + (is_side_by_side ? task.batch * product_.columns : 0), columns};

  const std::int64_t panel_bytes = max_block_depth * loops_.panel_width * item_;
  std::byte* scratch =
      thread_scratch<ProductRunner>(panel_bytes + max_block_rows * max_span_columns * item_);
  Patch result{scratch + panel_bytes, round_up(columns, loops_.lanes) * item_, item_};
  if (!epilogue_) {
    result.row_stride = product_.columns * (is_side_by_side ? batches_ : 1) * item_;
    result.data =
        buffers[2].data + region.first_row * result.row_stride + region.first_column * item_;
  }
  for (std::int64_t column = 0; column < columns; column += loops_.panel_width) {
    multiply_panel(task, (first_column + column) / loops_.panel_width, a, b, packed, scratch,
                   {result.data + column * item_, result.row_stride, item_});
  }
  if (epilogue_) epilogue_->run_epilogue(buffers, result, region);
}

void ProductRunner::multiply_panel(const Task& task, std::int64_t index, const std::byte* a,
                                   const std::byte* b, const std::byte* packed, std::byte* scratch,
                                   const Patch& result) const {
  const std::int64_t columns = panel_columns(index);
  const std::int64_t row_bytes = round_up(columns, loops_.lanes) * item_;
  if (packed)
    packed += (task.batch * round_up(product_.columns, loops_.lanes) + index * loops_.panel_width) *
              depth_ * item_;
  a += offset_at(product_.a_batch, task.batch) * item_;
  b += offset_at(product_.b_batch, task.batch) * b_item_;
  const std::int64_t length = product_.a_depth.shape.back();
  const std::int64_t step = product_.a_depth.strides.back();
  for (const DepthBlock& block : depth_blocks_) {
    const std::int64_t depth = block.runs * block.run_length;
    if (!packed) pack(b, index, block.first, depth, scratch);
    const std::byte* panel = packed ? packed + block.first * row_bytes : scratch;
    const std::int64_t upcoming_bytes = packed ? depth * row_bytes : 0;
    loops_.multiply({.a = a + block.first % length * step * item_,
                     .row_offsets = task.row_offsets,
                     .run_offsets = &run_offsets_[block.first / length],
                     .rows = task.rows,
                     .runs = block.runs,
                     .run_length = block.run_length,
                     .a_step = step,
                     .b = panel,
                     .columns = columns,
                     .c = result.data,
                     .c_stride = result.row_stride / item_,
                     .accumulates = block.first > 0,
                     .upcoming = panel + upcoming_bytes,
                     .upcoming_bytes = upcoming_bytes});
  }
}

void ProductRunner::run(const std::byte* a, const Buffer& b, Buffers buffers) const {
  const std::shared_ptr<const memory::Block> packed = packed_weights(b);
  const std::int64_t block_rows = rows_per_block(packed != nullptr);
  const std::int64_t blocks = divide_up(rows_, block_rows);
  parallel_for(batches_ * blocks * spans_, cycles_, [&](std::int64_t begin, std::int64_t end) {
    std::array<std::int64_t, max_block_rows> row_offsets;
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t first_row = i / spans_ % blocks * block_rows;
      const Task task{i / spans_ / blocks, first_row, std::min(block_rows, rows_ - first_row),
                      i % spans_, row_offsets.data()};
      if (i == begin || task.span == 0) {
        each_stretch(product_.a_rows, first_row, first_row + task.rows,
                     [&](std::int64_t row, std::int64_t offset, std::int64_t count) {
                       for (std::int64_t j = 0; j < count; ++j) {
                         row_offsets[row - first_row + j] =
                             offset + j * product_.a_rows.strides.back();
                       }
                     });
      }
      run_task(task, a, b.data, buffers, packed ? packed->data() : nullptr);
    }
  });
}

}  // namespace plait::cpu_backend
