// Sorts on Highway's VQSort. That mishandles NaN, infinities and zeros, so it is given unsigned
// keys in the same order. An index is packed below its key, which makes the sort stable.

#include <hwy/contrib/sort/vqsort.h>

#include <bit>

#include "backend/cpu/dense_input.h"
#include "backend/cpu/kernels.h"
#include "core/element.h"
#include "core/parallel.h"
#include "plait/core/runtime.h"

namespace plait::cpu_backend {
namespace {

template <class T>
struct Keys {
  using Key = hwy::UnsignedFromSize<sizeof(T)>;
  static constexpr Key top = Key{1} << (8 * sizeof(T) - 1);

  /// Flips the sign, and the rest of a negative float. Every NaN becomes one positive NaN.
  static Key of(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      const Key bits = std::isnan(value) ? ~top : std::bit_cast<Key>(value);
      return bits ^ ((bits & top) != 0 ? ~Key{0} : top);
    } else {
      return static_cast<Key>(value) ^ (std::is_signed_v<T> ? top : 0);
    }
  }
  static T value(Key key) {
    if (std::is_floating_point_v<T> && (key & top) == 0) return std::bit_cast<T>(~key);
    return std::bit_cast<T>(key ^ (std::is_signed_v<T> ? top : 0));
  }
};

template <class Entry>
void sort_entries(Entry* entries, std::int64_t count) {
  thread_local const hwy::Sorter sorter;
  // Without vector instructions, VQSort aborts on 128-bit entries.
  static const bool has_vectors = simd_target() != "baseline";
  if (count <= 8 || !has_vectors) return std::sort(entries, entries + count);
  sorter(entries, count, hwy::SortAscending());
}

/// Leaves the `wanted` least entries in order at the start.
template <class Entry, class Make>
void sort_least(Entry* entries, std::int64_t length, std::int64_t wanted, Make make) {
  const std::int64_t capacity = std::min(length, 4 * wanted + 1024);
  for (std::int64_t i = 0; i < capacity; ++i) entries[i] = make(i);
  sort_entries(entries, capacity);
  // The rest get in only by beating the worst that is kept, and soon few do.
  for (std::int64_t i = capacity; i < length;) {
    const Entry worst = entries[wanted - 1];
    std::int64_t count = wanted;
    for (; i < length && count < capacity; ++i) {
      if (const Entry entry = make(i); entry < worst) entries[count++] = entry;
    }
    sort_entries(entries, count);
  }
}

/// `make(line, i)` gives an entry, and `finish(entry)` what it becomes in the result.
template <class Entry, class T, class Make, class Finish>
KernelPointer make_sorter(const primitive::Sort& op, const ArrayType& type, Make make,
                          Finish finish) {
  const Dims order = all_axes(type.layout.rank());
  const DenseInput input(type, dtype_of<T>, order);
  return kernel_of(
      [=, wanted = op.count, lines = Lines(type.shape(), order, op.axis)](Buffers buffers,
                                                                          std::byte* scratch) {
        const T* in = reinterpret_cast<const T*>(input.get(buffers[0], scratch));
        auto* out = reinterpret_cast<decltype(finish(Entry()))*>(buffers[1].data);
        parallel_for(lines.count(), 10 * lines.count() * lines.length,
                     [&](std::int64_t begin, std::int64_t end) {
                       const memory::Block block(lines.length * std::int64_t{sizeof(Entry)});
                       auto* entries = reinterpret_cast<Entry*>(block.data());
                       const std::int64_t stride = lines.inner;
                       for (std::int64_t line = begin; line < end; ++line) {
                         const T* values = in + lines.start(line, lines.length);
                         sort_least(entries, lines.length, wanted,
                                    [=](std::int64_t i) { return make(values[i * stride], i); });
                         auto* results = out + lines.start(line, wanted);
                         for (std::int64_t i = 0, count = wanted; i < count; ++i)
                           results[i * stride] = finish(entries[i]);
                       }
                     });
      },
      input.scratch_bytes());
}

template <class T>
KernelPointer make_sort(const primitive::Sort& op, const ArrayType& type) {
  using Key = typename Keys<T>::Key;
  const Key flip = op.is_descending ? ~Key{0} : 0;
  if (!op.gives_indices) {
    return make_sorter<Key, T>(
        op, type, [flip](T value, std::int64_t) { return Keys<T>::of(value) ^ flip; },
        [flip](Key key) { return Keys<T>::value(key ^ flip); });
  }
  // Adding zero turns -0 into +0, with which it ties.
  const auto key = [flip](T value) -> std::uint64_t { return Keys<T>::of(value + 0) ^ flip; };
  if (sizeof(T) == 4 && type.shape()[op.axis] >> 32 == 0) {
    return make_sorter<std::uint64_t, T>(
        op, type, [key](T value, std::uint64_t i) { return key(value) << 32 | i; },
        [](std::uint64_t entry) { return entry & 0xFFFFFFFF; });
  }
  return make_sorter<hwy::uint128_t, T>(
      op, type,
      [key](T value, std::uint64_t i) {
        return hwy::uint128_t{i, key(value)};
      },
      [](hwy::uint128_t entry) { return entry.lo; });
}

}  // namespace

KernelPointer make_kernel(const primitive::Sort& op, Signature& types) {
  return with_real_compute_type(types.inputs[0]->dtype,
                                [&]<class T>(T) { return make_sort<T>(op, *types.inputs[0]); });
}

}  // namespace plait::cpu_backend
