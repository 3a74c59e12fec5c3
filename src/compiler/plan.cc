#include "compiler/plan.h"

#include <algorithm>

#include "compiler/arena.h"
#include "compiler/chains.h"
#include "compiler/contractions.h"
#include "compiler/costs.h"
#include "compiler/early_starts.h"
#include "compiler/expansions.h"
#include "compiler/pieces.h"
#include "compiler/placements.h"
#include "compiler/replays.h"
#include "compiler/simplify.h"
#include "core/accelerator.h"
#include "core/meter.h"
#include "core/storage.h"

namespace plait {

/// About the most that a step takes without its own call to the `Meter`.
constexpr std::int64_t step_cycles = 10'000;
/// See `ArenaPlanner`. About half of a GPU's cache.
constexpr std::int64_t gpu_resting_bytes = 24 << 20;

/// The host's, and those that one run borrows from the GPUs.
class Plan::Arenas {
 public:
  /// A device with no plan has the arena that is given.
  Arenas(std::byte* given, std::span<const GpuArena> plans) : given_(given), plans_(plans) {
    for (const auto& [device, bytes] : plans) blocks_.emplace_back(accelerator_of(device), bytes);
  }

  std::byte* on(Device device) const {
    if (device == cpu || plans_.empty()) return given_;
    return blocks_[std::ranges::find(plans_, device, &GpuArena::device) - plans_.begin()].data();
  }

