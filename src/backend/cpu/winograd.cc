#include "backend/cpu/winograd.h"

#include <algorithm>
#include <atomic>
#include <cfloat>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "core/storage.h"
#include "plait/core/runtime.h"

namespace plait::cpu_backend {
namespace {

/// With fewer tiles to a product, it waits for the weights. With more, the tiles leave the L2
/// cache.
constexpr std::int64_t band_tiles = 30;
/// The columns that are transformed back at once. It is a multiple of every panel's width.
constexpr std::int64_t chunk_columns = 64;
/// Keeps the points of a tile out of each other's cache sets.
constexpr std::int64_t skew = 16;
/// A bound on how much the transforms of the inputs and the results magnify a product.
constexpr double max_growth = 1e5;

std::int64_t cycles_for(const Winograd::Problem& problem, std::int64_t size, std::int64_t lanes) {
  const Shape& result = problem.result;
  const std::int64_t vectors = divide_up(problem.weight.shape[0], lanes);
  const std::int64_t channels = problem.weight.shape[1];
  const std::int64_t places = result[0] * divide_up(result[3], size) * divide_up(result[4], size);
  const std::int64_t points = size == 1 ? 9 : (size + 2) * (size + 2);
  // Two multiply-adds a cycle, unless it waits for weights, which come at about a float a cycle.
  const std::int64_t products = points * channels * vectors * std::max(places / 2, lanes);
  const std::int64_t transforms =
      size == 1 ? 0 : 6 * points * places * (vectors + divide_up(channels, lanes));
  return products + transforms;
}

}  // namespace

std::int64_t Winograd::best_tile_size(const Problem& problem) {
  const auto is_plain = [](const WindowAxis& axis, int size) {
    return axis.size == size && axis.stride == 1 && axis.dilation == 1;
  };
  const auto& [depth, height, width] = problem.window;
  if (problem.image.dtype != float32 || problem.image.layout.rank() != 4 || !is_plain(depth, 1) ||
      !is_plain(height, 3) || !is_plain(width, 3) ||
      std::min(problem.weight.shape[0], problem.weight.shape[1]) < 16) {
    return 0;
  }
  const std::int64_t lanes = product_loops(float32).lanes;
  const std::int64_t best = std::min({1, 2, 4}, [&](int a, int b) {
    return cycles_for(problem, a, lanes) < cycles_for(problem, b, lanes);
  });
  return best == 1 ? 0 : best;
}

Winograd::Winograd(const Problem& problem, std::int64_t tile_size,
                   std::optional<TileProgram> epilogue)
    : size_(tile_size),
      weight_(problem.weight),
      result_(problem.result),
      tiles_down_(divide_up(result_[3], size_)),
      tiles_across_(divide_up(result_[4], size_)),
      canvas_(problem.image, {{{1},
                               {tiles_down_ * size_ + 2, problem.window[1].pad_before},
                               {tiles_across_ * size_ + 2, problem.window[2].pad_before}}}) {
  if (epilogue) epilogue_.emplace(*std::move(epilogue), std::min(columns_, chunk_columns));
}

std::int64_t Winograd::weight_count() const {
  return points_ * round_up(columns_, products_.lanes) * channels_;
}

float Winograd::greatest_magnitude(const float* values, std::int64_t count) const {
  std::atomic<std::uint32_t> greatest = 0;
  parallel_for(count, count / 4, [&](std::int64_t begin, std::int64_t end) {
    const auto bits =
        std::bit_cast<std::uint32_t>(transforms_.greatest_magnitude(values + begin, end - begin));
    for (std::uint32_t seen = greatest;
         seen < bits && !greatest.compare_exchange_weak(seen, bits);) {
    }
  });
  return std::bit_cast<float>(greatest.load());
}

memory::Block Winograd::transformed_weights(const std::byte* weights) const {
  constexpr std::int64_t item = sizeof(float);
  memory::Block block((weight_count() + 1) * item);
  auto* const packed = reinterpret_cast<float*>(block.data());
  const std::int64_t point_stride = weight_count() / points_;
  const std::int64_t panel_width = products_.panel_width;
  const TileLoop move = move_loop(item);
  parallel_for(
      divide_up(columns_, panel_width), weight_count(), [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t first = begin * panel_width; first < end * panel_width;
             first += panel_width) {
          const std::int64_t columns = std::min(panel_width, columns_ - first);
          const std::int64_t width = round_up(columns, products_.lanes);
          // Some channels at a time, so that what is transformed and what it gives stay in cache.
          constexpr std::int64_t run = 16;
          std::array<float, 9 * run * chunk_columns> taps{};
          for (std::int64_t channel = 0; channel < channels_; channel += run) {
            const std::int64_t count = std::min(run, channels_ - channel);
            for (std::int64_t tap = 0; tap < 9; ++tap) {
              const std::int64_t offset =
                  weight_.offset + first * weight_.strides[0] + channel * weight_.strides[1] +
                  tap / 3 * weight_.strides[3] + tap % 3 * weight_.strides[4];
              const Patch source{const_cast<std::byte*>(weights) + offset * item,
                                 weight_.strides[1] * item, weight_.strides[0] * item};
              move({reinterpret_cast<std::byte*>(&taps[tap * run * width]), width * item, item},
                   source, source, source, count, columns);
            }
            transforms_.weight({taps.data(), 3 * run * width, run * width,
                                packed + first * channels_ + channel * width, side_ * point_stride,
                                point_stride, count * width});
          }
        }
      });
  packed[weight_count()] = greatest_magnitude(packed, weight_count());
  return block;
}

std::int64_t Winograd::first_pixel(std::int64_t tile_row) const {
  return (tile_row / tiles_down_ * result_[3] + tile_row % tiles_down_ * size_) * result_[4];
}

