#pragma once

// The inner loops of the CPU back end. The files in this folder are compiled once for each SIMD
// target, and the rest of the back end reaches them only through these tables.

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/element.h"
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

/// The loops on vectors of the real compute types.
struct VectorLoops {
  TileLoop (*function)(ScalarFunction function, DType dtype);
  TileLoop (*predicate)(ScalarFunction function, DType dtype);
  TileLoop (*reduce)(ScalarFunction combine, DType dtype, bool along_rows);
  TileLoop (*move)(std::int64_t item_size);
};

/// Casts, and the loops on bools and complex numbers.
struct PlainLoops {
  TileLoop (*function)(ScalarFunction function, DType dtype);
  TileLoop (*reduce)(ScalarFunction combine, DType dtype, bool along_rows);
  TileLoop (*convert)(DType from, DType to);
};

const VectorLoops& vector_loops();
const PlainLoops& plain_loops();
/// The functions of float32, which `VectorLoops` leaves out.
TileLoop float_loop(ScalarFunction function);
TileLoop float_predicate(ScalarFunction function);
/// Two of them in one pass, with the same bits, or null. `inner` is add, subtract or multiply, and
/// gives the first or the second operand of `outer`. The loop takes its operands and then the
/// other.
TileLoop compound_loop(ScalarFunction inner, ScalarFunction outer, bool is_second);

constexpr bool is_plain(DType dtype) { return dtype == bool_ || is_kind(dtype, Kind::complex); }

/// For a compute type, or else for bool, where it may be null. A predicate gives 0 or 1 in that
/// type.
inline TileLoop function_loop(ScalarFunction function, DType dtype) {
  if (dtype == float32) return float_loop(function);
  return is_plain(dtype) ? plain_loops().function(function, dtype)
                         : vector_loops().function(function, dtype);
}

/// A predicate whose results are bools, or null.
inline TileLoop predicate_loop(ScalarFunction function, DType dtype) {
  if (dtype == float32) return float_predicate(function);
  return is_plain(dtype) ? nullptr : vector_loops().predicate(function, dtype);
}
/// Folds each row into a splat, or else all the rows into one. A row of bools may have any stride.
inline TileLoop reduce_loop(ScalarFunction combine, DType dtype, bool along_rows) {
  return (is_plain(dtype) ? plain_loops().reduce : vector_loops().reduce)(combine, dtype,
                                                                          along_rows);
}

/// Copies with any strides.
inline TileLoop move_loop(std::int64_t item_size) { return vector_loops().move(item_size); }

/// Whether there is a loop for a cast. The others go through `step_towards`.
constexpr bool converts_directly(DType from, DType to) {
  const auto is_narrow = [](DType dtype) {
    return is_kind(dtype, Kind::floating) && item_size(dtype) < 4;
  };
  if (from == to) return false;
  if (is_narrow(from)) return to == float32;
  if (is_narrow(to)) return from == float32 || from == float64;
  if (is_kind(from, Kind::complex))
    return to == bool_ || to == real_type(from) || is_kind(to, Kind::complex);
  if (is_kind(to, Kind::complex)) return from == real_type(to);
  return from == compute_type(from) || to == compute_type(to);
}

/// A type on the way to `to`, by which a cast gives what a direct one would.
constexpr DType step_towards(DType from, DType to) {
  if (converts_directly(from, to)) return to;
  if (is_kind(from, Kind::complex)) return real_type(from);
  if (is_kind(from, Kind::floating) && item_size(from) < 4) return float32;
  if (is_kind(to, Kind::complex)) return real_type(to);
  return is_kind(to, Kind::floating) ? float64 : compute_type(from);
}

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

/// Writes the place of the first extreme in each of `count` lines. With a `stride` of 1 the lines
/// follow one another, and otherwise they lie side by side, `max_searched_columns` at most.
using SearchLoop = void (*)(const void* lines, std::int64_t length, std::int64_t stride,
                            std::int64_t count, std::int64_t* places);
inline constexpr std::int64_t max_searched_columns = 512;
SearchLoop search_loop(bool is_max, DType dtype);

/// Draws one group of `primitive::Random`, as float32, float64, or the plain bits of uint64.
enum class RandomForm : std::uint8_t { uniform, normal };
using RandomLoop = void (*)(const std::uint64_t* key, std::uint64_t group, RandomForm form,
                            void* out);
inline constexpr std::int64_t random_group_bytes = 256;
RandomLoop random_loop(DType dtype);

/// One square of points, with adjacent channels at each. Strides are in elements.
struct WinogradTile {
  const float* in;
  std::int64_t in_row_stride;
  std::int64_t in_column_stride;
  float* out;
  std::int64_t out_row_stride;
  std::int64_t out_column_stride;
  std::int64_t channels;
  /// How much of a tile of results there is room for.
  std::int64_t rows = 0;
  std::int64_t columns = 0;
};

struct WinogradLoops {
  void (*input)(const WinogradTile& tile);
  void (*weight)(const WinogradTile& tile);
  void (*output)(const WinogradTile& tile);
  /// NaN if there is one.
  float (*greatest_magnitude)(const float* values, std::int64_t count);
};

/// For tiles of 2x2 or 4x4 results.
WinogradLoops winograd_loops(std::int64_t tile_size);

/// These two exist for float32 and float64. The first also does for int32, where each element of
/// `a` and `b` is a pair of int16 along the depth.
ProductLoops product_loops(DType dtype);
WindowLoop window_loop(WindowRow::Task task, DType dtype);

/// Applies `PLAIT_SIMD` on first use. Dispatch must call it first.
void choose_target();

}  // namespace plait::cpu_backend