 private:
  std::byte* given_;
  std::span<const GpuArena> plans_;
  std::vector<DeviceBlock> blocks_;
};

Plan::Plan(ir::Graph graph, Sums sums) {
  const Meter::Pause pause;  // Other callers may be waiting for this plan.
  simplify(graph);
  merge_placements(graph);
  if (sums == Sums::contracted) contract_expansions(graph);
  narrow_comparisons(graph);
  repeat_expansions(graph);
  cut_at_concatenations(graph);
  start_early(graph);
  isolate_results(graph);
  const Partition blocks = partition(graph);
  BufferAssignment assignment = assign_buffers(graph, blocks);

  steps_ = lower(graph, blocks, assignment);
  join_chains(graph, blocks, assignment, steps_);
  for (std::size_t first = 0, i = 0; Profiler::current() && i < blocks.blocks.size(); ++i) {
    if (!steps_[i].kernel) continue;
    const auto chain = std::span(blocks.blocks).subspan(first, i + 1 - first);
    descriptions_.push_back(std::make_shared<Profiler::Block>(describe(graph, blocks, chain)));
    first = i + 1;
  }
  for (const auto& [input, value] : assignment.late_writes) {
    const ArrayType& target = graph[graph.inputs[input].node].type;
    if (target.layout.size() == 0) continue;
    steps_.push_back(
        {backend_of(target.device).prepare(TileProgram::copy(0, graph[value].type, 1, target)),
         {assignment.buffer_of[graph[value].root], static_cast<std::int32_t>(input)},
         target.device,
         {static_cast<std::int32_t>(input)}});
  }

  for (const ir::Graph::Input& input : graph.inputs) {
    const ArrayType& type = graph[input.node].type;
    inputs_.push_back({type.layout.offset * item_size(type.dtype), false, false, input.is_steady});
  }
  has_writes_ = !graph.writes.empty();
  for (const ir::Graph::Write& write : graph.writes) inputs_[write.input].is_written = true;
  for (const Step& step : steps_) {
    for (int place = 0; place < std::ssize(step.buffers); ++place) {
      if (step.buffers[place] >= std::ssize(inputs_)) continue;
      Input& input = inputs_[step.buffers[place]];
      input.is_used = true;
      input.needs_bytes |= place != step.kernel->packed_buffer();
    }
  }
  for (const NodeId output : graph.outputs) outputs_.push_back(graph[output].type);
  others_.resize(assignment.others.size());
  arena_bytes_ = plan_arena(graph, assignment, cpu);
  for (const Node& node : graph.nodes) {
    const Device device = node.type.device;
    if (device != cpu && std::ranges::count(gpu_arenas_, device, &GpuArena::device) == 0)
      gpu_arenas_.push_back({device, plan_arena(graph, assignment, device)});
  }
  std::erase_if(steps_, [](const Step& step) { return !step.kernel; });
  kernel_count_ = steps_.size();
  if (gpu_arenas_.empty() || !descriptions_.empty()) return;
  std::vector<BufferPlace> places;
  const auto add_place = [&](const ArrayType& type) {
    const bool is_whole = type.layout.offset == 0 && type.layout.is_dense();
    places.push_back({-1, is_whole ? type.layout.size() * item_size(type.dtype) : 0});
  };
  for (const ir::Graph::Input& input : graph.inputs) add_place(graph[input.node].type);
  std::ranges::for_each(outputs_, add_place);
  for (const Other& other : others_) places.push_back({other.spot.slot});
  join_replays(steps_, places);
}

std::int64_t Plan::plan_arena(const ir::Graph& graph, const BufferAssignment& assignment,
                              Device device) {
  struct Event {
    std::int32_t step;
    std::size_t buffer;
    std::int64_t bytes;
  };
  std::vector<Event> births;
  std::vector<Event> deaths;
  for (std::size_t i = 0; i < others_.size(); ++i) {
    const auto& [id, first_block, last_block] = assignment.others[i];
    if (const auto* constant = graph[id].op.get_if<primitive::Constant>())
      others_[i].constant = constant->value;
    if (first_block < 0 || graph[id].type.device != device) continue;
    others_[i].device = device;
    const std::int64_t bytes = graph[id].type.layout.size() * item_size(graph[id].type.dtype);
    births.push_back({first_block, i, bytes});
    // A late write reads its value after the last block.
    if (last_block < std::ssize(steps_) - std::ssize(assignment.late_writes))
      deaths.push_back({last_block, i, bytes});
  }
  const auto is_earlier = [](const Event& a, const Event& b) { return a.step < b.step; };
  std::sort(births.begin(), births.end(), is_earlier);
  std::sort(deaths.begin(), deaths.end(), is_earlier);

  ArenaPlanner arena = device == cpu ? ArenaPlanner(memory::alignment)
                                     : ArenaPlanner(gpu_alignment, gpu_resting_bytes);
  std::vector<ArenaPlanner::Ticket> tickets(others_.size());
  std::vector<std::pair<ArenaPlanner::Spot*, ArenaPlanner::Ticket>> spots;
  auto birth = births.begin();
  auto death = deaths.begin();
  for (std::int32_t i = 0; i < std::ssize(steps_); ++i) {
    for (; birth != births.end() && birth->step == i; ++birth)
      spots.emplace_back(&others_[birth->buffer].spot,
                         tickets[birth->buffer] = arena.take(birth->bytes));
    const bool is_here = steps_[i].kernel && steps_[i].device == device;
    if (const std::int64_t bytes = is_here ? steps_[i].kernel->scratch_bytes() : 0)
      arena.give_back(spots.emplace_back(&steps_[i].scratch, arena.take(bytes)).second);
    for (; death != deaths.end() && death->step == i; ++death)
      arena.give_back(tickets[death->buffer]);
  }
  const std::int64_t size = arena.finish();
  for (const auto& [spot, ticket] : spots) *spot = arena.spot(ticket);
  return size;
}

std::vector<Array> Plan::run(std::span<const Array> inputs) const {
  Meter::spend(step_cycles * std::ssize(steps_));
  SmallVector<Buffer, 256> buffers;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Input& input = inputs_[i];
    Buffer& buffer = buffers.push_back({});
    if (!input.is_used) continue;
    const Array& array = inputs[i];
    Storage& storage = *array.body().storage;
    if (input.is_steady && !input.is_written && !storage.has_outside_alias())
      buffer.steady = &storage;
    if (buffer.steady && !input.needs_bytes && input.offset == 0 && array.layout().offset == 0)
      continue;
    buffer.data = input.is_written ? storage.write(array.device())
                                   : const_cast<std::byte*>(storage.read(array.device()));
    buffer.data += array.layout().offset * item_size(array.dtype());
  }
  std::vector<Array> outputs;
  outputs.reserve(outputs_.size());
  for (const ArrayType& type : outputs_) {
    buffers.push_back(
        {outputs.emplace_back(allocate_array(type)).body().storage->write(type.device)});
  }
  const memory::Block arena(arena_bytes_);
  // Stopping halfway would leave some arrays written, and others not.
  std::optional<Meter::Pause> pause;
  if (has_writes_) pause.emplace();
  run(buffers, arena.data());
  for (std::size_t i = 0; i < inputs_.size() && !gpu_arenas_.empty(); ++i) {
    if (inputs_[i].is_written && inputs_[i].is_used) inputs[i].body().storage->publish();
  }
  return outputs;
}

