#pragma once

#include "backend/cpu/epilogue.h"
#include "backend/cpu/winograd_tiles.h"
#include "core/allocator.h"

namespace plait::cpu_backend {

/// A 3x3 convolution with fewer multiplications. The image is cut into tiles of 2x2 or 4x4 results.
/// Once tiles and weights are transformed, each of a tile's 16 or 36 points is one matrix product
/// of tiles by channels.
class Winograd {
 public:
  /// `weight` is (result's channels, image's channels, 1, 3, 3). With no epilogue the result goes
  /// to buffer 2.
  Winograd(const WinogradProblem& problem, std::int64_t tile_size, Layout weight,
           std::optional<TileProgram> epilogue);

  std::int64_t scratch_bytes() const { return tiles_.canvas().scratch_bytes(); }
  /// If an infinity could arise, this gives false and writes nothing.
  bool run(std::byte* image, const Buffer& weights, Buffers buffers, std::byte* scratch) const;

 private:
  using Band = WinogradTiles::Band;

  /// As a packed panel for each point and each panel of columns, and then their greatest magnitude.
  memory::Block transformed_weights(const std::byte* weights) const;
  /// The place of a band's first result among all pixels.
  std::int64_t first_pixel(std::int64_t tile_row) const;
  void run_band(const float* pixels, const float* weights, Band band, std::int64_t first_panel,
                std::int64_t end_panel, Buffers buffers) const;

  std::int64_t size_;
  std::int64_t side_ = size_ + 2;
  std::int64_t points_ = side_ * side_;
  Layout weight_;
  Shape result_;
  std::int64_t channels_ = weight_.shape[1];
  std::int64_t columns_ = weight_.shape[0];
  WinogradTiles tiles_;
  WinogradLoops transforms_ = winograd_loops(size_);
  ProductLoops products_ = product_loops(float32);
  std::int64_t panel_width_;
  /// From one point's weights to the next's.
  std::int64_t weight_stride_;
  Epilogue epilogue_;
};

}  // namespace plait::cpu_backend
