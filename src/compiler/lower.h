#pragma once

#include "compiler/buffers.h"
#include "ir/backend.h"

namespace plait {

/// A kernel, and which of a plan's buffers it runs on.
struct Step {
  std::unique_ptr<Kernel> kernel;
  SmallVector<std::int32_t, 8> buffers;
  std::int64_t scratch_offset = 0;
};

/// Prepares the kernel of a block.
Step lower(const ir::Graph& graph, const Partition& partition, const BufferAssignment& assignment,
           const Block& block);

}  // namespace plait
