#pragma once

#include <cstdint>
#include <optional>

namespace plait {

/// Python's `start:stop:step`. Write `{}` for an end that is left out.
struct Slice {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::int64_t step = 1;
};

struct Ellipsis {};
struct NewAxis {};

/// Stands for every axis that the other indices leave out.
inline constexpr Ellipsis ellipsis{};
/// Inserts an axis of size 1.
inline constexpr NewAxis newaxis{};

}  // namespace plait
