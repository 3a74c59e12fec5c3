#include "backend/cpu/product.h"

#include <algorithm>

#include "backend/cpu/partial_sums.h"
#include "backend/cpu/thread_scratch.h"
#include "core/arithmetic.h"
#include "core/parallel.h"
#include "plait/core/runtime.h"

namespace plait::cpu_backend {
namespace {

// A block of `b` and a block of results each stay in the L2 cache. The depth also bounds the
// length of a running sum, and so its rounding error.
constexpr std::int64_t max_block_depth = 512;
constexpr std::int64_t max_block_rows = 256;
constexpr std::int64_t max_packed_rows = 96;
constexpr std::int64_t min_packed_depth = 64;
constexpr std::int64_t min_private_rows = 32;
constexpr std::int64_t max_private_bytes = 256 << 10;
// Results are written quickest in long rows, and a shallow product is mostly that. So a task spans
// as many panels as have this many bytes of `b`, and as many rows as then fit in L1.
constexpr std::int64_t max_span_bytes = 64 << 10;
constexpr std::int64_t min_span_columns = 64;
constexpr std::int64_t max_span_columns = 256;
constexpr std::int64_t result_bytes = 24 << 10;
/// Rows that are no further apart than this use the caches as well as packed ones.
constexpr std::int64_t max_compact_stride_bytes = 256;
constexpr std::int64_t max_parts = 32;
constexpr std::int64_t max_parted_size = 1 << 16;

/// 0, 1, 2, ... times the distance between the rows of a packed block of `a`, which is not a power
/// of two, so that they fall in different cache sets.
constexpr std::int64_t packed_row_length = max_block_depth + 16;
constexpr auto packed_row_offsets = [] {
  std::array<std::int64_t, max_block_rows> offsets{};
  for (std::int64_t i = 0; i < max_block_rows; ++i) offsets[i] = i * packed_row_length;
  return offsets;
}();

struct PackedRows;
struct Results;

class ProductKernel final : public Kernel {
 public:
  ProductKernel(Product product, std::optional<TileProgram> epilogue)
      : runner_(std::move(product), std::move(epilogue)) {}

  void run(Buffers buffers, std::byte* /*scratch*/) const override {
    runner_.run(buffers[0].data, buffers[1], buffers);
  }
  int packed_buffer() const override { return runner_.keeps_b() ? 1 : -1; }
  Rows rows() const override { return runner_.rows(); }
  void run_rows(Buffers buffers, std::int64_t first, std::int64_t end) const override {
    runner_.run_rows(buffers[0].data, buffers[1], buffers, first, end);
  }

