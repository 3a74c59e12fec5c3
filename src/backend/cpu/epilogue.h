#pragma once

#include <optional>

#include "backend/cpu/tile_kernel.h"

namespace plait::cpu_backend {

/// What becomes of a kernel's results, which are a dense matrix. Either they go through a tile
/// program, or the kernel stores them itself, with a `Finish` if that does all that the program
/// did.
class Epilogue {
 public:
  /// With no program they go to buffer 2 as they are. `widest` is the widest patch that a kernel
  /// will hand over.
  Epilogue(std::optional<TileProgram> program, std::int64_t widest, bool allows_finish = true);

  /// Null if the kernel stores its results itself.
  const TileKernel* program() const { return program_ ? &*program_ : nullptr; }
  /// Rough cycles for each vector.
  std::int64_t cost() const { return program_ ? program_->cost() : 1; }

  /// If the kernel stores its results: where, and how it finishes those from one place on.
  std::byte* results(Buffers buffers) const { return address(buffers, results_); }
  std::optional<Finish> finish(Buffers buffers, std::int64_t offset, std::int64_t column) const;

 private:
  struct Operand {
    int buffer = -1;
    std::int64_t bytes = 0;
  };
  class Matcher;

  static std::byte* address(Buffers buffers, Operand operand) {
    return buffers[operand.buffer].data + operand.bytes;
  }

  std::optional<TileKernel> program_;
  Operand results_{2};
  /// Without its pointers, which are these operands.
  std::optional<Finish> finish_;
  Operand bias_;
  Operand residual_;
  Operand gate_;
};

}  // namespace plait::cpu_backend
