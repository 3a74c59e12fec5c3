#pragma once

#include "core/allocator.h"

namespace plait::cpu_backend {

/// Memory for the calling thread, valid until its next call with the same `User`. It only grows,
/// so ask for sizes that a cache bounds, never for sizes that follow an array's.
template <class User>
std::byte* thread_scratch(std::int64_t bytes) {
  thread_local memory::Block block;
  if (block.bytes() < bytes) block = memory::Block(bytes);
  return block.data();
}

}  // namespace plait::cpu_backend
