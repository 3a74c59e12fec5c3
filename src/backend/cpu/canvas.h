#pragma once

#include <array>

#include "ir/primitives.h"

namespace plait::cpu_backend {

/// Kernels see every image as (batch, channels, depth, height, width).
inline constexpr int space_rank = 3;
using Window3 = std::array<WindowAxis, space_rank>;

/// These add leading spatial axes of size 1.
Layout with_three_axes(Layout image);
Window3 with_three_axes(const Window& window);

/// An image as a kernel wants it: dense, channels-last, and with any zeros around and between its
/// pixels written out. If it is that already, nothing is copied.
class Canvas {
 public:
  /// Along one axis, pixel `i` lands at `before + i * spread`, if that is within `length`.
  struct Placement {
    std::int64_t length;
    std::int64_t before = 0;
    std::int64_t spread = 1;
  };

  explicit Canvas(const ArrayType& image);
  Canvas(const ArrayType& image, const std::array<Placement, space_rank>& placements);

  /// Has three spatial axes, and starts at what `draw` returns.
  const Layout& layout() const { return layout_; }
  std::int64_t scratch_bytes() const;
  std::byte* draw(std::byte* image, std::byte* scratch) const;

 private:
  void draw_row(std::byte* image, const Dims& position, std::byte* row) const;

  Layout source_;
  std::array<Placement, space_rank> placements_;
  std::int64_t item_;
  Layout layout_;
  bool is_in_place_;
};

}  // namespace plait::cpu_backend
