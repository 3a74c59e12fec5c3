#include "compiler/control_kernels.h"

#include <algorithm>
#include <cstring>

#include "compiler/replays.h"
#include "core/allocator.h"
#include "core/arithmetic.h"
#include "core/meter.h"
#include "core/storage.h"

namespace plait {
namespace {

using BufferList = SmallVector<Buffer, 32>;

/// A replay holds each launch, so a longer loop goes step by step.
constexpr std::int64_t max_replayed_kernels = 4096;

/// The distance in bytes from each input's buffer to its first element.
Dims first_offsets(InputTypes inputs) {
  Dims offsets;
  for (const ArrayType* type : inputs)
    offsets.push_back(type->layout.offset * item_size(type->dtype));
  return offsets;
}

bool is_true(const Buffer& flag, Device device) {
  if (device == cpu) return *flag.data != std::byte{0};
  std::byte value{};
  accelerator_of(device).download(&value, flag.data, 1);
  return value != std::byte{0};
}

class BranchKernel final : public Kernel {
 public:
  BranchKernel(std::vector<Plan> arms, InputTypes inputs)
      : arms_(std::move(arms)),
        offsets_(first_offsets(inputs)),
        flag_device_(inputs.empty() ? cpu : inputs.back()->device) {}

  bool has_host_scratch() const override { return true; }

  std::int64_t scratch_bytes() const override {
    return std::max(arms_[0].arena_bytes(), arms_.back().arena_bytes());
  }

  void run(Buffers buffers, std::byte* scratch) const override {
    BufferList firsts(buffers.begin(), buffers.end());
    for (std::size_t i = 0; i < offsets_.size(); ++i) firsts[i].data += offsets_[i];
    const bool takes_first =
        arms_.size() == 1 || is_true(firsts[offsets_.size() - 1], flag_device_);
    arms_[takes_first ? 0 : 1].run(firsts, scratch);
  }

 private:
  std::vector<Plan> arms_;
  Dims offsets_;
  Device flag_device_;
};

/// Each carry has two places. A step reads one and fills the other.
class LoopKernel final : public Kernel {
 public:
  LoopKernel(const LoopCourse& course, Plan step, InputTypes inputs,
             const std::vector<bool>& is_carry_wanted, const std::vector<ArrayType>& stacks)
      : course_(course), step_(std::move(step)), offsets_(first_offsets(inputs)) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const ArrayType& type = *inputs[i];
      const std::int64_t item = item_size(type.dtype);
      if (i < course.carries) {
        add_carry(type, is_carry_wanted[i]);
      } else if (i < course.carries + course.sliced) {
        strides_.push_back({i, type.layout.strides[0] * item});
      } else if (type.layout.rank() >= 2 && type.device == cpu) {
        weights_.push_back({i, type.layout.span().end * item});
      }
    }
    for (std::size_t place = inputs.size() + course.carries; const ArrayType& stack : stacks)
      strides_.push_back({place++, stack.layout.strides[0] * item_size(stack.dtype), stack.device});

    const std::optional<Plan::GpuArena> arena = step_.queueing_arena();
    const auto is_there = [&](const ArrayType* type) { return type->device == arena->device; };
    if (arena && !course.has_flag && std::ranges::all_of(inputs, is_there) &&
        *course.length <= max_replayed_kernels / std::max<std::int64_t>(step_.kernel_count(), 1)) {
      replayer_ = accelerator_of(arena->device).make_replayer({Replayer::Order(1)});
      scratch_bytes_ = arena->bytes;
      for (Carry& carry : carries_)
        carry.offset = std::exchange(scratch_bytes_, scratch_bytes_ + 2 * carry.room());
    }
  }

  bool only_queues() const override { return replayer_ != nullptr; }
  bool has_host_scratch() const override { return !replayer_; }
  std::int64_t scratch_bytes() const override { return scratch_bytes_; }

  void run(Buffers buffers, std::byte* scratch) const override {
    if (!replayer_) return run_loop(buffers, scratch);
    replayer_->run(addresses_of(buffers, scratch),
                   [&](std::size_t, const Replayer::Addresses&) { run_loop(buffers, scratch); });
  }

