#pragma once

#include <vector>

#include "backend/cpu/canvas.h"
#include "backend/cpu/simd/loops.h"

namespace plait::cpu_backend {

inline constexpr std::int64_t float_bytes = sizeof(float);

/// A convolution of one group, as far as it decides whether Winograd's algorithm is worth it.
struct WinogradProblem {
  /// The size of tile that is quickest, or 0 if a direct convolution is. The shapes alone decide.
  std::int64_t best_tile_size() const;

  ArrayType image;
  Window3 window;
  /// An image with three spatial axes, and a pixel for each place of the window.
  Shape places;
  /// The result's channels. 0 rules the algorithm out.
  std::int64_t columns;
};

/// The transforms would spread an infinity over its tile as NaN. This says whether none can arise
/// in a sum of `terms` products of numbers up to those sizes.
bool stays_finite(float a, float b, std::int64_t terms);
/// NaN if there is one.
float greatest_magnitude(const float* values, std::int64_t count);

/// Keeps the points of a tile out of each other's cache sets.
std::int64_t skewed(std::int64_t point_size);

/// A square whose points are `stride` apart, row after row, as the input of a transform.
WinogradTile square_at(const float* first, std::int64_t side, std::int64_t stride);

/// An image, cut into squares that start `size` pixels apart. Those at its edges hold zeros.
class WinogradTiles {
 public:
  /// Whole rows of tiles, which may run on from one image to the next.
  struct Band {
    std::int64_t first;
    std::int64_t end;
  };

  /// There is a tile for every `size` by `size` of `places`. The first starts in the padding.
  WinogradTiles(const ArrayType& image, const Shape& places, std::int64_t size,
                const Window3& window = {});

  const Canvas& canvas() const { return canvas_; }
  /// Tiles down and across one image, and rows of them in all.
  std::int64_t down() const { return down_; }
  std::int64_t across() const { return across_; }
  std::int64_t rows() const { return canvas_.layout().shape[0] * down_; }

  /// Transforms some channels of a band, from a drawn canvas, into a matrix for each point. Those
  /// have a row for each tile, of `row_length`.
  void transform(WinogradLoop loop, const float* pixels, Band band, std::int64_t first_channel,
                 std::int64_t channels, float* out, std::int64_t row_length,
                 std::int64_t point_stride) const;

 private:
  Canvas canvas_;
  std::int64_t size_;
  std::int64_t down_;
  std::int64_t across_;
  std::int64_t top_;
  std::int64_t left_;
  /// Stands for each row of a tile that is outside the image.
  std::vector<float> zeros_;
};

}  // namespace plait::cpu_backend
