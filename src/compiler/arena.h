#pragma once

#include <cstdint>
#include <vector>

namespace plait {

/// Hands out offsets in an arena that does not exist yet, and finds how large it must be.
class ArenaPlanner {
 public:
  /// Takes the smallest gap that fits, or else grows the arena.
  std::int64_t take(std::int64_t bytes);
  void give_back(std::int64_t offset, std::int64_t bytes);
  std::int64_t size() const { return size_; }

 private:
  struct Gap {
    std::int64_t begin;
    std::int64_t end;
  };

  /// In order, and none touches the next.
  std::vector<Gap> gaps_;
  std::int64_t size_ = 0;
};

}  // namespace plait
