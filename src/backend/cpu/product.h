#pragma once

#include <optional>

#include "backend/cpu/epilogue.h"
#include "backend/cpu/panels.h"

namespace plait::cpu_backend {

/// Cuts a product into blocks of rows by spans of columns, and runs the micro-kernel on each and
/// then the epilogue. A small result of a long sum is also cut along its depth, by its shape alone.
class ProductRunner {
 public:
  /// With no epilogue the result goes to buffer 2. No size may be zero.
  ProductRunner(Product product, std::optional<TileProgram> epilogue);

  void run(const std::byte* a, const Buffer& b, Buffers buffers) const;
  /// Whether `run` reads a steady `b` only in the packed form that its storage keeps.
  bool keeps_b() const { return !product_.b_batch.is_broadcast() && !reads_b_in_place(true); }
  /// As for a `Kernel`. The results must not be side by side.
  Kernel::Rows rows() const;
  void run_rows(const std::byte* a, const Buffer& b, Buffers buffers, std::int64_t first,
                std::int64_t end) const;

 private:
  /// Part of the depth: whole runs of `a`'s innermost depth axis, or a piece of one run.
  struct DepthBlock {
    std::int64_t first;
    std::int64_t runs;
    std::int64_t run_length;
  };
  /// How many blocks of rows, and how many spans of columns.
  struct Cuts {
    std::int64_t blocks;
    std::int64_t spans;
  };
  struct Call;
  struct Task;

  void cut_depth();
  bool reads_b_in_place(bool is_kept) const;
  ProductLoop loop_for(const Buffer& b) const;
  void find_rows(std::int64_t first, std::int64_t end, std::int64_t* offsets) const;
  Cuts choose_cuts(bool is_b_ready) const;
  void run_task(const Call& call, const Task& task) const;
  void multiply_block(const Call& call, const Task& task, const DepthBlock* block,
                      PanelProduct panels) const;
  void pack_a(const Task& task, PanelProduct& panels) const;
  void add_parts(const Call& call) const;

  Product product_;
  ProductLoops loops_;
  Panels b_;
  std::int64_t item_;
  std::int64_t batches_;
  std::int64_t rows_;
  std::int64_t depth_;
  /// Whether the rows of `a` are too far apart along the depth to be read where they are.
  bool packs_a_;
  std::int64_t span_panels_;
  std::int64_t parts_ = 1;
  std::int64_t cycles_;
  std::vector<std::int64_t> run_offsets_;
  SmallVector<DepthBlock, 4> depth_blocks_;
  std::optional<Epilogue> epilogue_;
};

/// Its first two buffers are `a` and `b`.
std::unique_ptr<Kernel> make_product_kernel(Product product, std::optional<TileProgram> epilogue);

}  // namespace plait::cpu_backend
