// Kernels that read or make indices.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "backend/cpu/kernels.h"
#include "backend/cpu/tile_kernel.h"
#include "core/element.h"
#include "core/parallel.h"
#include "plait/core/odometer.h"

namespace plait::cpu_backend {
namespace {

/// Pairs each element of a list with the element of a table that its index picks.
class Picks {
 public:
  /// Offsets into the three arrays, or steps through them.
  struct Place {
    std::int64_t table;
    std::int64_t list;
    std::int64_t index;
  };

  Picks(const Layout& table, const Layout& list, const Layout& indices, int axis)
      : size_(table.shape[axis]),
        step_(table.strides[axis]),
        origin_{table.offset, list.offset, indices.offset},
        count_(list.size()) {
    for (int i = 0; i < list.rank(); ++i) {
      if (list.shape[i] == 1) continue;
      if (length_ > 1) {
        outer_.push_back(length_);
        strides_[0].push_back(along.table);
        strides_[1].push_back(along.list);
        strides_[2].push_back(along.index);
      }
      length_ = list.shape[i];
      along = {i == axis ? 0 : table.strides[i], list.strides[i], indices.strides[i]};
    }
  }

  std::int64_t count() const { return count_; }

  /// How far into the table an index leads.
  std::int64_t offset(std::int64_t index) const {
    const auto wrapped = static_cast<std::uint64_t>(index < 0 ? index + size_ : index);
    if (wrapped >= static_cast<std::uint64_t>(size_))
      fail<IndexError>("index {} is out of range for an axis of size {}", index + 0, size_ + 0);
    return static_cast<std::int64_t>(wrapped) * step_;
  }

  /// Calls `f(first, count)` on the stretches of the innermost axis in a range of the list.
  template <class F>
  void each_stretch(std::int64_t begin, std::int64_t end, F f) const {
    Odometer<3> at(outer_, {&strides_[0], &strides_[1], &strides_[2]}, begin / length_);
    for (std::int64_t skipped = begin % length_; begin < end; skipped = 0, at.advance()) {
      const std::int64_t count = std::min(length_ - skipped, end - begin);
      f(Place{origin_.table + at.offset(0) + skipped * along.table,
              origin_.list + at.offset(1) + skipped * along.list,
              origin_.index + at.offset(2) + skipped * along.index},
        count);
      begin += count;
    }
  }

  /// Calls `pair(table element, list element)` on a range of the list, in order.
  template <class T, class Pair>
  void each_pair(T* table, T* list, const std::int64_t* indices, std::int64_t begin,
                 std::int64_t end, Pair pair) const {
    each_stretch(begin, end, [&](Place first, std::int64_t count) {
      const Place step = along;
      T* entries = table + first.table;
      T* items = list + first.list;
      const std::int64_t* picked = indices + first.index;
      if (step.index == 0) {  // One index serves the whole stretch.
        entries += offset(*picked);
        if constexpr (requires { pair(entries, items, count); }) {
          if (step.table == 1 && step.list == 1) return pair(entries, items, count);
        }
        for (std::int64_t i = 0; i < count; ++i)
          pair(entries[i * step.table], items[i * step.list]);
        return;
      }
      // Copies, which the stores cannot alias.
      const auto size = static_cast<std::uint64_t>(size_);
      const std::int64_t stride = step_;
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int64_t index = picked[i * step.index];
        pair(entries[i * step.table +
                     (static_cast<std::uint64_t>(index) < size ? index * stride : offset(index))],
             items[i * step.list]);
      }
    });
  }

  Place along{};

 private:
  std::int64_t size_;
  std::int64_t step_;
  Place origin_;
  std::int64_t count_;
  std::int64_t length_ = 1;
  Shape outer_;
  std::array<Dims, 3> strides_;
};

/// Copies from the table or to it: one element, or a run of adjacent ones.
template <class T, bool ToTable>
struct Move {
  void operator()(T& entry, T& item) const { ToTable ? entry = item : item = entry; }
  void operator()(T* entries, T* items, std::int64_t count) const {
    std::copy_n(ToTable ? items : entries, count, ToTable ? entries : items);
  }
};

/// One thread goes in order, so that the outcome for a repeated index is fixed.
template <class T, class Pair>
KernelPointer make_scatter(const primitive::Scatter& op, const Signature& types, Pair pair) {
  const Picks picks(types.result.layout, types.inputs[1]->layout, types.inputs[2]->layout, op.axis);
  return kernel_of(
      [picks, pair, keep = TileKernel(TileProgram::copy(0, *types.inputs[0], 3, types.result))](
          Buffers buffers, std::byte*) {
        T* table = reinterpret_cast<T*>(buffers[3].data);
        T* list = reinterpret_cast<T*>(buffers[1].data);
        const auto* indices = reinterpret_cast<const std::int64_t*>(buffers[2].data);
        if (buffers[0].data != buffers[3].data) keep.run(buffers, nullptr);
        if (picks.count() == 0) return;
        // In place, a bad index must throw before anything has changed.
        if (buffers[0].data == buffers[3].data)
          picks.each_pair(table, list, indices, 0, picks.count(), [](T&, T&) {});
        picks.each_pair(table, list, indices, 0, picks.count(), pair);
      });
}

}  // namespace

KernelPointer make_kernel(const primitive::Iota& op, Signature&) {
  return with_real_compute_type(op.dtype, [&]<class T>(T) {
    using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::int64_t>;
    const auto as_wide = [](Scalar number) {
      return std::is_floating_point_v<T> ? number.as<Wide>() : static_cast<Wide>(number.bits());
    };
    return kernel_of([size = op.size, start = as_wide(op.start), step = as_wide(op.step)](
                         Buffers buffers, std::byte*) {
      T* out = reinterpret_cast<T*>(buffers[0].data);
      parallel_for(size, size / 2, [&](std::int64_t begin, std::int64_t end) {
        // Counting in 32 bits lets even the baseline convert a vector at a time.
        for (; begin < end; begin += 1 << 30) {
          const auto [first, from, by] = std::array{static_cast<Wide>(begin), start, step};
          const auto count =
              static_cast<std::int32_t>(std::min<std::int64_t>(end - begin, 1 << 30));
          for (std::int32_t i = 0; i < count; ++i)
            out[begin + i] = static_cast<T>(from + (first + i) * by);
        }
      });
    });
  });
}

KernelPointer make_kernel(const primitive::Gather& op, Signature& types) {
  const Picks picks(types.inputs[0]->layout, types.result.layout, types.inputs[1]->layout, op.axis);
  return with_item_size(item_size(types.result.dtype), [&]<class T>(T) {
    return kernel_of([picks](Buffers buffers, std::byte*) {
      T* table = reinterpret_cast<T*>(buffers[0].data);
      T* list = reinterpret_cast<T*>(buffers[2].data);
      const auto* indices = reinterpret_cast<const std::int64_t*>(buffers[1].data);
      parallel_for(picks.count(), picks.count() / (picks.along.index == 0 ? 4 : 1),
                   [&](std::int64_t begin, std::int64_t end) {
                     picks.each_pair(table, list, indices, begin, end, Move<T, false>());
                   });
    });
  });
}

KernelPointer make_kernel(const primitive::Scatter& op, Signature& types) {
  if (!op.adds) {
    return with_item_size(item_size(types.result.dtype),
                          [&]<class T>(T) { return make_scatter<T>(op, types, Move<T, true>()); });
  }
  return with_element_type(types.result.dtype, [&]<class T>(T) {
    return make_scatter<T>(op, types,
                           [](T& entry, T& item) { entry = static_cast<T>(entry + item); });
  });
}

}  // namespace plait::cpu_backend
