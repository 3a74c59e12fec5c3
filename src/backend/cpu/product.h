#pragma once

#include <optional>

#include "backend/cpu/tile_kernel.h"
#include "core/allocator.h"

namespace plait::cpu_backend {

/// A batch of matrix products, where the rows and the depth may each span several strided axes. A
/// convolution is one of these over the windows of an image.
struct Product {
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
  /// For int32, a step of the depth is a pair: of int16 in `a`, and of bytes this far apart in `b`.
  std::int64_t b_pair_stride = 0;
};

/// Cuts a product into blocks of rows by spans of columns, and runs the micro-kernel on each panel
/// of one and then the epilogue. `b` is packed as it is needed, or once if its storage is steady.
class ProductRunner {
 public:
  /// With no epilogue the result goes to buffer 2. No size may be zero.
  ProductRunner(Product product, std::optional<TileProgram> epilogue);

  void run(const std::byte* a, const Buffer& b, Buffers buffers) const;

 private:
  /// Part of the depth: whole runs of `a`'s innermost depth axis, or a piece of one run.
  struct DepthBlock {
    std::int64_t first;
    std::int64_t runs;
    std::int64_t run_length;
  };
  struct Task;

  std::int64_t panel_columns(std::int64_t panel) const;
  std::int64_t rows_per_block(bool is_packed) const;
  void pack(const std::byte* b, std::int64_t panel, std::int64_t first, std::int64_t count,
            std::byte* out) const;
  std::shared_ptr<const memory::Block> packed_weights(const Buffer& b) const;
  void run_task(const Task& task, const std::byte* a, const std::byte* b, Buffers buffers,
                const std::byte* packed) const;
  /// `scratch` is for packing, if `packed` is null.
  void multiply_panel(const Task& task, std::int64_t index, const std::byte* a, const std::byte* b,
                      const std::byte* packed, std::byte* scratch, const Patch& result) const;

  Product product_;
  ProductLoops loops_;
  std::int64_t item_;
  std::int64_t b_item_;
  std::int64_t batches_;
  std::int64_t rows_;
  std::int64_t depth_;
  std::int64_t panels_;
  std::int64_t spans_;
  std::int64_t span_width_;
  std::int64_t cycles_;
  std::vector<std::int64_t> run_offsets_;
  SmallVector<DepthBlock, 4> depth_blocks_;
  /// Names the packed form of `b` among what its storage keeps.
  Dims pack_key_;
  std::optional<TileKernel> epilogue_;
};

}  // namespace plait::cpu_backend