void Winograd::run_band(const float* canvas, const float* weights, Band band,
                        std::int64_t first_panel, std::int64_t end_panel, Buffers buffers) const {
  const std::int64_t tiles = band.count * tiles_across_;
  const std::int64_t input_stride = round_up(tiles * channels_, skew) + skew;
  const std::int64_t sum_stride = tiles * chunk_columns + skew;
  const std::int64_t start = first_pixel(band.first);
  const std::int64_t pixels = first_pixel(band.first + band.count) - start;
  const memory::Block scratch((points_ * (input_stride + sum_stride) + pixels * chunk_columns) *
                              std::int64_t{sizeof(float)});
  auto* const inputs = reinterpret_cast<float*>(scratch.data());
  float* const sums = inputs + points_ * input_stride;
  const auto each_tile = [&](auto f) {
    for (std::int64_t tile = 0; tile < tiles; ++tile)
      f(tile, band.first + tile / tiles_across_, tile % tiles_across_ * size_);
  };

  const Dims& strides = canvas_.layout().strides;
  SmallVector<std::int64_t, 2 * band_tiles> row_offsets;
  each_tile([&](std::int64_t tile, std::int64_t row, std::int64_t x) {
    const float* corner = canvas + row / tiles_down_ * strides[0] +
                          row % tiles_down_ * size_ * strides[3] + x * channels_;
    transforms_.input({corner, strides[3], channels_,
                       inputs + row_offsets.push_back(tile * channels_), side_ * input_stride,
                       input_stride, channels_});
  });

  const std::int64_t panel_width = products_.panel_width;
  const std::int64_t point_stride = weight_count() / points_;
  const std::int64_t end = std::min(columns_, end_panel * panel_width);
  for (std::int64_t first = first_panel * panel_width; first < end; first += chunk_columns) {
    const std::int64_t columns = std::min(chunk_columns, end - first);
    for (std::int64_t point = 0; point < points_; ++point) {
      for (std::int64_t column = 0; column < columns; column += panel_width) {
        constexpr std::int64_t one_run = 0;
        const float* panel = weights + point * point_stride + (first + column) * channels_;
        const bool is_last = column + panel_width >= columns;
        products_.multiply(
            {.a = inputs + point * input_stride,
             .row_offsets = row_offsets.data(),
             .run_offsets = &one_run,
             .rows = tiles,
             .runs = 1,
             .run_length = channels_,
             .a_step = 1,
             .b = panel,
             .columns = std::min(panel_width, columns - column),
             .c = sums + point * sum_stride + column,
             .c_stride = chunk_columns,
             .accumulates = false,
             .upcoming =
                 panel + (is_last ? point_stride - column * channels_ : panel_width * channels_),
             .upcoming_bytes = panel_width * channels_ * std::int64_t{sizeof(float)}});
      }
    }

    const std::int64_t pixel_stride = epilogue_ ? chunk_columns : columns_;
    float* const results =
        epilogue_ ? sums + points_ * sum_stride
                  : reinterpret_cast<float*>(buffers[2].data) + start * columns_ + first;
    each_tile([&](std::int64_t tile, std::int64_t row, std::int64_t x) {
      transforms_.output({sums + tile * chunk_columns, side_ * sum_stride, sum_stride,
                          results + (first_pixel(row) - start + x) * pixel_stride,
                          result_[4] * pixel_stride, pixel_stride, columns,
                          result_[3] - row % tiles_down_ * size_, result_[4] - x});
    });
    if (!epilogue_) continue;
    epilogue_->run_epilogue(
        buffers,
        {reinterpret_cast<std::byte*>(results), chunk_columns * sizeof(float), sizeof(float)},
        {start, pixels, first, columns});
  }
}

bool Winograd::run(std::byte* image, const Buffer& weights, Buffers buffers,
                   std::byte* scratch) const {
  const auto transform = [&] { return transformed_weights(weights.data); };
  // A packed matrix's key starts with a positive count.
  Dims key{-size_, channels_, columns_, weight_.offset,
           weights.steady ? weights.data - weights.steady->read(cpu) : 0};
  key.append(weight_.strides.begin(), weight_.strides.end());
  const auto block = weights.steady ? weights.steady->derived(key, transform)
                                    : std::make_shared<const memory::Block>(transform());
  const auto* packed = reinterpret_cast<const float*>(block->data());
  const auto* canvas = reinterpret_cast<const float*>(canvas_.draw(image, scratch));
  const double bound = max_growth * greatest_magnitude(canvas, canvas_.layout().size()) *
                       (1.0 + packed[weight_count()]);
  if (!(bound * static_cast<double>(channels_) < FLT_MAX)) return false;

  // Where there are too few bands to share out evenly, each thread takes its own columns, and so
  // streams different weights.
  const std::int64_t tile_rows = result_[0] * tiles_down_;
  const std::int64_t bands = std::min(tile_rows, divide_up(tile_rows * tiles_across_, band_tiles));
  const std::int64_t panels = divide_up(columns_, products_.panel_width);
  const std::int64_t threads = get_num_threads();
  const bool is_even = bands >= 4 * threads || (bands % threads == 0 && tile_rows % bands == 0);
  const std::int64_t groups = is_even ? 1 : std::min(panels, threads);
  const std::int64_t cycles = tile_rows * tiles_across_ * weight_count() / products_.lanes / 2;
  parallel_for(groups * bands, cycles, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      const auto [group, band] = std::div(task, bands);
      const std::int64_t first = tile_rows * band / bands;
      run_band(canvas, packed, {first, tile_rows * (band + 1) / bands - first},
               panels * group / groups, panels * (group + 1) / groups, buffers);
    }
  });
  return true;
}

}  // namespace plait::cpu_backend