inline Buffer Plan::buffer_at(std::size_t index, Buffers firsts, const Arenas& arenas) const {
  if (index < inputs_.size())
    return {firsts[index].data - inputs_[index].offset, firsts[index].steady};
  if (index < firsts.size()) return firsts[index];
  const Other& other = others_[index - firsts.size()];
  if (other.constant.is_null()) return {arenas.on(other.device) + other.spot.offset};
  const Storage& constant = *other.constant.body().storage;
  return {const_cast<std::byte*>(constant.read(other.constant.device())), &constant};
}

void Plan::repeat(Buffers firsts, std::byte* arena, FunctionRef<bool()> advance) const {
  if (steps_.size() != 1 || !gpu_arenas_.empty()) {
    do run(firsts, arena);
    while (advance());
    return;
  }
  // One kernel can stay set up from run to run.
  const Step& step = steps_[0];
  const Arenas arenas(arena, {});
  SmallVector<Buffer, 16> arguments(step.buffers.size());
  const auto bind = [&] {
    for (std::size_t i = 0; i < arguments.size(); ++i)
      arguments[i] = buffer_at(step.buffers[i], firsts, arenas);
    return true;
  };
  bind();
  step.kernel->repeat(arguments, arena + step.scratch.offset, [&] { return advance() && bind(); });
}

void Plan::run(Buffers firsts, std::byte* arena) const {
  run_steps(firsts, Arenas(arena, gpu_arenas_));
  for (const GpuArena& gpu : gpu_arenas_) accelerator_of(gpu.device).report_faults();
}

std::optional<Plan::GpuArena> Plan::queueing_arena() const {
  if (gpu_arenas_.size() != 1 || !descriptions_.empty()) return std::nullopt;
  const bool only_queues = std::ranges::all_of(steps_, [&](const Step& step) {
    return step.device == gpu_arenas_[0].device && step.kernel->only_queues();
  });
  return only_queues ? std::optional(gpu_arenas_[0]) : std::nullopt;
}

void Plan::queue(Buffers firsts, std::byte* arena) const { run_steps(firsts, Arenas(arena, {})); }

void Plan::run_steps(Buffers firsts, const Arenas& arenas) const {
  SmallVector<Buffer, 16> arguments;
  Profiler* const profiler = descriptions_.empty() ? nullptr : Profiler::current();
  for (std::size_t i = 0; const Step& step : steps_) {
    arguments.clear();
    for (const std::int32_t buffer : step.buffers)
      arguments.push_back(buffer_at(buffer, firsts, arenas));
    const std::size_t event_count = profiler ? profiler->events.size() : 0;
    const double start = profiler ? profiler->now() : 0;
    step.kernel->run(arguments, arenas.on(step.device) + step.scratch.offset);
    if (!profiler || i >= descriptions_.size()) continue;
    for (const GpuArena& gpu : gpu_arenas_) synchronize(gpu.device);
    profiler->events.resize(event_count);  // A loop counts as one block, without those inside it.
    profiler->events.push_back({descriptions_[i++], start, profiler->now() - start});
  }
}

}  // namespace plait
