// How a `TileKernel` is set up: the size and order of its tiles, and where each value goes.

#include <algorithm>

#include "backend/cpu/tile_axes.h"
#include "backend/cpu/tile_kernel.h"
#include "core/allocator.h"
#include "core/arithmetic.h"

namespace plait::cpu_backend {
namespace {

using InstructionKind = TileProgram::Instruction::Kind;
using Place = TileCode::Slot::Place;

/// The part of the L1 cache that a tile's temporaries and operands should fit in.
constexpr std::int64_t tile_budget_bytes = 24 << 10;
/// With one step nothing is read twice, and a tile need only be small enough to share out.
constexpr std::int64_t streaming_tile_size = 16 << 10;
constexpr std::int64_t streaming_folded_rows = 64;
constexpr std::int64_t min_streamed_tiles = 64;
constexpr std::int64_t max_folded_rows = 256;
constexpr std::int64_t transposed_tile_rows = 256;
/// A transpose that outgrows the caches reads a whole page at a time.
constexpr std::int64_t page_bytes = 4096;

/// A program that computes less than this has no time to fetch in. Its tiles are small instead, so
/// that the CPU looks ahead into the next.
constexpr int min_fetching_cost = 4;
constexpr std::int64_t light_tile_size = 256;

/// A program that computes this much can wait for the L2 cache, and gains from longer loops.
constexpr std::int64_t min_heavy_cost = 64;

int fetching_cost(const TileCode& code) {
  int cost = 0;
  for (const TileCode::Step& step : code.steps) cost += step.can_fetch ? step.cost : 0;
  return cost;
}

std::int64_t widest_item(const TileCode& code) {
  std::int64_t widest = 1;
  for (const TileCode::Slot& slot : code.slots) widest = std::max(widest, item_size(slot.dtype));
  return widest;
}

}  // namespace

TileKernel::TileKernel(TileProgram program, std::int64_t epilogue_width)
    : has_rows_(arrange_axes(program, epilogue_width > 0) &&
                program.reduced == axis_bit(std::ssize(program.shape) - 1)),
      shape_(program.shape),
      code_(program) {
  choose_tile(program, epilogue_width);
  place_slots(program);
  add_finishers(program);
  if (epilogue_width > 0) return;
  order_tiles(program);
  plan_lookahead();
}

void TileKernel::choose_tile(const TileProgram& program, std::int64_t epilogue_width) {
  const int lane_axis = static_cast<int>(shape_.size()) - 1;
  const std::int64_t rows = shape_[lane_axis - 1];
  const std::int64_t columns = epilogue_width > 0 ? epilogue_width : shape_[lane_axis];
  const bool folds_rows = program.reduced != 0 && !has_axis(program.reduced, lane_axis);
  folded_axis_ = folds_rows ? lane_axis - 1 : lane_axis;

  const std::int64_t temporaries = code_.temporary_counts.back();
  const auto is_gathered = [&](const auto& access) {
    return std::abs(access.strides[lane_axis]) > 1;
  };
  const bool is_transposed = std::ranges::any_of(program.accesses, [&](const auto& access) {
    return is_gathered(access) && access.strides[lane_axis - 1] == 1;
  });
  const auto varies = [](const TileCode::Step& step) { return step.axes != 0; };
  const bool is_streaming = (temporaries == 0 && std::ranges::count_if(code_.steps, varies) <= 2) ||
                            (is_transposed && code_.streams);
  const bool is_in_memory = !is_transposed && epilogue_width == 0 && program.reduced == 0 &&
                            checked_size(shape_) * widest_item(code_) >= min_fetched_bytes;
  const bool is_light =
      is_in_memory && columns >= light_tile_size && fetching_cost(code_) < min_fetching_cost;
  const std::int64_t operands = is_transposed && folds_rows ? 1 : 2;
  const std::int64_t budget =
      tile_budget_bytes * (is_in_memory && code_.cost >= min_heavy_cost ? 2 : 1);
  const std::int64_t fitting = budget / (widest_item(code_) * (temporaries + operands));
  // Memory is read quickest in long runs, so the rows that a large array folds are wide.
  const std::int64_t streamed =
      std::clamp(folds_rows ? checked_size(shape_) / min_streamed_tiles : 0, streaming_tile_size,
                 streaming_folded_rows * tile_budget_bytes / widest_item(code_));
  const std::int64_t size = is_streaming ? streamed
                            : is_light   ? light_tile_size
                                         : std::max(4 * splat_width, fitting);
  const bool staged = program.is_staged();

  tile_rows_ = 1;
  if (folds_rows) {
    tile_rows_ = staged ? rows
                        : std::clamp(size / columns, temporaries == 0 ? streaming_folded_rows : 16,
                                     max_folded_rows);
  } else if (is_transposed) {
    tile_rows_ = code_.streams && temporaries <= 1 ? page_bytes / widest_item(code_)
                 : is_streaming                    ? transposed_tile_rows
                                                   : splat_width;
  }
  tile_rows_ = std::min(tile_rows_, rows);
  const bool takes_whole_rows = epilogue_width > 0 || (staged && !folds_rows);
  tile_columns_ = takes_whole_rows
                      ? columns
                      : std::min(columns, round_up(divide_up(size, tile_rows_), 4 * splat_width));
  // The tiles of a row are made about equal.
  tile_columns_ =
      std::min(tile_columns_,
               round_up(divide_up(columns, divide_up(columns, tile_columns_)), 4 * splat_width));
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
  addresses_.reserve(program.accesses.size() + 1);
  for (int i = 0; i < std::ssize(code_.slots); ++i) {
    const TileCode::Slot& slot = code_.slots[i];
    const std::int64_t item = item_size(slot.dtype);
    if (slot.place == Place::product) {
      product_slot_ = i;
    } else if (slot.place == Place::constant) {
      patches_[i] = code_.constants[slot.index].patch();
    } else if (slot.place == Place::temporary) {
      temporaries_.emplace_back(
          i, class_offsets[slot.size_class()] + slot.index * class_bytes[slot.size_class()]);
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

/// Where a gather does not move along an outer axis, that axis goes fastest, so that one serves
/// many tiles.
void TileKernel::order_tiles(const TileProgram& program) {
  const std::size_t lane_axis = shape_.size() - 1;
  const std::size_t row_axis = lane_axis - 1;
  tile_order_ = all_axes(static_cast<int>(shape_.size()));
  for (std::size_t axis = row_axis; axis-- > 0;) {
    const auto is_reused = [&](const TileProgram::Access& access) {
      return std::abs(access.strides[lane_axis]) > 1 && access.strides[axis] == 0;
    };
    if (has_axis(program.reduced, std::int64_t(axis)) ||
        std::ranges::none_of(program.accesses, is_reused))
      continue;
    std::rotate(&tile_order_[axis], &tile_order_[axis + 1], tile_order_.end());
    break;
  }
  tile_sides_ = Shape(shape_.size(), 1);
  tile_sides_[row_axis] = tile_rows_;
  tile_sides_[lane_axis] = tile_columns_;
  for (const std::int64_t axis : tile_order_)
    tile_count_ *= grid_.push_back(divide_up(shape_[axis], tile_sides_[axis]));
  is_one_tile_ = tile_count_ == 1 && row_axis == 0 && finishers_.empty() && !code_.streams;
}

/// A tile's first steps would otherwise wait for memory, and its later ones leave it idle.
void TileKernel::plan_lookahead() {
  const std::int64_t item = widest_item(code_);
  SmallVector<const Address*, max_streams> streams;
  const AxisMask whole = code_.steps.back().axes;
  // Only rows that are folded at once leave a tile with one row of memory.
  const auto has_rows = [&](const Address& address) {
    return code_.slots[address.slot].axes == whole && code_.slots[address.slot].varies_by_row;
  };
  const bool is_flat = std::ranges::none_of(addresses_, has_rows);
  const std::int64_t rows = is_flat ? 1 : tile_rows_;
  const AxisMask axes = is_flat ? whole & ~axis_bit(std::ssize(shape_) - 2) : whole;
  const auto fetching_cost = [&](const TileCode::Step& step) {
    return step.can_fetch && step.takes_all_rows != is_flat ? step.cost : 0;
  };
  // The inside of a grid has only short gaps between its rows.
  const auto runs_on = [&](const Patch& patch) {
    const std::int64_t gap = patch.row_stride - tile_columns_ * item;
    return gap >= 0 && gap * 8 <= patch.row_stride;
  };
  for (const Address& address : addresses_) {
    const Patch& patch = patches_[address.slot];
    const bool is_streamed = std::ranges::any_of(code_.steps, [&](const TileCode::Step& step) {
      return step.out == address.slot && step.loop == vector_loops().stream;
    });
    if (code_.slots[address.slot].axes != axes || address.is_partial || is_streamed ||
        patch.column_stride != item || (rows > 1 && !runs_on(patch)))
      continue;
    // Of accesses that are close together, as in a stencil, the one in front fetches for all.
    const auto* const neighbour = std::ranges::find_if(streams, [&](const Address* other) {
      return other->buffer == address.buffer && std::abs(other->offset - address.offset) < 64 << 10;
    });
    if (neighbour == streams.end()) {
      streams.push_back(&address);
    } else if ((*neighbour)->offset < address.offset) {
      streams[neighbour - streams.begin()] = &address;
    }
  }
  if (std::ssize(streams) * checked_size(shape_) * item < min_fetched_bytes ||
      std::ssize(streams) > max_streams)
    return;

  // The costly steps share the work, as fetching would slow the cheap ones.
  int greatest = 0;
  for (const TileCode::Step& step : code_.steps) greatest = std::max(greatest, fetching_cost(step));
  const auto share = [&](const TileCode::Step& step) {
    return 6 * fetching_cost(step) >= greatest ? fetching_cost(step) : 0;
  };
  int total = 0;
  for (const TileCode::Step& step : code_.steps) total += share(step);
  if (total < min_fetching_cost) return;
  for (TileCode::Step& step : code_.steps)
    step.pace = divide_up(share(step) * Lookahead::unit, total);

  std::size_t fastest = grid_.size() - 1;
  while (fastest > 0 && grid_[fastest] == 1) --fastest;
  const std::int64_t axis = tile_order_[fastest];
  for (const Address* address : streams)
    fetched_slots_.push_back({address->slot, address->strides[axis] * tile_sides_[axis]});
}

}  // namespace plait::cpu_backend
