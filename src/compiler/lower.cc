#include "compiler/lower.h"

#include <algorithm>
#include <unordered_map>

#include "core/arithmetic.h"
#include "ir/operator.h"
#include "ir/transfer.h"

namespace plait {
namespace {

using InstructionKind = TileProgram::Instruction::Kind;
using Register = TileProgram::Register;

/// Writes the tile program of a block, and adds the buffers that it uses to a step.
class ProgramWriter {
 public:
  ProgramWriter(const ir::Graph& graph, const Partition& partition,
                const BufferAssignment& assignment, const Block& block, Step& step)
      : graph_(graph),
        partition_(partition),
        assignment_(assignment),
        block_(block),
        space_(*block.space),
        step_(step) {}

  TileProgram write() && {
    program_.shape = space_.grid.shape();
    program_.accesses.reserve(block_.members.size() + 2);
    program_.code.reserve(3 * block_.members.size());
    if (space_.fold) {
      const Dims strides = space_.grid.strides(*space_.fold);
      for (int axis = 0; axis < std::ssize(strides); ++axis) {
        if (strides[axis] == 0) program_.reduced |= axis_bit(axis);
      }
    }
    for (const NodeId member : block_.members) {
      registers_.push_back(compute(member));
      if (partition_.is_stored[member])
        program_.store(registers_.back(), access(member, partition_.result_walk(member)));
    }
    return std::move(program_);
  }

 private:
  TileProgram::Access access(NodeId root, const Walk& walk) {
    auto& buffers = step_.buffers;
    const std::int32_t* place =
        std::find(buffers.begin(), buffers.end(), assignment_.buffer_of[root]);
    if (place == buffers.end()) place = &buffers.push_back(assignment_.buffer_of[root]);
    return {static_cast<int>(place - buffers.begin()), walk.offset, space_.grid.strides(walk)};
  }

  Register compute(NodeId member) {
    const Node& node = graph_[member];
    if (member == space_.product) return program_.add({InstructionKind::product, node.type.dtype});
    if (node.op.is<primitive::Update>()) return operand(member, 1);
    SmallVector<Register, max_arity> operands;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) operands.push_back(operand(member, i));
    return program_.compute(node.op, node.type.dtype, std::move(operands));
  }

  Register operand(NodeId member, std::size_t input) {
    const NodeId root = graph_[graph_[member].inputs[input]].root;
    const Node& source = graph_[root];
    if (source.op.is<primitive::Full>()) return program_.compute(source.op, source.type.dtype, {});
    const auto& members = block_.members;
    if (partition_.block_of[root] == partition_.block_of[member]) {
      return registers_[std::lower_bound(members.begin(), members.end(), root) - members.begin()];
    }
    const Walk& walk = partition_.input_walk(member, input);
    for (const Load& load : loads_) {
      if (load.root == root && *load.walk == walk) return load.value;
    }
    return loads_.push_back({root, &walk, program_.load(source.type.dtype, access(root, walk))})
        .value;
  }

  struct Load {
    NodeId root;
    const Walk* walk;
    Register value;
  };

  const ir::Graph& graph_;
  const Partition& partition_;
  const BufferAssignment& assignment_;
  const Block& block_;
  const Block::Space& space_;
  Step& step_;
  TileProgram program_;
  SmallVector<Register, 16> registers_;
  SmallVector<Load, 8> loads_;
};

/// Everything that a kernel is prepared from: a node with a kernel of its own, a program, or both.
struct Recipe {
  std::uint64_t hash() const {
    std::uint64_t hash = node ? node->op.hash() : 0;
    for (const std::int64_t size : node ? node->type.shape() : program->shape)
      hash = mix_hash(hash, size);
    for (const ArrayType* input : inputs) hash = mix_hash(hash, input->layout.offset);
    if (!program) return hash;
    for (const TileProgram::Access& access : program->accesses)
      hash = mix_hash(hash, access.offset);
    for (const TileProgram::Instruction& instruction : program->code) {
      hash = mix_hash(hash, instruction.value.bits() + static_cast<int>(instruction.function));
    }
    return hash;
  }

