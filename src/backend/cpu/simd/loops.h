#pragma once

// The inner loops of the CPU back end. The files in this folder are compiled once for each SIMD
// target, and the rest of the back end reaches them only through these tables.

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "core/arithmetic.h"
#include "core/element.h"
#include "ir/primitives.h"
#include "ir/scalar_function.h"

namespace plait::cpu_backend {

/// The memory that the next tile will touch. A tile's loops fetch it bit by bit as they compute,
/// since a burst of fetches would only wait for the first few.
struct Lookahead {
  static constexpr std::int64_t unit = 1024;

  const std::byte* const* streams;
  std::int64_t count;
  /// The bytes of each stream that the next loop fetches for every `unit` bytes of results.
  std::int64_t pace = 0;
  std::int64_t due = 0;
  std::int64_t fetched = 0;
};

/// A rectangle of elements. The strides are in bytes.
struct Patch {
  std::byte* data;
  std::int64_t row_stride;
  std::int64_t column_stride;
  /// For a result: what a loop may fetch while it fills this.
  Lookahead* lookahead = nullptr;
  /// For the result of a `Compound` of four inputs: the last.
  const Patch* fourth = nullptr;
};

inline constexpr int max_inputs = 4;

/// A value that is the same all along a row is stored this many times, which fills any vector.
inline constexpr std::int64_t splat_width = 16;

/// Fills `out` from up to three inputs. Except for a move, the columns of each patch must be
/// adjacent, or else have stride 0 and hold a splat.
using TileLoop = void (*)(const Patch& out, const Patch& a, const Patch& b, const Patch& c,
                          std::int64_t rows, std::int64_t columns);

/// The loops on vectors of the real compute types.
struct VectorLoops {
  TileLoop (*function)(ScalarFunction function, DType dtype, bool gives_bools);
  TileLoop (*reduce)(ScalarFunction combine, DType dtype, bool along_rows);
  TileLoop (*move)(std::int64_t item_size);
  /// Copies adjacent columns around the caches. Call `hwy::FlushStream` before others read them.
  TileLoop stream;
};

/// Casts, and the loops on bools and complex numbers.
struct PlainLoops {
  TileLoop (*function)(ScalarFunction function, DType dtype);
  TileLoop (*reduce)(ScalarFunction combine, DType dtype, bool along_rows);
  TileLoop (*convert)(DType from, DType to);
};

const VectorLoops& vector_loops();
const PlainLoops& plain_loops();
/// Parts of `VectorLoops::function`.
using FunctionFinder = TileLoop (*)(ScalarFunction function, bool gives_bools);
FunctionFinder float_functions();
FunctionFinder double_functions();

/// A loop for a tree of functions, which gives the bits that a loop for each would.
struct Compound {
  static constexpr auto leaf = ScalarFunction{255};

  /// Each function, and then its operands. The leaves are the loop's inputs.
  std::array<ScalarFunction, 10> pattern;
  TileLoop loop;
};

constexpr bool has_compounds(DType dtype) { return dtype == float32 || dtype == float64; }

/// Several instructions in one pass. Each list has its larger patterns first.
struct CompoundLoops {
  std::span<const Compound> maps;
  /// Sums of a pattern: of all rows into one, and along each. One input must be given twice.
  std::array<std::span<const Compound>, 2> sums;
  /// A clip whose bounds are not NaN.
  TileLoop clamp;
  /// A `where` whose condition is bytes with adjacent columns, or null.
  TileLoop select;
};
const CompoundLoops& compound_loops(DType dtype);

constexpr bool is_plain(DType dtype) { return dtype == bool_ || is_kind(dtype, Kind::complex); }

/// For a compute type, or else for bool, where it may be null. A predicate gives 0 or 1 in that
/// type.
inline TileLoop function_loop(ScalarFunction function, DType dtype) {
  return is_plain(dtype) ? plain_loops().function(function, dtype)
                         : vector_loops().function(function, dtype, false);
}

/// A predicate whose results are bools, or null.
inline TileLoop predicate_loop(ScalarFunction function, DType dtype) {
  return is_plain(dtype) ? nullptr : vector_loops().function(function, dtype, true);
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

/// The commonest epilogues, which a kernel of float32 does as it stores its results. In turn, it
/// adds a bias for each column, adds a residual, zeroes what has no positive gate, and clamps. Any
/// pointer may be null. The residual and the gate are laid out as the results are.
struct Finish {
  const float* bias = nullptr;
  const float* residual = nullptr;
  const float* gate = nullptr;
  bool clamps = false;
  float low = 0;
  float high = std::numeric_limits<float>::infinity();
};

using Term = primitive::Matmul::Term;

/// `c = a * b` or `c += a * b`, for some panels of `b`. Offsets and strides are in elements.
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
  /// Element (k, j) is at `j / panel_width * panel_stride + k * b_step + j % panel_width`. Whole
  /// vectors are read.
  const void* b;
  std::int64_t b_step;
  std::int64_t panel_stride;
  std::int64_t columns;
  void* c;
  std::int64_t c_stride;
  bool accumulates;
  /// If set, each panel is fetched while the one before computes, and this comes after the last.
  const void* upcoming = nullptr;
  /// Memory with an element for each of `c`, which is fetched for whoever takes the results. The
  /// last will be written.
  std::span<const Patch> destinations{};
  const Finish* finish = nullptr;
};

using ProductLoop = void (*)(const PanelProduct& product);
struct ProductLoops {
  ProductLoop multiply;
  std::int64_t lanes;
  std::int64_t tile_rows;
  std::int64_t panel_width;
  /// If set, it is twice as fast, but no byte of `b` may be further from 0 than `max_small_byte`.
  ProductLoop multiply_small = nullptr;
};
inline constexpr int max_small_byte = 64;
/// A product of one row reads this many panels at once, as memory gives several streams faster than
/// one.
inline constexpr int streamed_panels = 4;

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
  /// For a weighted sum.
  const Finish* finish;
};

