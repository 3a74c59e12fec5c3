// Kernels that read or make indices.

#include <cstring>
#include <numeric>

#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/loops.h"
#include "core/element.h"
#include "core/odometer.h"
#include "core/parallel.h"

namespace plait::cpu_backend {
namespace {

/// Pairs each element of a list with the element of a table that its index picks.
struct Picks {
  /// `length` pairs, from these offsets on and these strides apart.
  struct Run {
    std::int64_t table;
    std::int64_t list;
  };

  Picks(const Layout& table_layout, const Layout& list_layout, const Layout& index_layout,
        int picked_axis)
      : table(table_layout),
        list(list_layout),
        indices(index_layout),
        axis(picked_axis),
        size(table.shape[axis]),
        step(std::exchange(table.strides[axis], 0)),
        outer(list.shape) {
    // Where one index serves a whole row, the row is one run.
    if (const int last = list.rank() - 1; last != axis && indices.strides[last] == 0) {
      length = std::exchange(outer[last], 1);
      strides = {table.strides[last], list.strides[last]};
    }
  }

  std::int64_t run_count() const { return list.size() / length; }

  template <class F>
  void each_run(const std::byte* index_data, std::int64_t begin, std::int64_t end, F f) const {
    const auto* values = reinterpret_cast<const std::int64_t*>(index_data) + indices.offset;
    Odometer<3> at(outer, {&table.strides, &list.strides, &indices.strides}, begin);
    for (; begin < end; ++begin, at.advance()) {
      const std::int64_t index = values[at.offset(2)];
      if (index < -size || index >= size) {
        fail<IndexError>("take: index {} is out of range for an axis of size {}", index, size);
      }
      f(Run{table.offset + at.offset(0) + (index < 0 ? index + size : index) * step,
            list.offset + at.offset(1)});
    }
  }

  Layout table;
  Layout list;
  Layout indices;
  int axis;
  std::int64_t size;
  std::int64_t step;
  Shape outer;
  std::int64_t length = 1;
  Run strides{};
};

template <class T>
std::int64_t first_extreme(const T* line, std::int64_t length, std::int64_t stride, bool is_max) {
  std::int64_t best = 0;
  T best_value = line[0];
  // NOLINTNEXTLINE(misc-redundant-expression): a NaN ends the search.
  for (std::int64_t i = 1; i < length && best_value == best_value; ++i) {
    const T value = line[i * stride];
    if (is_max ? value <= best_value : value >= best_value) continue;
    best = i;
    best_value = value;
  }
  return best;
}

}  // namespace

KernelPointer make_kernel(const primitive::Iota& op, Signature&) {
  return kernel_of([size = op.size](Buffers buffers, std::byte*) {
    auto* out = reinterpret_cast<std::int64_t*>(buffers[0].data);
    parallel_for(size, size, [&](std::int64_t begin, std::int64_t end) {
      std::iota(out + begin, out + end, begin);
    });
  });
}

KernelPointer make_kernel(const primitive::Gather& op, Signature& types) {
  const std::int64_t item = item_size(types.result.dtype);
  return kernel_of([item, picks = Picks(types.inputs[0]->layout, types.result.layout,
                                        types.inputs[1]->layout, op.axis)](Buffers buffers,
                                                                           std::byte*) {
    const TileLoop move = tile_loops().move(item);
    const std::int64_t runs = picks.run_count();
    parallel_for(runs, runs * (20 + picks.length / 2), [&](std::int64_t begin, std::int64_t end) {
      picks.each_run(buffers[1].data, begin, end, [&](Picks::Run run) {
        const Patch from{buffers[0].data + run.table * item, 0, picks.strides.table * item};
        move({buffers[2].data + run.list * item, 0, picks.strides.list * item}, from, from, from, 1,
             picks.length);
      });
    });
  });
}

KernelPointer make_kernel(const primitive::Scatter& op, Signature& types) {
  const Picks picks(types.result.layout, types.inputs[0]->layout, types.inputs[1]->layout, op.axis);
  return with_element_type(types.result.dtype, [&]<class T>(T) {
    // One thread, so that repeated indices add up in order.
    return kernel_of([picks](Buffers buffers, std::byte*) {
      const T* list = reinterpret_cast<const T*>(buffers[0].data);
      T* table = reinterpret_cast<T*>(buffers[2].data);
      std::fill_n(table, picks.table.size(), T{});
      picks.each_run(buffers[1].data, 0, picks.run_count(), [&](Picks::Run run) {
        for (std::int64_t i = 0; i < picks.length; ++i) {
          table[run.table + i * picks.strides.table] += list[run.list + i * picks.strides.list];
        }
      });
    });
  });
}

KernelPointer make_kernel(const primitive::ArgReduce& op, Signature& types) {
  const bool is_max = op.combine == function_of<scalar::Maximum>;
  return with_element_type(types.inputs[0]->dtype, [&]<class T>(T) {
    return kernel_of([is_max, axis = op.axis, input = types.inputs[0]->layout,
                      result = types.result.layout](Buffers buffers, std::byte*) {
      const T* data = reinterpret_cast<const T*>(buffers[0].data) + input.offset;
      auto* out = reinterpret_cast<std::int64_t*>(buffers[1].data);
      parallel_for(result.size(), input.size(), [&](std::int64_t begin, std::int64_t end) {
        Odometer<1> at(result.shape, {&input.strides}, begin);
        for (std::int64_t i = begin; i < end; ++i, at.advance()) {
          out[i] =
              first_extreme(data + at.offset(), input.shape[axis], input.strides[axis], is_max);
        }
      });
    });
  });
}

}  // namespace plait::cpu_backend