 private:
  ProductRunner runner_;
};

}  // namespace

struct ProductRunner::Call {
  const std::byte* a;
  const std::byte* b;
  Buffers buffers;
  bool reads_b_in_place;
  /// All of `b`, or null.
  const std::byte* packed;
  /// A whole result for each part of the depth, if there are several.
  std::byte* parts;
  ProductLoop multiply;
};

struct ProductRunner::Task {
  std::int64_t batch;
  std::int64_t part;
  std::int64_t first_row;
  std::int64_t rows;
  std::int64_t first_panel;
  std::int64_t end_panel;
  const std::int64_t* row_offsets;
};

ProductRunner::ProductRunner(Product product, std::optional<TileProgram> epilogue)
    : product_(std::move(product).with_merged_axes()),
      loops_(product_loops(product_.word_length == 4 ? uint32 : product_.dtype, product_.term)),
      b_(product_, loops_),
      item_(item_size(product_.dtype)),
      batches_(product_.a_batch.size()),
      rows_(product_.a_rows.size()),
      depth_(product_.a_depth.size()),
      packs_a_(std::abs(product_.a_depth.strides.back()) * item_ > max_compact_stride_bytes &&
               product_.a_rows.strides.back() == 1 && b_.count() > 2 && depth_ > min_packed_depth) {
  cut_depth();
  const std::int64_t least = rows_ <= 2 ? streamed_panels * b_.width()
                             : packs_a_ ? max_span_columns
                                        : min_span_columns;
  // The CPUs with the widest vectors also have larger caches.
  const std::int64_t scale = loops_.lanes * item_ == 64 ? 2 : 1;
  const std::int64_t most =
      scale * std::min(max_span_columns, scale * max_span_bytes / (depth_ * item_));
  span_panels_ = std::min(b_.count(), std::max(least, most) / b_.width());
  const std::int64_t row = product_.columns * (product_.is_side_by_side ? batches_ : 1);
  epilogue_.emplace(std::move(epilogue),
                    parts_ > 1 ? row : std::min(product_.columns, span_panels_ * b_.width()),
                    parts_ == 1);
  // Reading `b` costs about as much as eight more rows.
  const std::int64_t vectors = batches_ * divide_up(product_.columns, loops_.lanes);
  cycles_ = vectors * ((rows_ + 8) * depth_ / 2 + rows_ * epilogue_->cost());
  // Threads share the operands, so it takes more for a second one to pay.
  if (cycles_ < 4 * min_parallel_cycles) cycles_ /= 4;
}

void ProductRunner::cut_depth() {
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
  if (depth_ >= 8 * std::max(rows_, product_.columns) &&
      batches_ * rows_ * product_.columns <= max_parted_size)
    parts_ = std::min(std::ssize(depth_blocks_), max_parts);
}

/// As few as fit, unless the threads could then not have equal shares.
ProductRunner::Cuts ProductRunner::choose_cuts(bool is_b_ready) const {
  const std::int64_t threads = cycles_ < min_parallel_cycles ? 1 : get_num_threads();
  const std::int64_t matrices = batches_ * parts_;
  const std::int64_t span_bytes = span_panels_ * b_.width() * item_;
  std::int64_t limit = packs_a_ ? max_packed_rows : max_block_rows;
  if (is_b_ready && epilogue_->program() && !packs_a_ && depth_ * span_bytes <= max_span_bytes)
    limit = std::min(limit, round_up(divide_up(result_bytes, span_bytes), loops_.tile_rows));
  Cuts cuts{divide_up(rows_, limit), divide_up(b_.count(), span_panels_)};
  // A thread that keeps the same rows from step to step finds them in its own cache. That is worth
  // every thread reading all of `b`, but not every thread packing it.
  const bool is_b_small = depth_ * product_.columns * item_ <= max_private_bytes;
  const bool splits_rows =
      is_b_ready && rows_ >= (is_b_small ? 2 * loops_.tile_rows : min_private_rows) * threads;
  if (splits_rows && matrices < threads) cuts.blocks = round_up(cuts.blocks, threads);
  for (std::int64_t tasks = 0; (tasks = matrices * cuts.blocks * cuts.spans) % threads != 0;) {
    const bool has_rows = rows_ / cuts.blocks >= 2 * loops_.tile_rows;
    const bool has_panels = cuts.spans < b_.count();
    if (tasks >= 8 * threads || (!has_rows && !has_panels)) break;
    ++(has_panels && !(splits_rows && has_rows) ? cuts.spans : cuts.blocks);
  }
  return cuts;
}

/// Turns the block of `a` that `panels` names so that its depth is adjacent, and names that
/// instead.
void ProductRunner::pack_a(const Task& task, PanelProduct& panels) const {
  std::byte* const packed = thread_scratch<PackedRows>(max_packed_rows * packed_row_length * item_);
  auto* const a = static_cast<std::byte*>(const_cast<void*>(panels.a));
  const auto pack = [&](std::int64_t row, std::int64_t offset, std::int64_t count) {
    for (std::int64_t run = 0; run < panels.runs; ++run) {
      const Patch source{a + (offset + panels.run_offsets[run]) * item_, item_,
                         panels.a_step * item_};
      const std::int64_t place = packed_row_offsets[row - task.first_row] + run * panels.run_length;
      move_loop(item_)({packed + place * item_, packed_row_length * item_, item_}, source, source,
                       source, count, panels.run_length);
    }
  };
  each_stretch(product_.a_rows, task.first_row, task.first_row + task.rows, pack);
  panels.a = packed;
  panels.row_offsets = panels.run_offsets = packed_row_offsets.data();
  panels.run_length *= std::exchange(panels.runs, 1);
  panels.a_step = 1;
}

/// `panels` comes with its rows, columns and results set.
void ProductRunner::multiply_block(const Call& call, const Task& task, const DepthBlock* block,
                                   PanelProduct panels) const {
  const std::int64_t length = product_.a_depth.shape.back();
  const std::int64_t depth = block->runs * block->run_length;
  const auto [run, skipped] = block->first == 0 ? std::ldiv_t{} : std::ldiv(block->first, length);
  const std::byte* const a = call.a + offset_at(product_.a_batch, task.batch) * item_;
  panels.a_step = product_.a_depth.strides.back();
  panels.a = a + skipped * panels.a_step * item_;
  panels.run_offsets = &run_offsets_[run];
  panels.runs = block->runs;
  panels.run_length = block->run_length;
  if (packs_a_) pack_a(task, panels);

  const std::int64_t width = b_.width();
  const auto matrix = [&] {
    return call.b + offset_at(product_.b_batch, task.batch) * item_size(product_.b_dtype);
  };
  if (call.reads_b_in_place) {
    panels.b =
        matrix() + (offset_at(product_.b_depth, block->first) + task.first_panel * width) * item_;
    panels.b_step = product_.b_depth.strides[0];
    panels.panel_stride = width;
    return call.multiply(panels);
  }
  panels.b_step = width;
  if (call.packed) {
    const auto at = [&](std::int64_t panel, std::int64_t k) {
      return call.packed + ((task.batch * b_.count() + panel) * depth_ + k) * width * item_;
    };
    panels.b = at(task.first_panel, block->first);
    panels.panel_stride = depth_ * width;
    panels.upcoming = block + 1 < depth_blocks_.end() ? at(task.first_panel, block[1].first)
                                                      : at(task.end_panel, 0);
    return call.multiply(panels);
  }
  const std::int64_t count = task.end_panel - task.first_panel;
  std::byte* const packed = thread_scratch<Panels>(count * depth * width * item_);
  b_.pack(matrix(), task.first_panel, count, block->first, depth, packed);
  panels.b = packed;
  panels.panel_stride = depth * width;
  call.multiply(panels);
}

void ProductRunner::run_task(const Call& call, const Task& task) const {
  const std::int64_t first_column = task.first_panel * b_.width();
  const std::int64_t columns =
      std::min(task.end_panel * b_.width(), product_.columns) - first_column;
  const bool is_side_by_side = product_.is_side_by_side;
  const TileKernel::Region region{
      task.first_row + (is_side_by_side ? 0 : task.batch * rows_), task.rows,
      first_column + (is_side_by_side ? task.batch * product_.columns : 0), columns};

  const TileKernel* const program = parts_ == 1 ? epilogue_->program() : nullptr;
  const std::int64_t row_length = product_.columns * (is_side_by_side ? batches_ : 1);
  const std::int64_t offset = region.first_row * row_length + region.first_column;
  const std::optional<Finish> finish = epilogue_->finish(call.buffers, offset, region.first_column);
  Patch result{nullptr, row_length * item_, item_};
  SmallVector<Patch, 8> destinations;
  if (program) {
    result.row_stride = round_up(columns, loops_.lanes) * item_;
    result.data = thread_scratch<Results>(task.rows * result.row_stride);
    destinations = program->epilogue_memory(call.buffers, region, item_);
  } else {
    result.data = parts_ > 1 ? call.parts + task.part * batches_ * rows_ * product_.columns * item_
                             : epilogue_->results(call.buffers);
    result.data += offset * item_;
    for (const float* read :
         {finish ? finish->residual : nullptr, finish ? finish->gate : nullptr}) {
      if (read)
        destinations.push_back(
            {reinterpret_cast<std::byte*>(const_cast<float*>(read)), result.row_stride, item_});
    }
    destinations.push_back(result);
  }

  PanelProduct panels{};
  panels.row_offsets = task.row_offsets;
  panels.rows = task.rows;
  panels.columns = columns;
  panels.c = result.data;
  panels.c_stride = result.row_stride / item_;
  const auto start_of = [&](std::int64_t part) {
    return depth_blocks_.begin() + std::ssize(depth_blocks_) * part / parts_;
  };
  const DepthBlock* const first = start_of(task.part);
  const DepthBlock* const end = start_of(task.part + 1);
  for (const DepthBlock* block = first; block != end; ++block) {
    panels.accumulates = block != first;
    const bool is_last = block + 1 == end;
    if (is_last) panels.destinations = destinations;
    if (is_last && finish) panels.finish = &*finish;
    multiply_block(call, task, block, panels);
  }
  if (program) program->run_epilogue(call.buffers, result, region);
}

void ProductRunner::add_parts(const Call& call) const {
  const std::int64_t columns = product_.columns * (product_.is_side_by_side ? batches_ : 1);
  const std::int64_t size = batches_ * rows_ * product_.columns;
  const TileKernel* const program = epilogue_->program();
  const std::int64_t cycles = size / loops_.lanes * (parts_ + epilogue_->cost());
  parallel_for(size / columns, 2 * cycles, [&](std::int64_t begin, std::int64_t end) {
    const std::int64_t offset = begin * columns * item_;
    const Patch parts{call.parts + offset, size * item_, item_};
    const Patch sums{(program ? call.parts : epilogue_->results(call.buffers)) + offset,
                     columns * item_, item_};
    add_in_order(product_.dtype, sums.data, parts, parts_, (end - begin) * columns);
    if (program) program->run_epilogue(call.buffers, sums, {begin, end - begin, 0, columns});
  });
}

/// Packing pays where it is kept, or where several tiles of rows use it, and its rows are far
/// apart.
bool ProductRunner::reads_b_in_place(bool is_kept) const {
  return b_.is_readable() && (product_.b_depth.strides[0] * item_ <= max_compact_stride_bytes ||
                              (!is_kept && rows_ <= loops_.tile_rows));
}

ProductLoop ProductRunner::loop_for(const Buffer& b) const {
  return loops_.multiply_small && b.steady && has_small_bytes(*b.steady) ? loops_.multiply_small
                                                                         : loops_.multiply;
}

void ProductRunner::find_rows(std::int64_t first, std::int64_t end, std::int64_t* offsets) const {
  each_stretch(product_.a_rows, first, end,
               [&](std::int64_t, std::int64_t offset, std::int64_t count) {
                 for (std::int64_t i = 0; i < count; ++i)
                   *offsets++ = offset + i * product_.a_rows.strides.back();
               });
}

Kernel::Rows ProductRunner::rows() const {
  return parts_ > 1 ? Kernel::Rows() : Kernel::Rows{batches_ * rows_, rows_};
}

void ProductRunner::run_rows(const std::byte* a, const Buffer& b, Buffers buffers,
                             std::int64_t first, std::int64_t end) const {
  const bool is_kept = b.steady && batches_ == 1 && keeps_b();
  const auto packed = is_kept ? b_.pack_all(b) : nullptr;
  const Call call{a,
                  b.data,
                  buffers,
                  !is_kept && reads_b_in_place(false),
                  packed ? packed->data() : nullptr,
                  nullptr,
                  loop_for(b)};
  const std::int64_t batch = first / rows_;
  const std::int64_t blocks = divide_up(end - first, packs_a_ ? max_packed_rows : max_block_rows);
  std::array<std::int64_t, max_block_rows> row_offsets;
  for (std::int64_t block = 0; block < blocks; ++block) {
    const std::int64_t row = first % rows_ + (end - first) * block / blocks;
    const std::int64_t end_row = first % rows_ + (end - first) * (block + 1) / blocks;
    find_rows(row, end_row, row_offsets.data());
    for (std::int64_t panel = 0; panel < b_.count(); panel += span_panels_) {
      run_task(call, {batch, 0, row, end_row - row, panel,
                      std::min(panel + span_panels_, b_.count()), row_offsets.data()});
    }
  }
}

void ProductRunner::run(const std::byte* a, const Buffer& b, Buffers buffers) const {
  const bool is_one_each = !product_.b_batch.is_broadcast();
  const bool is_kept = b.steady && is_one_each;
  const bool in_place = reads_b_in_place(is_kept);
  const bool is_shared = is_one_each && batches_ * parts_ == 1 &&
                         rows_ > (packs_a_ ? max_packed_rows : max_block_rows);
  const auto packed = !in_place && (is_kept || is_shared) ? b_.pack_all(b) : nullptr;
  const memory::Block parts(parts_ > 1 ? parts_ * batches_ * rows_ * product_.columns * item_ : 0);
  const Call call{
      a, b.data, buffers, in_place, packed ? packed->data() : nullptr, parts.data(), loop_for(b)};

  const Cuts cuts = choose_cuts(in_place || packed);
  const Shape grid{batches_, parts_, cuts.blocks, cuts.spans};
  parallel_for(batches_ * parts_ * cuts.blocks * cuts.spans, cycles_,
               [&](std::int64_t begin, std::int64_t end) {
                 std::array<std::int64_t, max_block_rows> row_offsets;
                 Odometer<0> position(grid, {}, begin);
                 for (std::int64_t i = begin; i < end; ++i, position.advance()) {
                   const Dims& index = position.index();
                   const std::int64_t first_row = rows_ * index[2] / cuts.blocks;
                   const std::int64_t end_row = rows_ * (index[2] + 1) / cuts.blocks;
                   if (i == begin || (index[3] == 0 && cuts.blocks > 1))
                     find_rows(first_row, end_row, row_offsets.data());
                   run_task(call, {index[0], index[1], first_row, end_row - first_row,
                                   b_.count() * index[3] / cuts.spans,
                                   b_.count() * (index[3] + 1) / cuts.spans, row_offsets.data()});
                 }
               });
  if (parts_ > 1) add_parts(call);
}

std::unique_ptr<Kernel> make_product_kernel(Product product, std::optional<TileProgram> epilogue) {
  return std::make_unique<ProductKernel>(std::move(product), std::move(epilogue));
}

}  // namespace plait::cpu_backend
