#include "backend/cpu/tile_kernel.h"

#include <algorithm>

#include "backend/cpu/thread_scratch.h"
#include "backend/cpu/tile_axes.h"
#include "core/arithmetic.h"
#include "core/parallel.h"
#include "plait/core/odometer.h"

namespace plait::cpu_backend {
namespace {

using InstructionKind = TileProgram::Instruction::Kind;
using Place = TileCode::Slot::Place;

/// The part of the L1 cache that a tile's temporaries and operands should fit in.
constexpr std::int64_t tile_budget_bytes = 24 << 10;
/// With one step nothing is read twice, and a tile need only be small enough to share out.
constexpr std::int64_t streaming_tile_size = 16 << 10;
constexpr std::int64_t max_folded_rows = 64;

/// Prepares the program for `TileCode`, which must come after it in the constructor.
const Shape& arranged(TileProgram& program, bool is_epilogue) {
  arrange_axes(program, is_epilogue);
  return program.shape;
}

std::int64_t widest_item(const TileCode& code) {
  std::int64_t widest = 1;
  for (const TileCode::Slot& slot : code.slots) widest = std::max(widest, item_size(slot.dtype));
  return widest;
}

}  // namespace

/// One thread's patches, as it moves from tile to tile.
class TileKernel::Run {
 public:
  Run(const TileKernel& kernel, Buffers buffers, std::byte* scratch)
      : kernel_(kernel),
        buffers_(buffers),
        scratch_(scratch),
        patches_(kernel.patches_.begin(), kernel.patches_.end()) {
    if (kernel.temporary_bytes_ == 0) return;
    std::byte* temporaries = thread_scratch<Run>(kernel.temporary_bytes_);
    for (std::size_t i = 0; i < patches_.size(); ++i) {
      if (kernel.temporary_offsets_[i] >= 0)
        patches_[i].data = temporaries + kernel.temporary_offsets_[i];
    }
  }

  void set_product(Patch product) { patches_[kernel_.product_slot_] = product; }

  /// Runs the tile whose first element is at `corner`. It is number `fold` along the folded axis.
  void tile(const Dims& corner, std::int64_t rows, std::int64_t columns, std::int64_t fold = 0) {
    for (const Address& address : kernel_.addresses_) {
      std::int64_t offset = address.offset;
      for (std::size_t axis = 0; axis < corner.size(); ++axis)
        offset += corner[axis] * address.strides[axis];
      if (address.is_partial) {
        offset += (fold - corner[kernel_.folded_axis_]) * address.strides[kernel_.folded_axis_];
      }
      patches_[address.slot].data =
          (address.is_partial ? scratch_ : buffers_[address.buffer].data) + offset;
    }
    const std::array<std::int64_t, 3> widths{columns, splat_width, 1};
    const std::size_t first = std::exchange(first_step_, kernel_.code_.uniform_steps);
    for (const TileCode::Step& step : std::span(kernel_.code_.steps).subspan(first)) {
      step.loop(patches_[step.out], patches_[step.in[0]], patches_[step.in[1]],
                patches_[step.in[2]], step.takes_all_rows ? rows : 1,
                widths[static_cast<std::size_t>(step.columns)]);
    }
  }

