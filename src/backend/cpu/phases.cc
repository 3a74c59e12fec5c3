#include "backend/cpu/phases.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/tile_kernel.h"
#include "core/allocator.h"
#include "core/arithmetic.h"
#include "core/parallel.h"
#include "plait/core/odometer.h"

namespace plait::cpu_backend {
namespace {

using primitive::Convolution;

/// Each has a kernel to prepare.
constexpr std::int64_t max_phases = 64;
/// The results that are interleaved, and handed to the epilogue, at once.
constexpr std::int64_t chunk_elements = 4096;

struct Phase {
  /// Null if no tap reaches it, so that it is zeros.
  KernelPointer kernel;
  /// Dense and channels-last, with an offset into the scratch.
  Layout layout;
};

/// The results from `first` on, a stride apart. Result o is the sum over inputs i and taps j with
/// o + padding = i * stride + j.
Phase make_phase(const Convolution& op, const Signature& types, const Dims& first) {
  Convolution plain{
      Convolution::Role::input, with_three_axes(types.result.layout).shape, {}, op.groups};
  ArrayType weight = *types.inputs[0];
  ArrayType image = *types.inputs[1];
  weight.layout = with_three_axes(weight.layout);
  image.layout = with_three_axes(image.layout);
  for (int axis = 2; const WindowAxis& along : with_three_axes(op.window)) {
    const auto [skipped, tap] =
        std::div(first[axis - 2] + along.pad_before, std::int64_t{along.stride});
    plain.shape[axis] = divide_up(plain.shape[axis] - first[axis - 2], along.stride);
    weight.layout.shape[axis] = divide_up(along.size - tap, along.stride);
    weight.layout.offset += tap * weight.layout.strides[axis];
    weight.layout.strides[axis] *= along.stride;
    plain.window.push_back({.size = static_cast<std::int32_t>(weight.layout.shape[axis++]),
                            .pad_before = static_cast<std::int32_t>(skipped)});
  }
  const ArrayType result{image.dtype, image.device,
                         Layout::dense(plain.shape, channels_last(2 + space_rank))};
  if (result.layout.size() == 0 || weight.layout.size() == 0) return {nullptr, result.layout};
  const std::array<const ArrayType*, 2> inputs{&weight, &image};
  Signature signature{inputs, result};
  return {make_kernel(plain, signature), result.layout};
}

class PhasedKernel final : public Kernel {
 public:
  PhasedKernel(const Convolution& op, Signature& types)
      : item_(item_size(types.result.dtype)), shape_(with_three_axes(types.result.layout).shape) {
    for (const WindowAxis& along : with_three_axes(op.window)) strides_.push_back(along.stride);
    Odometer<0> first(strides_, {}, 0);
    for (std::int64_t i = 0; i < checked_size(strides_); ++i, first.advance()) {
      Phase& phase = phases_.emplace_back(make_phase(op, types, first.index()));
      phase.layout.offset = results_bytes_ / item_;
      results_bytes_ += round_up(phase.layout.size() * item_, memory::alignment);
      if (phase.kernel) inner_bytes_ = std::max(inner_bytes_, phase.kernel->scratch_bytes());
    }
    if (types.epilogue) epilogue_.emplace(*std::move(types.epilogue), shape_[1]);
  }

  std::int64_t scratch_bytes() const override { return results_bytes_ + inner_bytes_; }

  void run(Buffers buffers, std::byte* scratch) const override {
    for (const auto& [kernel, layout] : phases_) {
      std::byte* const results = scratch + layout.offset * item_;
      if (kernel)
        kernel->run(std::array{buffers[0], buffers[1], Buffer{results}}, scratch + results_bytes_);
      if (!kernel) std::memset(results, 0, layout.size() * item_);
    }
    const std::int64_t chunk = round_up(divide_up(chunk_elements, shape_[1]), strides_.back());
    const Shape grid{shape_[0], shape_[2], shape_[3], divide_up(shape_[4], chunk)};
    parallel_for(
        checked_size(grid), checked_size(shape_) / 2, [&](std::int64_t begin, std::int64_t end) {
          const memory::Block finished(epilogue_ ? chunk * shape_[1] * item_ : 0);
          Odometer<0> position(grid, {}, begin);
          for (std::int64_t i = begin; i < end; ++i, position.advance()) {
            const std::int64_t x = position.index()[3] * chunk;
            const std::int64_t first = i / grid[3] * shape_[4] + x;
            const std::int64_t count = std::min(chunk, shape_[4] - x);
            const std::int64_t pixel_bytes = shape_[1] * item_;
            const Patch pixels{epilogue_ ? finished.data() : buffers[2].data + first * pixel_bytes,
                               pixel_bytes, item_};
            interleave(scratch, position.index(), x, count, pixels);
            if (epilogue_) epilogue_->run_epilogue(buffers, pixels, {first, count, 0, shape_[1]});
          }
        });
  }

 private:
  /// Gathers `count` pixels from `x` on, of the row at (image, depth, height).
  void interleave(std::byte* scratch, const Dims& row, std::int64_t x, std::int64_t count,
                  const Patch& pixels) const {
    const std::int64_t across = strides_.back();
    const Phase* phase =
        &phases_[(row[1] % strides_[0] * strides_[1] + row[2] % strides_[1]) * across];
    for (std::int64_t i = 0; i < std::min(across, count); ++i, ++phase) {
      const Dims& steps = phase->layout.strides;
      const std::int64_t offset = phase->layout.offset + row[0] * steps[0] +
                                  row[1] / strides_[0] * steps[2] +
                                  row[2] / strides_[1] * steps[3] + x / across * shape_[1];
      const Patch source{scratch + offset * item_, pixels.row_stride, item_};
      move_({pixels.data + i * pixels.row_stride, across * pixels.row_stride, item_}, source,
            source, source, divide_up(count - i, across), shape_[1]);
    }
  }

  std::int64_t item_;
  Shape shape_;
  Dims strides_;
  TileLoop move_ = move_loop(item_);
  std::vector<Phase> phases_;
  std::int64_t results_bytes_ = 0;
  std::int64_t inner_bytes_ = 0;
  std::optional<TileKernel> epilogue_;
};

}  // namespace

bool has_phases(const Convolution& op) {
  std::int64_t count = 1;
  for (const WindowAxis& along : op.window)
    count = along.dilation == 1 ? std::min(count * along.stride, max_phases + 1) : 0;
  return op.result == Convolution::Role::input && count > 1 && count <= max_phases;
}

KernelPointer make_phased_kernel(const Convolution& op, Signature& types) {
  return std::make_unique<PhasedKernel>(op, types);
}

}  // namespace plait::cpu_backend
