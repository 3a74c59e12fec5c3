// Sorts on Highway's VQSort. That mishandles NaN, infinities and zeros, so it is given unsigned
// keys in the same order. An index is packed below its key, which makes the sort stable.

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "backend/cpu/dense_input.h"
#include "backend/cpu/kernels.h"
#include "core/element.h"
#include "core/parallel.h"
#include "ir/sort_keys.h"
#include "plait/core/runtime.h"

namespace plait::cpu_backend {
namespace {

/// The least that is worth a thread of its own, and the merge that follows.
constexpr std::int64_t min_piece = 1 << 14;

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

/// A place in the merge of [0, middle) and [middle, size) of some entries.
template <class Entry>
struct MergeCursor {
  /// Finds how many of the entries before `place` come from the first run.
  MergeCursor(const Entry* in, std::int64_t middle, std::int64_t size, std::int64_t place) {
    std::int64_t low = std::max<std::int64_t>(place - (size - middle), 0);
    for (std::int64_t high = std::min(place, middle); low < high;) {
      const std::int64_t i = std::midpoint(low, high);
      in[middle + place - i - 1] < in[i] ? high = i : low = i + 1;
    }
    a = in + low;
    b = in + middle + place - low;
  }
  /// Neither run may have ended.
  Entry next() {
    const bool takes_second = *b < *a;
    const Entry entry = std::min(*a, *b);
    a += !takes_second;
    b += takes_second;
    return entry;
  }

  const Entry* a;
  const Entry* b;
};

/// Fills part of `out` with that part of a merge. Each step waits for the one before, so four
/// stretches go at once.
template <class Entry>
void merge_part(const Entry* in, std::int64_t middle, std::int64_t size, Entry* out,
                std::int64_t begin, std::int64_t end) {
  const std::int64_t stretch = (end - begin) / 4;
  const auto at = [&](std::int64_t place) { return MergeCursor(in, middle, size, place); };
  const std::array ends{at(begin + stretch), at(begin + 2 * stretch), at(begin + 3 * stretch),
                        at(end)};
  std::array cursors{at(begin), ends[0], ends[1], ends[2]};
  Entry* target = out + begin;
  for (std::int64_t safe = 1; safe > 0;) {
    safe = stretch;
    for (int i = 0; i < 4; ++i)
      safe = std::min({safe, ends[i].a - cursors[i].a, ends[i].b - cursors[i].b});
    for (const Entry* const stop = target + safe; target != stop; ++target) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) target[i * stretch] = cursors[i].next();
    }
  }
  for (int i = 0; i < 4; ++i)
    std::merge(cursors[i].a, ends[i].a, cursors[i].b, ends[i].b, target + i * stretch);
}

/// Sorts a piece on each thread, and merges those in pairs. Gives where the result is.
template <class Entry, class Make>
const Entry* sort_on_threads(Entry* entries, Entry* spare, std::int64_t length, Make make) {
  std::int64_t piece =
      divide_up(length, std::min<std::int64_t>(get_num_threads(), length / min_piece));
  parallel_for(divide_up(length, piece), 10 * length, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t first = begin * piece; first < end * piece; first += piece) {
      const std::int64_t count = std::min(piece, length - first);
      sort_least(entries + first, count, count, [=](std::int64_t i) { return make(first + i); });
    }
  });
  for (; piece < length; piece *= 2, std::swap(entries, spare)) {
    parallel_for(length, length, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t first = begin - begin % (2 * piece); first < end; first += 2 * piece) {
        const std::int64_t size = std::min(2 * piece, length - first);
        merge_part(entries + first, std::min(piece, size), size, spare + first,
                   std::max<std::int64_t>(begin - first, 0), std::min(end - first, size));
      }
    });
  }
  return entries;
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
        const std::int64_t length = lines.length;
        const std::int64_t stride = lines.inner;
        const bool shares_line =
            length >= 2 * min_piece && 2 * wanted > length && lines.count() < get_num_threads();
        const auto sort_lines = [&](std::int64_t begin, std::int64_t end) {
          const memory::Block block((shares_line ? 2 : 1) * length * std::int64_t{sizeof(Entry)});
          auto* const entries = reinterpret_cast<Entry*>(block.data());
          for (std::int64_t line = begin; line < end; ++line) {
            const auto entry_at = [=, values = in + lines.start(line, length)](std::int64_t i) {
              return make(values[i * stride], i);
            };
            if (!shares_line) sort_least(entries, length, wanted, entry_at);
            const Entry* sorted = shares_line
                                      ? sort_on_threads(entries, entries + length, length, entry_at)
                                      : entries;
            parallel_for(wanted, shares_line ? wanted : 0,
                         [=, results = out + lines.start(line, wanted)](std::int64_t first,
                                                                        std::int64_t last) {
                           for (std::int64_t i = first; i < last; ++i)
                             results[i * stride] = finish(sorted[i]);
                         });
          }
        };
        parallel_for(lines.count(), shares_line ? 0 : 10 * lines.count() * length, sort_lines);
      },
      input.scratch_bytes());
}

template <class T>
KernelPointer make_sort(const primitive::Sort& op, const ArrayType& type) {
  using Key = typename SortKeys<T>::Key;
  const Key flip = op.is_descending ? ~Key{0} : 0;
  if (!op.gives_indices) {
    return make_sorter<Key, T>(
        op, type, [flip](T value, std::int64_t) { return SortKeys<T>::of(value) ^ flip; },
        [flip](Key key) { return SortKeys<T>::value(key ^ flip); });
  }
  // Adding zero turns -0 into +0, with which it ties.
  const auto key = [flip](T value) -> std::uint64_t { return SortKeys<T>::of(value + 0) ^ flip; };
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
