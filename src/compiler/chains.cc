#include "compiler/chains.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "plait/core/runtime.h"

namespace plait {
namespace {

/// What one piece of a chain passes from a step to the next should stay in the L2 cache, but with
/// few rows, a product would mostly be packing its other operand.
constexpr std::int64_t piece_bytes = 192 << 10;
constexpr std::int64_t min_piece_rows = 96;
constexpr std::int64_t min_shared_rows = 16;

class ChainKernel final : public Kernel {
 public:
  /// The steps' buffers are places among this kernel's own, which `hidden` ones follow.
  ChainKernel(std::vector<Step> steps, Dims hidden_row_bytes, Kernel::Rows rows)
      : steps_(std::move(steps)), hidden_row_bytes_(std::move(hidden_row_bytes)), rows_(rows) {}

  void run(Buffers buffers, std::byte* /*scratch*/) const override {
    const std::int64_t matrices = rows_.count / rows_.per_matrix;
    const std::int64_t widest = std::ranges::max(hidden_row_bytes_);
    std::int64_t pieces =
        divide_up(rows_.per_matrix, std::max(piece_bytes / widest, min_piece_rows));
    const std::int64_t threads = get_num_threads();
    while (matrices * pieces % threads != 0 && matrices * pieces < 8 * threads &&
           rows_.per_matrix / pieces >= 2 * min_shared_rows)
      ++pieces;
    parallel_for(matrices * pieces, rows_.count * widest,
                 [&](std::int64_t begin, std::int64_t end) {
                   SmallVector<memory::Block, 4> blocks;
                   for (const std::int64_t bytes : hidden_row_bytes_)
                     blocks.push_back(memory::Block(divide_up(rows_.per_matrix, pieces) * bytes));
                   for (std::int64_t i = begin; i < end; ++i) {
                     const auto row_at = [&](std::int64_t piece) {
                       return i / pieces * rows_.per_matrix + rows_.per_matrix * piece / pieces;
                     };
                     run_piece(buffers, blocks, row_at(i % pieces), row_at(i % pieces + 1));
                   }
                 });
  }

 private:
  void run_piece(Buffers buffers, std::span<const memory::Block> hidden, std::int64_t first,
                 std::int64_t end) const {
    SmallVector<Buffer, 16> arguments;
    for (const Step& step : steps_) {
      arguments.clear();
      for (const std::int32_t place : step.buffers) {
        const std::int64_t i = place - std::ssize(buffers);
        // A kernel sees a whole matrix, of which only these rows are there.
        arguments.push_back(i < 0 ? buffers[place]
                                  : Buffer{hidden[i].data() - first * hidden_row_bytes_[i]});
      }
      step.kernel->run_rows(arguments, first, end);
    }
  }

  std::vector<Step> steps_;
  Dims hidden_row_bytes_;
  Kernel::Rows rows_;
};

class Joiner {
 public:
  Joiner(const ir::Graph& graph, const Partition& partition, BufferAssignment& assignment,
         std::vector<Step>& steps)
      : graph_(graph), partition_(partition), assignment_(assignment), steps_(steps) {}

  void run() {
    const auto count = static_cast<std::int32_t>(partition_.blocks.size());
    for (std::int32_t first = 0; first < count; ++first) {
      const Kernel::Rows rows = steps_[first].kernel->rows();
      if (rows.per_matrix == 0 || rows.count == rows.per_matrix || !is_plain(first)) continue;
      std::int32_t last = first;
      while (last + 1 < count && continues(first, last + 1, rows)) ++last;
      if (last > first && join(first, last, rows)) first = last;
    }
  }

 private:
  static bool is_in_order(const Walk& walk, std::int64_t size) { return walk == Walk{{{size, 1}}}; }

  BufferAssignment::Lifetime* lifetime_of(std::int32_t buffer) const {
    const std::int64_t index = buffer - std::ssize(graph_.inputs) - std::ssize(graph_.outputs);
    return index < 0 ? nullptr : &assignment_.others[index];
  }

