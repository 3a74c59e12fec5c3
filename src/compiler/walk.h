#pragma once

#include <optional>

#include "plait/core/layout.h"

namespace plait {

/// The path through a buffer that a block takes as it counts through its points. Shapes have
/// dropped out of it, so two walks are equal exactly when they visit the same elements in the same
/// order, whatever reshapes and transposes lie between them.
struct Walk {
  struct Run {
    bool operator==(const Run&) const = default;
    std::int64_t size;
    std::int64_t stride;
  };

  /// Visits `layout`, broadcast to `shape`, with the axes nested as in `order`.
  static Walk of(const Layout& layout, const Shape& shape, const Dims& order);

  /// Adds an outer loop.
  void nest_in(Run run);
  /// The same, but after each `inner` points it goes over them again, `times` in all.
  std::optional<Walk> repeating(std::int64_t inner, std::int64_t times) const;
  bool operator==(const Walk&) const = default;

  /// Innermost first. None has size 1, and no two could be one.
  SmallVector<Run, 3> runs;
  std::int64_t offset = 0;
};

/// The coarsest shape on which each of several walks has plain strides.
class Grid {
 public:
  /// These return false if no shape can serve, as with runs of 2 and of 3 through 6 points.
  bool cut(std::int64_t points);
  bool fit(const Walk& walk);
  bool fit(const Grid& other);

  /// Whether an axis ends strictly between these counts of points.
  bool has_cut_between(std::int64_t low, std::int64_t high) const;
  /// Outermost axis first, like any shape.
  Shape shape() const;
  Dims strides(const Walk& walk) const;

 private:
  /// The points within each axis, from the innermost. Each divides the next.
  Dims cuts_;
};

}  // namespace plait
