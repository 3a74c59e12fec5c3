#pragma once

#include "backend/cpu/winograd_tiles.h"

namespace plait::cpu_backend {

/// The gradient of a 3x3 convolution's weights, as the transpose of `Winograd`. Each point is one
/// product of channels by channels, summed over the tiles of the input and of the output.
class WinogradGradient {
 public:
  WinogradGradient(const WinogradProblem& problem, std::int64_t tile_size, const ArrayType& output);

  std::int64_t scratch_bytes() const;
  /// The result is (3, 3, input's channels, output's channels). If an infinity could arise, this
  /// gives false and writes nothing.
  bool run(std::byte* input, std::byte* output, std::byte* result, std::byte* scratch) const;

 private:
  /// Some of each image's channels, over some of the tiles.
  void run_task(const float* input, const float* output, std::int64_t first_channel,
                std::int64_t first_column, WinogradTiles::Band rows, float* result) const;

  std::int64_t side_;
  std::int64_t channels_;
  std::int64_t columns_;
  WinogradTiles inputs_;
  WinogradTiles outputs_;
  /// The tiles are shared among this many sums, which the shapes alone decide.
  std::int64_t parts_;
  WinogradLoops transforms_;
  ProductLoops products_ = product_loops(float32);
};

}  // namespace plait::cpu_backend
