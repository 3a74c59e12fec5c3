#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <variant>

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

/// One term of a subscript, as in `x[{2, Slice{0, 4}, ellipsis, newaxis}]`.
struct Index {
  Index(std::integral auto position) : term(static_cast<std::int64_t>(position)) {}
  Index(Slice slice) : term(slice) {}
  Index(Ellipsis rest) : term(rest) {}
  Index(NewAxis axis) : term(axis) {}

  std::variant<std::int64_t, Slice, Ellipsis, NewAxis> term;
};

}  // namespace plait
