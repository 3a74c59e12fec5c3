#pragma once

// The inner loops of the CPU back end. The files in this folder are compiled once for each SIMD
// target, and the rest of the back end reaches them only through these tables.

#include <array>
#include <cstddef>
#include <cstdint>

#include "ir/scalar_function.h"

namespace plait::cpu_backend {

/// A rectangle of elements. The strides are in bytes.
struct Patch {
  std::byte* data;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// A value that is the same all along a row is stored this many times, which fills any vector.
inline constexpr std::int64_t splat_width = 16;

/// Fills `out` from up to three inputs. Except for a move, the columns of each patch must be
/// adjacent, or else have stride 0 and hold a splat.
using TileLoop = void (*)(const Patch& out, const Patch& a, const Patch& b, const Patch& c,
                          std::int64_t rows, std::int64_t columns);

struct TileLoops {
  /// Arithmetic exists for the compute types only. A predicate gives 0 or 1 in its inputs' type.
  TileLoop (*function)(ScalarFunction function, DType dtype);
  /// Folds each row into a splat, or else all the rows into one.
  TileLoop (*reduce)(ScalarFunction combine, DType dtype, bool along_rows);
  /// One of the two must be a compute type.
  TileLoop (*convert)(DType from, DType to);
  /// Copies with any strides.
  TileLoop (*move)(std::int64_t item_size);
  std::int64_t vector_bytes;
};

/// `c = a * b` or `c += a * b`, for one packed panel of `b`. Offsets and strides are in elements.
struct PanelProduct {
  /// Element (i, k) of `a` is at `row_offsets[i] + run_offsets[k / run_length] +
  /// k % run_length * a_step`. Runs are what lets a convolution read its windows in place.
  const void* a;
  const std::int64_t* row_offsets;
  const std::int64_t* run_offsets;
  std::int64_t rows;
  std::int64_t runs;
  std::int64_t run_length;
  std::int64_t a_step;
  /// `columns` wide, padded to whole vectors, and `runs * run_length` deep.
  const void* b;
  std::int64_t columns;
  void* c;
  std::int64_t c_stride;
  bool accumulates;
  /// What the next product will read, to be fetched while this one computes.
  const void* upcoming;
  std::int64_t upcoming_bytes;
};

struct ProductLoops {
  void (*multiply)(const PanelProduct& product);
  std::int64_t lanes;
  std::int64_t tile_rows;
  std::int64_t panel_width;
};

/// One row of windows over a channels-last image. Offsets and strides are in elements.
struct WindowRow {
  enum class Task : std::uint8_t { sum, weighted_sum, max, select, spread_sum, spread_select };
  /// One image row that the windows cover, with the first of its weights.
  struct Line {
    std::int64_t image;
    std::int64_t weights;
  };

  /// The image is read and the places are written, or the other way round for a spread.
  void* image;
  void* places;
  /// The keys, laid out like the image, or the weights as (taps, channels).
  const void* second;
  const Line* lines;
  std::int64_t line_count;
  std::int64_t channels;
  std::int64_t width;
  std::int64_t place_count;
  std::int64_t size;
  std::int64_t stride;
  std::int64_t dilation;
  std::int64_t pad_before;
};

using WindowLoop = void (*)(const WindowRow& row);

const TileLoops& tile_loops();
/// These two exist for float32 and float64.
ProductLoops product_loops(DType dtype);
WindowLoop window_loop(WindowRow::Task task, DType dtype);

/// Applies `PLAIT_SIMD` on first use. Dispatch must call it first.
void choose_target();

}  // namespace plait::cpu_backend
