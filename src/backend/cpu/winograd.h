#pragma once

#include "backend/cpu/canvas.h"
#include "backend/cpu/tile_kernel.h"
#include "core/allocator.h"

namespace plait::cpu_backend {

/// A 3x3 convolution with fewer multiplications. The image is cut into tiles of 2x2 or 4x4 results.
/// Once tiles and weights are transformed, each of a tile's 16 or 36 points is one matrix product
/// of tiles by channels.
class Winograd {
 public:
  struct Problem {
    ArrayType image;
    Window3 window;
    /// (result's channels, image's channels, 1, 3, 3)
    Layout weight;
    /// With three spatial axes.
    Shape result;
  };

  /// The size of tile that is quickest, or 0 if a direct convolution is. The shapes alone decide.
  static std::int64_t best_tile_size(const Problem& problem);

  /// With no epilogue the result goes to buffer 2.
  Winograd(const Problem& problem, std::int64_t tile_size, std::optional<TileProgram> epilogue);

  std::int64_t scratch_bytes() const { return canvas_.scratch_bytes(); }
  /// The transforms would spread an infinity over its tile as NaN. So if one could arise, this
  /// gives false and writes nothing.
  bool run(std::byte* image, const Buffer& weights, Buffers buffers, std::byte* scratch) const;

 private:
  /// Whole rows of tiles, which may run on from one image to the next.
  struct Band {
    std::int64_t first;
    std::int64_t count;
  };

  /// As a packed panel for each point and each panel of columns, and then their greatest magnitude.
  memory::Block transformed_weights(const std::byte* weights) const;
  std::int64_t weight_count() const;
  float greatest_magnitude(const float* values, std::int64_t count) const;
  /// The place of a band's first result among all pixels.
  std::int64_t first_pixel(std::int64_t tile_row) const;
  void run_band(const float* canvas, const float* weights, Band band, std::int64_t first_panel,
                std::int64_t end_panel, Buffers buffers) const;

  std::int64_t size_;
  std::int64_t side_ = size_ + 2;
  std::int64_t points_ = side_ * side_;
  Layout weight_;
  Shape result_;
  std::int64_t channels_ = weight_.shape[1];
  std::int64_t columns_ = weight_.shape[0];
  std::int64_t tiles_down_;
  std::int64_t tiles_across_;
  Canvas canvas_;
  WinogradLoops transforms_ = winograd_loops(size_);
  ProductLoops products_ = product_loops(float32);
  std::optional<TileKernel> epilogue_;
};

}  // namespace plait::cpu_backend
