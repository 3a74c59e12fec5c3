#include "compiler/arena.h"

#include <algorithm>

#include "core/allocator.h"
#include "core/arithmetic.h"

namespace plait {

std::int64_t ArenaPlanner::take(std::int64_t bytes) {
  if (bytes == 0) return 0;
  bytes = round_up(bytes, memory::alignment);
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    const std::int64_t room = gap->end - gap->begin;
    if (room >= bytes && (best == gaps_.end() || room < best->end - best->begin)) best = gap;
  }
  if (best == gaps_.end()) {
    if (gaps_.empty() || gaps_.back().end != size_) gaps_.push_back({size_, size_});
    best = gaps_.end() - 1;
    size_ = best->end = best->begin + bytes;
  }
  const std::int64_t offset = best->begin;
  best->begin += bytes;
  if (best->begin == best->end) gaps_.erase(best);
  return offset;
}

void ArenaPlanner::give_back(std::int64_t offset, std::int64_t bytes) {
  if (bytes == 0) return;
  auto gap = std::partition_point(gaps_.begin(), gaps_.end(),
                                  [&](const Gap& other) { return other.begin < offset; });
  gap = gaps_.insert(gap, {offset, offset + round_up(bytes, memory::alignment)});
  const auto absorb_next = [&](auto first) {
    if (first + 1 == gaps_.end() || first->end != first[1].begin) return;
    first->end = first[1].end;
    gaps_.erase(first + 1);
  };
  absorb_next(gap);
  if (gap != gaps_.begin()) absorb_next(gap - 1);
}

}  // namespace plait