  /// Whether a block writes only memory of its own, which no step before it could still need.
  bool is_plain(std::int32_t index) const {
    return std::ranges::none_of(partition_.blocks[index].members, [&](NodeId member) {
      return partition_.is_stored[member] &&
             assignment_.buffer_of[member] < std::ssize(graph_.inputs);
    });
  }

  bool is_stored_in_order(NodeId node) const {
    const Block& block = partition_.blocks[partition_.block_of[node]];
    return !block.space || is_in_order(partition_.result_walk(node), block.space->size);
  }

  /// Whether block `next` reads results of the chain from `first`, and each only in its own rows.
  bool continues(std::int32_t first, std::int32_t next, Kernel::Rows rows) const {
    const Kernel::Rows own = steps_[next].kernel->rows();
    if (own.count != rows.count || (own.per_matrix != 0 && own.per_matrix != rows.per_matrix) ||
        !is_plain(next))
      return false;
    const Block& block = partition_.blocks[next];
    bool reads_chain = false;
    for (const NodeId member : block.members) {
      const Node& node = graph_[member];
      for (std::size_t i = 0; i < node.inputs.size(); ++i) {
        const Node& input = graph_[node.inputs[i]];
        const std::int32_t source = partition_.block_of[input.root];
        if (source < first || source == next) continue;
        const Layout& layout = input.type.layout;
        const std::int64_t size = graph_[input.root].type.layout.size();
        const bool is_row_for_row =
            node.op.is<primitive::Matmul>()
                ? i == 0 && layout.is_row_major() && layout.offset == 0 && layout.size() == size
                : is_in_order(partition_.input_walk(member, i), size);
        if (!is_row_for_row || !is_stored_in_order(input.root)) return false;
        reads_chain = true;
      }
    }
    return reads_chain;
  }

  bool join(std::int32_t first, std::int32_t last, Kernel::Rows rows) {
    SmallVector<std::int32_t, 8> visible;
    SmallVector<std::int32_t, 4> hidden;
    Dims hidden_row_bytes;
    for (const Step& step : std::span(steps_).subspan(first, last + 1 - first)) {
      for (const std::int32_t buffer : step.buffers) {
        if (std::ranges::count(visible, buffer) + std::ranges::count(hidden, buffer) > 0) continue;
        const auto* lifetime = lifetime_of(buffer);
        if (!lifetime || lifetime->first_block < first || lifetime->last_block > last) {
          visible.push_back(buffer);
          continue;
        }
        const ArrayType& type = graph_[lifetime->first_node].type;
        hidden.push_back(buffer);
        hidden_row_bytes.push_back(type.layout.size() / rows.count * item_size(type.dtype));
      }
    }
    if (hidden.empty()) return false;

    std::vector<Step> inner;
    for (Step& step : std::span(steps_).subspan(first, last + 1 - first)) {
      for (std::int32_t& buffer : inner.emplace_back(std::exchange(step, {})).buffers) {
        const auto place = std::ranges::find(visible, buffer) - visible.begin();
        buffer = static_cast<std::int32_t>(
            place < std::ssize(visible)
                ? place
                : place + (std::ranges::find(hidden, buffer) - hidden.begin()));
      }
    }
    for (const std::int32_t buffer : hidden) lifetime_of(buffer)->first_block = -1;
    for (const std::int32_t buffer : visible) {
      if (auto* lifetime = lifetime_of(buffer))
        lifetime->last_block = std::max(lifetime->last_block, last);
    }
    steps_[last] = {std::make_shared<ChainKernel>(std::move(inner), hidden_row_bytes, rows),
                    visible};
    return true;
  }

  const ir::Graph& graph_;
  const Partition& partition_;
  BufferAssignment& assignment_;
  std::vector<Step>& steps_;
};

}  // namespace

void join_chains(const ir::Graph& graph, const Partition& partition, BufferAssignment& assignment,
                 std::vector<Step>& steps) {
  Joiner(graph, partition, assignment, steps).run();
}

}  // namespace plait
