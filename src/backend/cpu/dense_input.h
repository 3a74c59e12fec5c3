#pragma once

#include <optional>

#include "backend/cpu/tile_kernel.h"
#include "core/allocator.h"
#include "core/arithmetic.h"

namespace plait::cpu_backend {

/// An input as a kernel wants it: in one dtype, and dense with its axes in one order. If it is not
/// that already, it is copied to scratch.
class DenseInput {
 public:
  DenseInput(const ArrayType& input, DType dtype, const Dims& order)
      : offset_(input.layout.offset * item_size(input.dtype)) {
    const ArrayType wanted{dtype, input.device, Layout::dense(input.shape(), order)};
    if (input.layout.size() == 0 ||
        (input.dtype == dtype && input.layout.steps_like(wanted.layout)))
      return;
    copy_ = std::make_shared<TileKernel>(TileProgram::copy(0, input, 1, wanted));
    bytes_ = round_up(input.layout.size() * item_size(dtype), memory::alignment);
  }

  std::int64_t scratch_bytes() const { return bytes_; }

  const std::byte* get(const Buffer& buffer, std::byte* scratch) const {
    if (!copy_) return buffer.data + offset_;
    copy_->run(std::array{buffer, Buffer{scratch}}, nullptr);
    return scratch;
  }

 private:
  std::int64_t offset_;
  std::int64_t bytes_ = 0;
  std::shared_ptr<const TileKernel> copy_;
};

/// A dense array as (outer, length, inner), around one axis.
struct Lines {
  Lines(const Shape& shape, const Dims& order, int axis) : length(shape[axis]) {
    std::int64_t* side = &outer;
    for (const std::int64_t other : order) {
      if (other == axis) {
        side = &inner;
      } else {
        *side *= shape[other];
      }
    }
  }

  std::int64_t count() const { return outer * inner; }
  /// Where line `i` starts, in an array whose lines have `size` elements.
  std::int64_t start(std::int64_t i, std::int64_t size) const {
    return i / inner * size * inner + i % inner;
  }

  std::int64_t outer = 1;
  std::int64_t length;
  std::int64_t inner = 1;
};

}  // namespace plait::cpu_backend
