#include "backend/cpu/winograd_gradient.h"

#include <algorithm>
#include <numeric>

#include "backend/cpu/partial_sums.h"
#include "core/allocator.h"
#include "core/arithmetic.h"
#include "core/parallel.h"

namespace plait::cpu_backend {
namespace {

/// A task has this many channels of each image at most, so that its sums stay in the L2 cache.
constexpr std::int64_t group = 64;
/// The depth of each product.
constexpr std::int64_t summed_tiles = 32;
constexpr std::int64_t wanted_tasks = 32;
/// With fewer, transforming a task's sums back would take much of its time.
constexpr std::int64_t min_task_tiles = 64;

}  // namespace

WinogradGradient::WinogradGradient(const WinogradProblem& problem, std::int64_t tile_size,
                                   const ArrayType& output)
    : side_(tile_size + 2),
      channels_(problem.image.shape()[1]),
      columns_(problem.columns),
      inputs_(problem.image, problem.places, tile_size, problem.window),
      outputs_(output, problem.places, tile_size),
      transforms_(winograd_loops(tile_size)) {
  const std::int64_t groups = divide_up(channels_, group) * divide_up(columns_, group);
  parts_ = std::clamp<std::int64_t>(inputs_.rows() * inputs_.across() / min_task_tiles, 1,
                                    std::min(inputs_.rows(), divide_up(wanted_tasks, groups)));
}

std::int64_t WinogradGradient::scratch_bytes() const {
  return inputs_.canvas().scratch_bytes() + outputs_.canvas().scratch_bytes() +
         (parts_ > 1 ? parts_ * 9 * channels_ * columns_ * float_bytes : 0);
}

void WinogradGradient::run_task(const float* input, const float* output, std::int64_t first_channel,
                                std::int64_t first_column, WinogradTiles::Band rows,
                                float* result) const {
  const std::int64_t channels = std::min(group, channels_ - first_channel);
  const std::int64_t columns = std::min(group, columns_ - first_column);
  const std::int64_t width = round_up(columns, products_.lanes);
  const std::int64_t band_rows = divide_up(summed_tiles, inputs_.across());
  const std::int64_t points = side_ * side_;
  const std::int64_t input_stride = skewed(band_rows * inputs_.across() * channels);
  const std::int64_t output_stride = skewed(band_rows * inputs_.across() * width);
  const std::int64_t sum_stride = skewed(channels * width);
  const memory::Block scratch(points * (input_stride + output_stride + sum_stride) * float_bytes);
  auto* const inputs = reinterpret_cast<float*>(scratch.data());
  float* const outputs = inputs + points * input_stride;
  float* const sums = outputs + points * output_stride;
  // The unused lanes are never stored, but a subnormal in one could slow the others.
  if (columns != width) std::fill(outputs, sums, 0.F);
  std::array<std::int64_t, group> offsets{};
  std::iota(offsets.begin(), offsets.end(), 0);

  for (std::int64_t first = rows.first; first < rows.end; first += band_rows) {
    const WinogradTiles::Band band{first, std::min(first + band_rows, rows.end)};
    inputs_.transform(transforms_.input, input, band, first_channel, channels, inputs, channels,
                      input_stride);
    outputs_.transform(transforms_.from_output, output, band, first_column, columns, outputs, width,
                       output_stride);
    for (std::int64_t point = 0; point < points; ++point) {
      products_.multiply({.a = inputs + point * input_stride,
                          .row_offsets = offsets.data(),
                          .run_offsets = offsets.data(),
                          .rows = channels,
                          .runs = 1,
                          .run_length = (band.end - band.first) * inputs_.across(),
                          .a_step = channels,
                          .b = outputs + point * output_stride,
                          .b_step = width,
                          .panel_stride = products_.panel_width,
                          .columns = columns,
                          .c = sums + point * sum_stride,
                          .c_stride = width,
                          .accumulates = first > rows.first});
    }
  }

  WinogradTile tile = square_at(sums, side_, sum_stride);
  tile.out_column_stride = channels_ * columns_;
  tile.out_row_stride = 3 * tile.out_column_stride;
  tile.channels = columns;
  for (std::int64_t channel = 0; channel < channels; ++channel, tile.in_offset += width) {
    tile.out = result + (first_channel + channel) * columns_ + first_column;
    transforms_.to_weight(tile);
  }
}

bool WinogradGradient::run(std::byte* input, std::byte* output, std::byte* result,
                           std::byte* scratch) const {
  std::array<const float*, 2> images{};
  std::array<float, 2> greatest{};
  for (const int i : {0, 1}) {
    const Canvas& canvas = (i == 0 ? inputs_ : outputs_).canvas();
    images[i] = reinterpret_cast<const float*>(canvas.draw(i == 0 ? input : output, scratch));
    greatest[i] = greatest_magnitude(images[i], canvas.layout().size());
    scratch += canvas.scratch_bytes();
  }
  const std::int64_t tiles = inputs_.rows() * inputs_.across();
  if (!stays_finite(greatest[0], greatest[1], tiles)) return false;

  const std::int64_t size = 9 * channels_ * columns_;
  auto* const parts = reinterpret_cast<float*>(parts_ > 1 ? scratch : result);
  const std::int64_t across = divide_up(columns_, group);
  const std::int64_t groups = divide_up(channels_, group) * across;
  parallel_for(parts_ * groups, tiles * size / 4, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      const auto [part, index] = std::div(task, groups);
      run_task(images[0], images[1], index / across * group, index % across * group,
               {inputs_.rows() * part / parts_, inputs_.rows() * (part + 1) / parts_},
               parts + part * size);
    }
  });
  parallel_for(parts_ > 1 ? size : 0, parts_ * size / 4, [&](std::int64_t begin, std::int64_t end) {
    const Patch in{scratch + begin * float_bytes, size * float_bytes, float_bytes};
    add_in_order(float32, result + begin * float_bytes, in, parts_, end - begin);
  });
  return true;
}

}  // namespace plait::cpu_backend
