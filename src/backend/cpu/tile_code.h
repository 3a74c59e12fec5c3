#pragma once

#include <array>
#include <vector>

#include "backend/cpu/simd/loops.h"
#include "ir/tile_program.h"

namespace plait::cpu_backend {

/// One number, repeated to fill any vector.
struct alignas(64) Splat {
  Splat() = default;
  Splat(const void* element, std::int64_t item_size);
  Patch patch() const { return {const_cast<std::byte*>(bytes.data()), 0, 0}; }

  std::array<std::byte, splat_width * 16> bytes;
};

/// A tile program as a list of loops to run over one tile, whose sides are the program's last two
/// axes. Memory is used in place where its columns are adjacent, and a value that does not vary
/// along a side is computed once for that side.
struct TileCode {
  /// Where a value is during one tile.
  struct Slot {
    enum class Place : std::uint8_t { memory, temporary, constant, product };
    Place place;
    DType dtype;
    bool varies_by_row;
    bool varies_by_column;
    /// Which access, temporary or constant.
    int index = 0;
    /// Whether it is one number for the whole space.
    bool is_uniform = false;

    /// Temporaries are numbered apart for each combination of sides.
    int size_class() const { return 2 * varies_by_row + varies_by_column; }
  };

  struct Step {
    enum class Columns : std::uint8_t { all, splat, one };
    TileLoop loop;
    int out;
    std::array<int, max_arity> in;
    bool takes_all_rows;
    Columns columns;
  };

  /// The axes of `program` must be arranged.
  explicit TileCode(const TileProgram& program);

  std::vector<Slot> slots;
  /// The first `uniform_steps` make the uniform temporaries, and need not run again for each tile.
  std::vector<Step> steps;
  std::size_t uniform_steps = 0;
  std::vector<Splat> constants;
  std::array<int, 4> temporary_counts{};
  /// Rough cycles for each vector of a tile.
  std::int64_t cost = 0;
};

}  // namespace plait::cpu_backend
