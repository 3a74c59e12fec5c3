#pragma once

// The table of pointwise functions, read off their definitions.

#include <algorithm>
#include <array>
#include <string_view>

#include "ir/scalar_definitions.h"

namespace plait {

/// A row of `scalar_table`.
enum class ScalarFunction : std::uint8_t {};

inline constexpr int max_arity = 3;

struct ScalarInfo {
  std::string_view name;
  scalar::Home home;
  Kind accepts;
  int arity;
  bool has_condition;
  bool returns_bool;
  int cost;
};

/// An array of what `row` gives for each definition.
template <class Row>
constexpr auto tabulate_definitions(Row row) {
  return std::apply([&](auto... definition) { return std::array{row(definition)...}; },
                    scalar::Definitions{});
}

inline constexpr auto scalar_table = tabulate_definitions([]<class F>(F) {
  return ScalarInfo{F::name,          F::home,         F::accepts, F::arity,
                    F::has_condition, F::returns_bool, F::cost};
});

constexpr const ScalarInfo& info(ScalarFunction function) {
  return scalar_table[static_cast<std::size_t>(function)];
}

/// The function called `name`, which must exist.
constexpr ScalarFunction scalar_function(std::string_view name) {
  std::size_t row = 0;
  while (scalar_table.at(row).name != name) ++row;
  return static_cast<ScalarFunction>(row);
}

template <class F>
inline constexpr ScalarFunction function_of = scalar_function(F::name);

}  // namespace plait
