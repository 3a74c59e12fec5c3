#include "compiler/chains.h"

#include <algorithm>

#include "compiler/chain_kernels.h"

namespace plait {
namespace {

/// A smaller image stays in the L2 caches, and one with fewer lines would mostly be borders.
constexpr std::int64_t min_banded_bytes = 512 << 10;
constexpr std::int64_t min_banded_lines = 24;
constexpr std::size_t max_line_stages = 3;

class Joiner {
 public:
  Joiner(const ir::Graph& graph, const Partition& partition, BufferAssignment& assignment,
         std::vector<Step>& steps)
      : graph_(graph), partition_(partition), assignment_(assignment), steps_(steps) {}

  void run() {
    for (std::int32_t first = 0; first < block_count(); ++first)
      first = convolution_of(first) ? chain_lines(first) : chain_rows(first);
  }

 private:
  /// The buffers of some steps: those that other steps need too, and the rest.
  struct Ends {
    SmallVector<std::int32_t, 8> visible;
    SmallVector<std::int32_t, 4> hidden;
  };

  std::int32_t block_count() const { return static_cast<std::int32_t>(partition_.blocks.size()); }

  /// These two give the last block of the chain that they made, or else `first`.
  std::int32_t chain_rows(std::int32_t first) {
    const Kernel::Rows rows = steps_[first].kernel->rows();
    if (rows.per_matrix == 0 || rows.count == rows.per_matrix || !is_plain(first)) return first;
    std::int32_t last = first;
    while (last + 1 < block_count() && continues(first, last + 1, rows)) ++last;
    const Ends ends = ends_of(first, last);
    if (last == first || ends.hidden.empty()) return first;
    Dims row_bytes;
    for (const std::int32_t buffer : ends.hidden)
      row_bytes.push_back(bytes_of(graph_[lifetime_of(buffer)->first_node]) / rows.count);
    steps_[last] = {make_row_chain(take_steps(first, last, ends), row_bytes, rows), ends.visible};
    return last;
  }

  std::int32_t chain_lines(std::int32_t first) {
    std::vector<LineStage> stages{stage_of(first)};
    std::int32_t last = first;
    while (stages.size() < max_line_stages && feeds_next_alone(last))
      stages.push_back(stage_of(++last));
    if (last == first) return first;
    const Ends ends = ends_of(first, last);
    const std::int64_t images = convolution_of(first)->type.shape()[0];
    steps_[last] = {make_line_chain(take_steps(first, last, ends), std::move(stages), images),
                    ends.visible};
    return last;
  }

  static std::int64_t bytes_of(const Node& node) {
    return node.type.layout.size() * item_size(node.type.dtype);
  }

  /// Null unless a block is a convolution of images that can run line by line.
  const Node* convolution_of(std::int32_t index) const {
    const Block& block = partition_.blocks[index];
    const NodeId id = block.space ? block.space->product : block.members[0];
    const auto* op = id >= 0 ? graph_[id].op.get_if<primitive::Convolution>() : nullptr;
    // With padding as wide as the window, a line could read nothing.
    const bool suits =
        op && op->window.size() == 2 &&
        std::max(op->window[0].pad_before, op->window[0].pad_after) < op->window[0].extent() &&
        steps_[index].kernel->rows().count > 0 && is_plain(index);
    return suits ? &graph_[id] : nullptr;
  }

  LineStage stage_of(std::int32_t index) const {
    const Node& node = *convolution_of(index);
    const Shape& shape = node.type.shape();
    return {shape[2], shape[3], bytes_of(node) / (shape[0] * shape[2]),
            node.op.get_if<primitive::Convolution>()->window[0]};
  }

  /// Whether a convolution's block has one large result, which is only the image of the next block.
  bool feeds_next_alone(std::int32_t index) const {
    const Node& own = *convolution_of(index);
    const Node* const next = index + 1 < block_count() ? convolution_of(index + 1) : nullptr;
    if (!next || steps_[index].results.size() != 1 || bytes_of(own) < min_banded_bytes ||
        own.type.shape()[2] < min_banded_lines)
      return false;
    if (bytes_of(*next) > bytes_of(own)) return false;  // That one had better start a chain.
    const Node& image = graph_[next->inputs[0]];
    const auto* lifetime = lifetime_of(steps_[index].results[0]);
    if (!lifetime || lifetime->first_node != image.root || lifetime->last_block != index + 1 ||
        image.type != own.type || !is_stored_in_order(image.root))
      return false;
    std::int64_t reads = 0;
    for (const NodeId member : partition_.blocks[index + 1].members) {
      for (const NodeId input : graph_[member].inputs) reads += graph_[input].root == image.root;
    }
    return reads == 1;
  }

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
    return !block.space ||
           is_in_order(partition_.result_walk(node), graph_[node].type.layout.size());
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

  std::span<Step> steps_from(std::int32_t first, std::int32_t last) const {
    return std::span(steps_).subspan(first, last + 1 - first);
  }

  /// Hidden ones are in the order in which the steps first use them.
  Ends ends_of(std::int32_t first, std::int32_t last) const {
    Ends ends;
    for (const Step& step : steps_from(first, last)) {
      for (const std::int32_t buffer : step.buffers) {
        const auto* lifetime = lifetime_of(buffer);
        const auto add = [&](auto& list) {
          if (std::ranges::count(list, buffer) == 0) list.push_back(buffer);
        };
        lifetime && lifetime->first_block >= first && lifetime->last_block <= last
            ? add(ends.hidden)
            : add(ends.visible);
      }
    }
    return ends;
  }

  /// Takes the steps out of the plan, with their buffers as places among `ends`.
  std::vector<Step> take_steps(std::int32_t first, std::int32_t last, const Ends& ends) {
    const auto& [visible, hidden] = ends;
    std::vector<Step> inner;
    for (Step& step : steps_from(first, last)) {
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
    return inner;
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
