// Copies a rectangle between any two pairs of strides.

#if defined(PLAIT_MOVE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_MOVE_INL_H
#undef PLAIT_MOVE_INL_H
#else
#define PLAIT_MOVE_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstring>

#include "backend/cpu/simd/lanes-inl.h"
#include "backend/cpu/simd/loops.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {

inline std::byte* element(const Patch& patch, std::int64_t row, std::int64_t column) {
  return patch.data + row * patch.row_stride + column * patch.column_stride;
}

/// A vector whose 16-byte blocks lie `step` bytes apart.
template <class Tag>
hn::Vec<Tag> load_blocks(Tag tag, const std::byte* first, std::int64_t step) {
  constexpr std::int64_t blocks = hn::MaxLanes(Tag()) * sizeof(hn::TFromD<Tag>) / 16;
  if constexpr (blocks <= 1) {
    return hn::LoadU(tag, reinterpret_cast<const hn::TFromD<Tag>*>(first));
  } else {
    const hn::Half<Tag> half;
    return Combine(tag, load_blocks(half, first + blocks / 2 * step, step),
                   load_blocks(half, first, step));
  }
}

/// Transposes each square that the 16-byte blocks of `N` vectors make.
template <class Tag, int N>
void transpose_blocks(Tag tag, hn::Vec<Tag> (&vectors)[N]) {
  if constexpr (N > 1) {
#pragma GCC unroll 2
    for (int round = 1; round < N; round *= 2) {
      hn::Vec<Tag> next[N];
#pragma GCC unroll 2
      for (int i = 0; i < N / 2; ++i) {
        next[2 * i] = InterleaveLower(tag, vectors[i], vectors[N / 2 + i]);
        next[2 * i + 1] = InterleaveUpper(tag, vectors[i], vectors[N / 2 + i]);
      }
#pragma GCC unroll 4
      for (int i = 0; i < N; ++i) vectors[i] = next[i];
    }
  }
}

/// `out` has adjacent columns and `in` has adjacent rows. The loads put each block in its place, so
/// that only the cheap shuffles within blocks are needed. The last pieces overlap those before, so
/// there must be a block of rows and a vector of columns.
template <class Tag>
void move_transposed(Tag tag, Patch out, Patch in, std::int64_t rows, std::int64_t columns) {
  using T = hn::TFromD<Tag>;
  constexpr std::int64_t lanes = hn::MaxLanes(Tag());
  constexpr int n = std::min<std::int64_t>(16 / sizeof(T), lanes);
  const auto turn = [&](std::int64_t row, std::int64_t column) {
    hn::Vec<Tag> vectors[n];
#pragma GCC unroll 4
    for (int i = 0; i < n; ++i)
      vectors[i] = load_blocks(tag, element(in, row, column + i), n * in.column_stride);
    transpose_blocks(tag, vectors);
#pragma GCC unroll 4
    for (int i = 0; i < n; ++i)
      hn::StoreU(vectors[i], tag, reinterpret_cast<T*>(element(out, row + i, column)));
  };
  // Some columns of `in` are read to their ends while those of the next are fetched.
  for (std::int64_t next = 0; next < columns; next += lanes) {
    const std::int64_t column = std::min(next, columns - lanes);
    for (std::int64_t row = 0; row < rows; row += n) {
      if (row * sizeof(T) % 64 == 0) {
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i)
          __builtin_prefetch(element(in, row, column + 2 * lanes + i), 0, 2);
      }
      turn(std::min(row, rows - n), column);
    }
  }
}

/// `out` has adjacent columns, and `in` has adjacent or repeated ones.
template <class T>
void move_rows(Patch out, Patch in, std::int64_t rows, std::int64_t columns) {
  using V = Lanes<T>;
  // A CPU does not look ahead from one short row to another that is far away.
  const std::int64_t row_bytes = columns * std::int64_t{sizeof(T)};
  const std::int64_t fetched_bytes = row_bytes <= 256 && in.row_stride > 256 ? row_bytes : 0;
  for (std::int64_t row = 0; row < rows; ++row) {
    T* target = reinterpret_cast<T*>(element(out, row, 0));
    const T* source = reinterpret_cast<const T*>(element(in, row, 0));
    std::int64_t i = 0;
    if (in.column_stride == 0) {
      const T value = *source;
      for (; i + V::count <= columns; i += V::count) V(value).store(target + i);
      for (; i < columns; ++i) target[i] = value;
    } else {
      for (std::int64_t byte = 0; byte < fetched_bytes; byte += 64)
        __builtin_prefetch(element(in, row + 16, 0) + byte, 0, 2);
      for (; i + V::count <= columns; i += V::count) V::load(source + i).store(target + i);
      for (; i < columns; ++i) target[i] = source[i];
    }
  }
}

/// `out` is dense, and each of its short rows repeats one element of the vector `in`. Gives how
/// many rows it did, which is whole vectors of them.
template <class T>
std::int64_t move_stretched(Patch out, Patch in, std::int64_t rows, std::int64_t columns) {
  using V = Lanes<T>;
  const typename V::Tag tag;
  const std::int64_t whole = rows / V::count * V::count;
  hwy::MakeSigned<T> picks[V::count * V::count];
  for (int i = 0, row = 0; row < V::count; ++row) {
    for (int column = 0; column < columns; ++column) picks[i++] = row;
  }
  for (std::int64_t row = 0; row < whole; row += V::count) {
    const V values = V::load(element(in, row, 0));
    for (std::int64_t i = 0; i < columns * V::count; i += V::count)
      V(hn::TableLookupLanes(values.raw, hn::SetTableIndices(tag, picks + i)))
          .store(element(out, row, i));
  }
  return whole;
}