 private:
  const TileKernel& kernel_;
  Buffers buffers_;
  std::byte* scratch_;
  SmallVector<Patch, 64> patches_;
  std::size_t first_step_ = 0;
};

TileKernel::TileKernel(TileProgram program, std::int64_t epilogue_width)
    : shape_(arranged(program, epilogue_width > 0)), code_(program) {
  choose_tile(program, epilogue_width);
  place_slots(program);
  add_finishers(program);
}

void TileKernel::choose_tile(const TileProgram& program, std::int64_t epilogue_width) {
  const int lane_axis = static_cast<int>(shape_.size()) - 1;
  const std::int64_t rows = shape_[lane_axis - 1];
  const std::int64_t columns = epilogue_width > 0 ? epilogue_width : shape_[lane_axis];
  const bool folds_rows = program.reduced != 0 && !has_axis(program.reduced, lane_axis);
  folded_axis_ = folds_rows ? lane_axis - 1 : lane_axis;

  const std::int64_t temporaries = code_.temporary_counts.back();
  const std::int64_t size =
      temporaries == 0 && code_.steps.size() - code_.uniform_steps <= 2
          ? streaming_tile_size
          : std::max(4 * splat_width, tile_budget_bytes / (widest_item(code_) * (temporaries + 2)));
  const bool is_transposed =
      std::any_of(program.accesses.begin(), program.accesses.end(), [&](const auto& access) {
        return std::abs(access.strides[lane_axis]) > 1 && access.strides[lane_axis - 1] == 1;
      });
  const bool staged = is_staged(program);

  tile_rows_ = 1;
  if (folds_rows) {
    tile_rows_ = staged ? rows
                        : std::clamp(size / columns, temporaries == 0 ? max_folded_rows : 16,
                                     max_folded_rows);
  } else if (is_transposed) {
    tile_rows_ = temporaries == 0 ? 4 * splat_width : splat_width;
  }
  tile_rows_ = std::min(tile_rows_, rows);
  const bool takes_whole_rows = epilogue_width > 0 || (staged && !folds_rows);
  tile_columns_ = takes_whole_rows
                      ? columns
                      : std::min(columns, round_up(divide_up(size, tile_rows_), 4 * splat_width));
  if (!folds_rows)
    tile_rows_ = std::clamp(size / round_up(tile_columns_, splat_width), tile_rows_, rows);
}

void TileKernel::place_slots(const TileProgram& program) {
  const std::size_t lane_axis = shape_.size() - 1;
  const std::int64_t widest = widest_item(code_);
  const auto row_length = [&](bool varies) {
    return varies ? round_up(tile_columns_, splat_width) : splat_width;
  };

  std::array<std::int64_t, 4> class_bytes{};
  std::array<std::int64_t, 4> class_offsets{};
  for (int size_class = 0; size_class < 4; ++size_class) {
    const std::int64_t rows = size_class >= 2 ? tile_rows_ : 1;
    class_bytes[size_class] =
        round_up(rows * row_length(size_class % 2 == 1) * widest, memory::alignment);
    class_offsets[size_class] = temporary_bytes_;
    temporary_bytes_ += class_bytes[size_class] * code_.temporary_counts[size_class];
  }

  patches_.resize(code_.slots.size());
  temporary_offsets_.assign(code_.slots.size(), -1);
  addresses_.reserve(program.accesses.size() + 1);
  for (int i = 0; i < std::ssize(code_.slots); ++i) {
    const TileCode::Slot& slot = code_.slots[i];
    const std::int64_t item = item_size(slot.dtype);
    if (slot.place == Place::product) {
      product_slot_ = i;
    } else if (slot.place == Place::constant) {
      patches_[i] = code_.constants[slot.index].patch();
    } else if (slot.place == Place::temporary) {
      temporary_offsets_[i] =
          class_offsets[slot.size_class()] + slot.index * class_bytes[slot.size_class()];
      patches_[i] = {nullptr, slot.varies_by_row ? row_length(slot.varies_by_column) * item : 0,
                     slot.varies_by_column ? item : 0};
    } else {
      const TileProgram::Access& access = program.accesses[slot.index];
      Address address{i, access.buffer, access.offset * item, access.strides};
      for (std::int64_t& stride : address.strides) stride *= item;
      patches_[i] = {nullptr, address.strides[lane_axis - 1],
                     shape_[lane_axis] == 1 ? item : address.strides[lane_axis]};
      addresses_.push_back(std::move(address));
    }
  }
}

void TileKernel::add_finishers(const TileProgram& program) {
  if (program.reduced == 0) return;
  const int lane_axis = static_cast<int>(shape_.size()) - 1;
  Shape partial_shape = shape_;
  partial_shape[folded_axis_] =
      divide_up(shape_[folded_axis_], folded_axis_ == lane_axis ? tile_columns_ : tile_rows_);
  if (program.reduced == axis_bit(folded_axis_) && partial_shape[folded_axis_] == 1) return;
  const Layout partial = Layout::row_major(partial_shape);

  std::int64_t finisher_bytes = 0;
  for (const TileProgram::Instruction& store : program.code) {
    if (store.kind != InstructionKind::store) continue;
    const TileProgram::Instruction& reduce = program.code[store.operands[0]];
    if (reduce.kind != InstructionKind::reduce) continue;

    TileProgram rest;
    rest.shape = partial_shape;
    rest.reduced = program.reduced;
    TileProgram::Access target = program.accesses[store.access];
    const int buffer = std::exchange(target.buffer, 1);
    const auto partials = rest.load(reduce.dtype, {0, 0, partial.strides});
    rest.store(rest.add({InstructionKind::reduce, reduce.dtype, {partials}, reduce.function}),
               target);
    finishers_.push_back({std::make_unique<TileKernel>(std::move(rest)), partial_bytes_, buffer});
    finisher_bytes = std::max(finisher_bytes, finishers_.back().kernel->scratch_bytes());

    for (Address& address : addresses_) {
      if (code_.slots[address.slot].index != store.access) continue;
      address = {address.slot, -1, partial_bytes_, partial.strides, true};
      for (std::int64_t& stride : address.strides) stride *= item_size(reduce.dtype);
      patches_[address.slot] = {nullptr, address.strides[lane_axis - 1],
                                address.strides[lane_axis]};
    }
    partial_bytes_ += round_up(partial.size() * item_size(reduce.dtype), memory::alignment);
  }
  scratch_bytes_ = partial_bytes_ + finisher_bytes;
}

void TileKernel::run(Buffers buffers, std::byte* scratch) const {
  const std::size_t lane_axis = shape_.size() - 1;
  const std::size_t row_axis = lane_axis - 1;
  if (row_axis == 0 && shape_[0] <= tile_rows_ && shape_[1] <= tile_columns_ && finishers_.empty())
    return Run(*this, buffers, scratch).tile({}, shape_[0], shape_[1]);
  Shape grid = shape_;
  grid[row_axis] = divide_up(shape_[row_axis], tile_rows_);
  grid[lane_axis] = divide_up(shape_[lane_axis], tile_columns_);
  std::int64_t tiles = 1;
  for (const std::int64_t size : grid) tiles *= size;

  const std::int64_t vectors = tile_rows_ * divide_up(tile_columns_, splat_width);
  parallel_for(tiles, tiles * vectors * code_.cost, [&](std::int64_t begin, std::int64_t end) {
    Run run(*this, buffers, scratch);
    Odometer<0> position(grid, {}, begin);
    for (std::int64_t i = begin; i < end; ++i, position.advance()) {
      Dims corner = position.index();
      corner[row_axis] *= tile_rows_;
      corner[lane_axis] *= tile_columns_;
      run.tile(corner, std::min(tile_rows_, shape_[row_axis] - corner[row_axis]),
               std::min(tile_columns_, shape_[lane_axis] - corner[lane_axis]),
               position.index()[folded_axis_]);
    }
  });

  for (const Finisher& finisher : finishers_) {
    const std::array<Buffer, 2> ends{Buffer{scratch + finisher.offset}, buffers[finisher.buffer]};
    finisher.kernel->run(ends, scratch + partial_bytes_);
  }
}

void TileKernel::run_epilogue(Buffers buffers, Patch product, Region region) const {
  const int row_axis = static_cast<int>(shape_.size()) - 2;
  Run run(*this, buffers, nullptr);
  Dims corner = shape_;
  corner.back() = region.first_column;
  for (std::int64_t done = 0; done < region.rows;) {
    std::int64_t row = region.first_row + done;
    for (int axis = row_axis; axis > 0; row /= shape_[axis--]) corner[axis] = row % shape_[axis];
    corner[0] = row;
    const std::int64_t rows =
        std::min({tile_rows_, region.rows - done, shape_[row_axis] - corner[row_axis]});
    run.set_product(
        {product.data + done * product.row_stride, product.row_stride, product.column_stride});
    run.tile(corner, rows, region.columns);
    done += rows;
  }
}

}  // namespace plait::cpu_backend