using WindowLoop = void (*)(const WindowRow& row);

/// Writes the place of the first extreme in each of `count` lines. With a `stride` of 1 the lines
/// follow one another, and otherwise they lie side by side, `max_adjacent_lines` at most.
using SearchLoop = void (*)(const void* lines, std::int64_t length, std::int64_t stride,
                            std::int64_t count, std::int64_t* places);
inline constexpr std::int64_t max_adjacent_lines = 1024;
SearchLoop search_loop(bool is_max, DType dtype);

/// Running sums or products of such lines, which are laid out alike.
using ScanLoop = void (*)(const void* lines, std::int64_t length, std::int64_t stride,
                          std::int64_t count, void* results);
ScanLoop scan_loop(bool is_sum, DType dtype);

/// Draws one group of `primitive::Random`, as float32, float64, or the plain bits of uint64.
enum class RandomForm : std::uint8_t { uniform, normal };
using RandomLoop = void (*)(const std::uint64_t* key, std::uint64_t group, RandomForm form,
                            void* out);
inline constexpr std::int64_t random_group_bytes = 256;
RandomLoop random_loop(DType dtype);

/// One square of points, with adjacent channels at each. Offsets and strides are in elements.
struct WinogradTile {
  /// Point (i, j) is at `in[i] + in_offset + j * in_column_stride`.
  std::array<const float*, 6> in;
  std::int64_t in_offset;
  std::int64_t in_column_stride;
  float* out;
  std::int64_t out_row_stride;
  std::int64_t out_column_stride;
  std::int64_t channels;
  /// A square of pixels may cross an image's edge. Its columns outside these are read as zeros.
  /// They are not written, nor are its later rows.
  std::int64_t first_column = 0;
  std::int64_t end_column = 6;
  std::int64_t end_row = 6;
  /// The result starts at `out + out_offset`, and this is for results at `out`.
  std::int64_t out_offset = 0;
  const Finish* finish = nullptr;
};

using WinogradLoop = void (*)(const WinogradTile& tile);
struct WinogradLoops {
  WinogradLoop input;
  WinogradLoop weight;
  WinogradLoop output;
  /// The transposes of those two, for the weight's gradient.
  WinogradLoop to_weight;
  WinogradLoop from_output;
  /// NaN if there is one.
  float (*greatest_magnitude)(const float* values, std::int64_t count);
};

/// For tiles of 2x2 or 4x4 results.
WinogradLoops winograd_loops(std::int64_t tile_size);

/// These two exist for float32 and float64. The first also does for int32, where each element of
/// `a` and `b` is a pair of int16 along the depth. For uint32, each is four bytes, which are
/// unsigned in `a` and signed in `b`, and `multiply` is null unless the CPU has an instruction for
/// that.
ProductLoops product_loops(DType dtype, Term term = Term::product);
WindowLoop window_loop(WindowRow::Task task, DType dtype);

/// Applies `PLAIT_SIMD` on first use. Dispatch must call it first.
void choose_target();

}  // namespace plait::cpu_backend