/// `out` has adjacent columns, and `in` has every second one.
template <class T>
void move_alternate(Patch out, Patch in, std::int64_t rows, std::int64_t columns) {
  const hwy::HWY_NAMESPACE::ScalableTag<T> tag;
  constexpr std::int64_t n = MaxLanes(tag);
  for (std::int64_t row = 0; row < rows; ++row) {
    T* target = reinterpret_cast<T*>(element(out, row, 0));
    const T* source = reinterpret_cast<const T*>(element(in, row, 0));
    std::int64_t i = 0;
    if constexpr (n > 1) {
      for (; i + n < columns; i += n) {
        StoreU(ConcatEven(tag, LoadU(tag, source + 2 * i + n), LoadU(tag, source + 2 * i)), tag,
               target + i);
      }
      if (i >
          0) {  // The last vector ends at the last element, as nothing need follow that in memory.
        const T* const end = source + 2 * columns - 1;
        StoreU(ConcatOdd(tag, LoadU(tag, end - n), LoadU(tag, end - 2 * n)), tag,
               target + columns - n);
        continue;
      }
    }
    for (; i < columns; ++i) target[i] = source[2 * i];
  }
}

template <std::int64_t Size>
HWY_FLATTEN void move_patch(const Patch& target, const Patch& source, const Patch&, const Patch&,
                            std::int64_t rows, std::int64_t columns) {
  Patch out = target;
  Patch in = source;
  if (out.column_stride == 0) out.column_stride = Size;  // This move makes a splat.
  const bool is_thin = columns < 4 && rows >= 16 && in.column_stride != 0;
  if (columns == 1 || is_thin ||
      (out.column_stride != Size && out.row_stride == Size && rows > 1)) {
    std::swap(out.row_stride, out.column_stride);
    std::swap(in.row_stride, in.column_stride);
    std::swap(rows, columns);
  }

  if (out.column_stride == Size) {
    if constexpr (Size <= 8) {
      if (in.column_stride == 2 * Size)
        return move_alternate<hwy::UnsignedFromSize<Size>>(out, in, rows, columns);
    }
    if constexpr (Size == 4 || Size == 8) {
      using T = hwy::UnsignedFromSize<Size>;
      if (in.column_stride == 0 && in.row_stride == Size && out.row_stride == columns * Size &&
          columns < Lanes<T>::count && rows >= 64) {
        const std::int64_t done = move_stretched<T>(out, in, rows, columns);
        out.data = element(out, done, 0);
        in.data = element(in, done, 0);
        rows -= done;
      }
      if (in.column_stride == Size || in.column_stride == 0)
        return move_rows<T>(out, in, rows, columns);
      if (in.row_stride == Size && rows >= 4 && columns >= 4) {
        return columns >= Lanes<T>::count
                   ? move_transposed(hn::ScalableTag<T>(), out, in, rows, columns)
                   : move_transposed(hn::CappedTag<T, 16 / Size>(), out, in, rows, columns);
      }
    } else if (in.column_stride == Size || (Size == 1 && in.column_stride == 0)) {
      for (std::int64_t row = 0; row < rows; ++row) {
        if (in.column_stride == 0) {
          std::memset(element(out, row, 0), std::to_integer<int>(*element(in, row, 0)), columns);
        } else {
          std::memmove(element(out, row, 0), element(in, row, 0), columns * Size);
        }
      }
      return;
    }
  }
  for (std::int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (std::int64_t column = 0; column < columns; ++column) {
      std::memmove(element(out, row, column), element(in, row, column), Size);
    }
  }
}

/// Writes whole cache lines without first reading them, which saves a third of a copy's traffic.
inline void stream_patch(const Patch& out, const Patch& in, const Patch&, const Patch&,
                         std::int64_t rows, std::int64_t columns) {
  using V = Lanes<std::uint32_t>;
  constexpr std::int64_t line = 64;
  std::int64_t bytes = columns * out.column_stride;
  if (out.row_stride == bytes && in.row_stride == bytes) bytes *= std::exchange(rows, 1);
  for (std::int64_t row = 0; row < rows; ++row) {
    std::byte* const target = element(out, row, 0);
    const std::byte* const source = element(in, row, 0);
    const std::int64_t first =
        std::min<std::int64_t>(-reinterpret_cast<std::uintptr_t>(target) % line, bytes);
    const std::int64_t end = bytes - (bytes - first) % line;
    if (first > 0) std::memmove(target, source, first);
    for (std::int64_t i = first; i < end; i += sizeof(V))
      hn::Stream(V::load(source + i).raw, V::Tag(), reinterpret_cast<std::uint32_t*>(target + i));
    if (end < bytes) std::memmove(target + end, source + end, bytes - end);
  }
}

inline TileLoop find_move(std::int64_t item_size) {
  switch (item_size) {
    case 1: return move_patch<1>;
    case 2: return move_patch<2>;
    case 4: return move_patch<4>;
    case 8: return move_patch<8>;
    default: return move_patch<16>;
  }
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
