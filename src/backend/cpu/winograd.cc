#include "backend/cpu/winograd.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "core/storage.h"
#include "plait/core/runtime.h"

namespace plait::cpu_backend {
namespace {

/// With fewer tiles to a product, it waits for the weights. With more, the tiles leave the L2
/// cache.
constexpr std::int64_t band_tiles = 16;
/// The columns that are transformed back at once. It is a multiple of every panel's width.
constexpr std::int64_t chunk_columns = 64;

}  // namespace

Winograd::Winograd(const WinogradProblem& problem, std::int64_t tile_size, Layout weight,
                   std::optional<TileProgram> epilogue)
    : size_(tile_size),
      weight_(std::move(weight)),
      result_(problem.places),
      tiles_(problem.image, result_, size_, problem.window),
      panel_width_(std::min(products_.panel_width, round_up(columns_, products_.lanes))),
      weight_stride_(skewed(round_up(columns_, panel_width_) * channels_)),
      epilogue_(std::move(epilogue), std::min(columns_, chunk_columns)) {}

memory::Block Winograd::transformed_weights(const std::byte* weights) const {
  const std::int64_t size = points_ * weight_stride_;
  const std::int64_t panels = divide_up(columns_, panel_width_);
  memory::Block block((size + panels) * float_bytes);
  auto* const packed = reinterpret_cast<float*>(block.data());
  const TileLoop move = move_loop(float_bytes);
  parallel_for(panels, size, [&](std::int64_t begin, std::int64_t end) {
    // Some channels at a time, so that what is transformed and what it gives stay in cache.
    constexpr std::int64_t run = 16;
    std::array<float, 9 * run * chunk_columns> taps;
    // Where a kernel's taps, and then its channels, follow one another, they are turned at once.
    const Dims& strides = weight_.strides;
    const std::int64_t step = strides[4];
    const bool is_dense = step == 1 && strides[3] == 3 && strides[1] == 9;
    for (std::int64_t panel = begin; panel < end; ++panel) {
      const std::int64_t first = panel * panel_width_;
      const std::int64_t columns = std::min(panel_width_, columns_ - first);
      if (columns < panel_width_) taps.fill(0);
      std::uint32_t greatest = 0;
      for (std::int64_t channel = 0; channel < channels_; channel += run) {
        const std::int64_t count = std::min(run, channels_ - channel);
        const std::int64_t corner = weight_.offset + first * strides[0] + channel * strides[1];
        const auto gather = [&](std::int64_t offset, std::int64_t stride, std::int64_t rows,
                                std::int64_t tap, std::int64_t spacing) {
          const Patch source{const_cast<std::byte*>(weights) + offset * float_bytes,
                             stride * float_bytes, strides[0] * float_bytes};
          move({reinterpret_cast<std::byte*>(&taps[tap * panel_width_]),
                spacing * panel_width_ * float_bytes, float_bytes},
               source, source, source, rows, columns);
        };
        if (is_dense) {
          gather(corner, 1, 9 * count, 0, 1);
        } else {
          for (std::int64_t tap = 0; tap < 9; ++tap)
            gather(corner + tap / 3 * strides[3] + tap % 3 * step, strides[1], count, tap, 9);
        }
        greatest = std::max(greatest, std::bit_cast<std::uint32_t>(transforms_.greatest_magnitude(
                                          taps.data(), 9 * count * panel_width_)));
        WinogradTile tile = square_at(taps.data(), 3, panel_width_);
        tile.out_row_stride = side_ * weight_stride_;
        tile.out_column_stride = weight_stride_;
        tile.channels = panel_width_;
        for (std::int64_t i = 0; i < count; ++i, tile.in_offset += 9 * panel_width_) {
          tile.out = packed + first * channels_ + (channel + i) * panel_width_;
          transforms_.weight(tile);
        }
      }
      packed[size + panel] = std::bit_cast<float>(greatest);
    }
  });
  packed[size] = transforms_.greatest_magnitude(packed + size, panels);
  return block;
}

std::int64_t Winograd::first_pixel(std::int64_t tile_row) const {
  const auto [image, row] = std::div(tile_row, tiles_.down());
  return (image * result_[3] + row * size_) * result_[4];
}

void Winograd::run_band(const float* pixels, const float* weights, Band band,
                        std::int64_t first_panel, std::int64_t end_panel, Buffers buffers) const {
  const std::int64_t tiles = (band.end - band.first) * tiles_.across();
  const std::int64_t width = std::min(chunk_columns, round_up(columns_, products_.lanes));
  const std::int64_t input_stride = skewed(tiles * channels_);
  const std::int64_t sum_stride = skewed(tiles * width);
  const memory::Block scratch((points_ * (input_stride + sum_stride) + size_ * result_[4] * width) *
                              float_bytes);
  auto* const inputs = reinterpret_cast<float*>(scratch.data());
  float* const sums = inputs + points_ * input_stride;
  tiles_.transform(transforms_.input, pixels, band, 0, channels_, inputs, channels_, input_stride);
  SmallVector<std::int64_t, 64> row_offsets;
  for (std::int64_t tile = 0; tile < tiles; ++tile) row_offsets.push_back(tile * channels_);

  const std::int64_t end = std::min(columns_, end_panel * panel_width_);
  for (std::int64_t first = first_panel * panel_width_; first < end; first += chunk_columns) {
    const std::int64_t columns = std::min(chunk_columns, end - first);
    for (std::int64_t point = 0; point < points_; ++point) {
      const float* const panels = weights + point * weight_stride_ + first * channels_;
      products_.multiply({.a = inputs + point * input_stride,
                          .row_offsets = row_offsets.data(),
                          .run_offsets = row_offsets.data(),
                          .rows = tiles,
                          .runs = 1,
                          .run_length = channels_,
                          .a_step = 1,
                          .b = panels,
                          .b_step = panel_width_,
                          .panel_stride = panel_width_ * channels_,
                          .columns = columns,
                          .c = sums + point * sum_stride,
                          .c_stride = width,
                          .accumulates = false,
                          .upcoming = panels + weight_stride_});
    }

    WinogradTile tile = square_at(sums, side_, sum_stride);
    const TileKernel* const program = epilogue_.program();
    const std::optional<Finish> finish = epilogue_.finish(buffers, first, first);
    tile.out = program ? sums + points_ * sum_stride
                       : reinterpret_cast<float*>(epilogue_.results(buffers)) + first;
    tile.out_column_stride = program ? width : columns_;
    tile.out_row_stride = result_[4] * tile.out_column_stride;
    tile.channels = columns;
    tile.finish = finish ? &*finish : nullptr;
    for (std::int64_t row = band.first; row < band.end; ++row) {
      const std::int64_t start = first_pixel(row);
      tile.end_row = std::min(size_, result_[3] - row % tiles_.down() * size_);
      for (std::int64_t x = 0; x < result_[4]; x += size_, tile.in_offset += width) {
        tile.out_offset = ((program ? 0 : start) + x) * tile.out_column_stride;
        tile.end_column = result_[4] - x;
        transforms_.output(tile);
      }
      if (!program) continue;
      program->run_epilogue(
          buffers, {reinterpret_cast<std::byte*>(tile.out), width * float_bytes, float_bytes},
          {start, tile.end_row * result_[4], first, columns});
    }
  }
}

bool Winograd::run(std::byte* image, const Buffer& weights, Buffers buffers,
                   std::byte* scratch) const {
  const auto transform = [&](const std::byte*) {
    return Storage::Derivation{transformed_weights(weights.data)};
  };
  // A packed matrix's key starts with a positive count.
  Dims key{-size_, channels_, columns_, weight_.offset,
           weights.steady ? weights.data - weights.steady->read(cpu) : 0};
  key.append(weight_.strides.begin(), weight_.strides.end());
  const auto block = weights.steady
                         ? weights.steady->derived(key, transform)
                         : std::make_shared<const memory::Block>(transformed_weights(weights.data));
  const auto* packed = reinterpret_cast<const float*>(block->data());
  const Canvas& canvas = tiles_.canvas();
  const auto* pixels = reinterpret_cast<const float*>(canvas.draw(image, scratch));
  if (!stays_finite(greatest_magnitude(pixels, canvas.layout().size()),
                    packed[points_ * weight_stride_], channels_))
    return false;

  // Where there are too few bands to share out evenly, each thread takes its own columns, and so
  // streams different weights.
  const std::int64_t tile_rows = tiles_.rows();
  const std::int64_t bands =
      std::min(tile_rows, divide_up(tile_rows * tiles_.across(), band_tiles));
  const std::int64_t panels = divide_up(columns_, panel_width_);
  const std::int64_t threads = get_num_threads();
  const bool is_even = bands >= 4 * threads || (bands % threads == 0 && tile_rows % bands == 0);
  const std::int64_t groups = is_even ? 1 : std::min(panels, threads);
  const std::int64_t cycles =
      tile_rows * tiles_.across() * points_ * weight_stride_ / products_.lanes / 2;
  parallel_for(groups * bands, cycles, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      const auto [group, band] = std::div(task, bands);
      run_band(pixels, packed, {tile_rows * band / bands, tile_rows * (band + 1) / bands},
               panels * group / groups, panels * (group + 1) / groups, buffers);
    }
  });
  return true;
}

}  // namespace plait::cpu_backend
