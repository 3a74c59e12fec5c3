#pragma once

#include <cstdint>

namespace plait {

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t step) {
  return (count + step - 1) / step;
}

constexpr std::int64_t round_up(std::int64_t count, std::int64_t step) {
  return divide_up(count, step) * step;
}

/// Folds one word into a running hash.
constexpr std::uint64_t mix_hash(std::uint64_t hash, std::int64_t word) {
  const std::uint64_t product = (hash ^ static_cast<std::uint64_t>(word)) * 0x9E3779B97F4A7C15;
  return product ^ (product >> 32);
}

}  // namespace plait