  bool operator==(const Recipe& other) const {
    if (device != other.device || program != other.program || !node != !other.node) return false;
    const auto are_equal = [](const ArrayType* a, const ArrayType* b) { return *a == *b; };
    return !node || (node->op == other.node->op && node->type == other.node->type &&
                     std::equal(inputs.begin(), inputs.end(), other.inputs.begin(),
                                other.inputs.end(), are_equal));
  }

  std::shared_ptr<const Kernel> prepare() const {
    const Backend& backend = backend_of(device);
    if (!node) return backend.prepare(*program);
    if (node->op.is<primitive::Transfer>()) return make_transfer_kernel(*inputs[0], node->type);
    return program ? backend.prepare(node->op, inputs, node->type, *program)
                   : backend.prepare(node->op, inputs, node->type);
  }

  Device device;
  const Node* node = nullptr;
  SmallVector<const ArrayType*, 4> inputs{};
  std::optional<TileProgram> program{};
};

struct Idle final : Kernel {
  void run(Buffers /*buffers*/, std::byte* /*scratch*/) const override {}
};

Step lower_call(const ir::Graph& graph, const Block& block, const BufferAssignment& assignment) {
  const Node& call = graph[block.members[0]];
  const Operator& target = *call.op.get_if<primitive::Call>()->target;
  Step step;
  for (const NodeId input : call.inputs)
    step.buffers.push_back(assignment.buffer_of[graph[input].root]);
  std::vector<bool> is_wanted(target.result_types.size());
  for (const NodeId result : std::span(block.members).subspan(1)) {
    is_wanted[graph[result].op.get_if<primitive::Result>()->index] = true;
    step.results.push_back(step.buffers.push_back(assignment.buffer_of[result]));
  }
  step.kernel = target.prepare(graph.input_types(call), is_wanted);
  if (!step.kernel->has_host_scratch()) step.device = target.result_types[0].device;
  return step;
}

}  // namespace

std::vector<Step> lower(const ir::Graph& graph, const Partition& partition,
                        const BufferAssignment& assignment) {
  const auto hash = [](const Recipe& recipe) { return recipe.hash(); };
  std::unordered_map<Recipe, std::shared_ptr<const Kernel>, decltype(hash)> kernels;
  std::vector<Step> steps;
  steps.reserve(partition.blocks.size() + assignment.late_writes.size());
  for (const Block& block : partition.blocks) {
    Step& step = steps.emplace_back();
    if (graph[block.members[0]].op.is<primitive::Call>()) {
      step = lower_call(graph, block, assignment);
      continue;
    }
    if (const auto* full = graph[block.members[0]].op.get_if<primitive::Full>();
        full && full->is_blank) {
      step.kernel = std::make_shared<Idle>();
      continue;
    }
    Recipe recipe{step.device = graph[block.members[0]].type.device};
    if (const NodeId id = block.space ? block.space->product : block.members[0]; id >= 0) {
      recipe.node = &graph[id];
      recipe.inputs = graph.input_types(graph[id]);
      for (const NodeId input : graph[id].inputs)
        step.buffers.push_back(assignment.buffer_of[graph[input].root]);
      if (!block.space) step.buffers.push_back(assignment.buffer_of[id]);
    }
    if (block.space)
      recipe.program = ProgramWriter(graph, partition, assignment, block, step).write();
    const auto [entry, is_new] = kernels.try_emplace(std::move(recipe));
    if (is_new) entry->second = entry->first.prepare();
    step.kernel = entry->second;
    for (const NodeId member : block.members) {
      if (partition.is_stored[member]) step.results.push_back(assignment.buffer_of[member]);
    }
  }
  return steps;
}

}  // namespace plait
