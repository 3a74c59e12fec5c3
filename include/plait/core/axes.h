#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>

#include "plait/core/layout.h"

namespace plait {

/// A parameter that names one axis, several, or by default all. A negative axis counts from the
/// end.
struct Axes {
  Axes() = default;
  Axes(std::integral auto axis) : list(Dims{static_cast<std::int64_t>(axis)}) {}
  Axes(std::initializer_list<std::int64_t> axes) : list(Dims(axes)) {}
  Axes(Dims axes) : list(std::move(axes)) {}

  /// Absent for all axes.
  std::optional<Dims> list;
};

}  // namespace plait