 private:
  void run_loop(Buffers buffers, std::byte* scratch) const {
    const std::size_t inputs = offsets_.size();
    BufferList firsts(buffers.data(), buffers.data() + inputs);
    for (std::size_t i = 0; i < inputs; ++i) firsts[i].data += offsets_[i];
    SmallVector<DeviceBlock, 8> rooms;
    for (std::size_t i = 0; const Carry& carry : carries_) {
      const std::int64_t room = carry.room();
      firsts[i] = {
          replayer_ ? scratch + carry.offset
                    : rooms.push_back(DeviceBlock(accelerator_of(carry.device), 2 * room)).data()};
      if (carry.bring_in) carry.bring_in->run(std::array{buffers[i], firsts[i]}, nullptr);
      firsts.push_back({firsts[i++].data + room});
    }
    const Buffers stacks = buffers.last(strides_.size() - course_.sliced);
    firsts.append(stacks.begin(), stacks.end());
    for (const auto& [place, stride, device] : strides_) {
      firsts[place] = {firsts[place].data +
                       (course_.is_reversed ? *course_.length - 1 : 0) * stride};
    }
    // A constant is steady while the loop runs, so a matrix is packed once and not at each step.
    SmallVector<StorageRef, 8> holders;
    for (const auto& [place, bytes, device] : weights_) {
      if (firsts[place].steady) continue;
      const std::shared_ptr<void> memory(std::shared_ptr<void>(), buffers[place].data);
      firsts[place].steady = holders.push_back(Storage::borrow(memory, bytes, true)).get();
    }

    const std::int64_t steps = run_steps(firsts, scratch);
    for (const auto& [place, stride, device] : std::span(strides_).subspan(course_.sliced))
      if (steps < *course_.length)
        accelerator_of(device).clear(firsts[place].data, (*course_.length - steps) * stride);
    const Buffer* result = &buffers[inputs];
    for (std::size_t i = 0; i < carries_.size(); ++i) {
      if (carries_[i].is_wanted)
        accelerator_of(carries_[i].device).copy(result++->data, firsts[i].data, carries_[i].bytes);
    }
  }

  struct Carry {
    std::int64_t room() const {
      return round_up(bytes, device == cpu ? memory::alignment : gpu_alignment);
    }

    Device device;
    std::int64_t bytes;
    bool is_wanted;
    /// Null if it is empty.
    std::unique_ptr<Kernel> bring_in;
    /// In the scratch of a loop that is replayed.
    std::int64_t offset = 0;
  };
  /// One of the step's buffers, and a count of bytes.
  struct Extent {
    std::size_t place;
    std::int64_t bytes;
    Device device{};
  };

  void add_carry(const ArrayType& type, bool is_wanted) {
    const ArrayType dense{type.dtype, type.device, Layout::row_major(type.shape())};
    const std::int64_t bytes = dense.layout.size() * item_size(type.dtype);
    carries_.push_back(
        {type.device, bytes, is_wanted,
         bytes == 0 ? nullptr
                    : backend_of(type.device).prepare(TileProgram::copy(0, type, 1, dense))});
  }

  std::int64_t run_steps(BufferList& firsts, std::byte* arena) const {
    const std::int64_t length = course_.length.value_or(std::numeric_limits<std::int64_t>::max());
    std::int64_t steps = 0;
    const auto goes_on = [&] {
      return steps < length && (!course_.has_flag || is_true(firsts[0], carries_[0].device));
    };
    if (!goes_on()) return 0;
    const auto advance = [&] {
      for (std::size_t i = 0; i < carries_.size(); ++i)
        std::swap(firsts[i].data, firsts[offsets_.size() + i].data);
      for (const auto& [place, stride, device] : strides_)
        firsts[place].data += course_.is_reversed ? -stride : stride;
      if (++steps % 64 == 0 && !replayer_) Meter::spend(Meter::period / 16);
      return goes_on();
    };
    if (replayer_) {
      do step_.queue(firsts, arena);
      while (advance());
    } else {
      step_.repeat(firsts, arena, advance);
    }
    return steps;
  }

  LoopCourse course_;
  Plan step_;
  /// Set if the whole loop is replayed on a GPU. Its scratch is then there.
  std::unique_ptr<Replayer> replayer_;
  std::int64_t scratch_bytes_ = step_.arena_bytes();
  Dims offsets_;
  std::vector<Carry> carries_;
  /// The sliced inputs and then the stacks, each with the bytes from one slice to the next.
  std::vector<Extent> strides_;
  /// The constants that could be packed, each with the bytes that it spans.
  std::vector<Extent> weights_;
};

}  // namespace

std::unique_ptr<Kernel> make_branch_kernel(std::vector<Plan> arms, InputTypes inputs) {
  return std::make_unique<BranchKernel>(std::move(arms), inputs);
}

std::unique_ptr<Kernel> make_loop_kernel(const LoopCourse& course, Plan step, InputTypes inputs,
                                         const std::vector<bool>& is_carry_wanted,
                                         const std::vector<ArrayType>& stacks) {
  return std::make_unique<LoopKernel>(course, std::move(step), inputs, is_carry_wanted, stacks);
}

}  // namespace plait
