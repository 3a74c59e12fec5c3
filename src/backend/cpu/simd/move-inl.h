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

/// Each round separates even lanes from odd ones, which rotates the bits of (row, lane) by one.
template <class T>
void transpose_square(Lanes<T> (&rows)[Lanes<T>::count]) {
  constexpr int n = Lanes<T>::count;
  if constexpr (n > 1) {
#pragma GCC unroll 4
    for (int round = 1; round < n; round *= 2) {
      Lanes<T> next[n];
#pragma GCC unroll 8
      for (int i = 0; i < n / 2; ++i) {
        next[i] = ConcatEven(typename Lanes<T>::Tag(), rows[2 * i + 1].raw, rows[2 * i].raw);
        next[n / 2 + i] = ConcatOdd(typename Lanes<T>::Tag(), rows[2 * i + 1].raw, rows[2 * i].raw);
      }
#pragma GCC unroll 16
      for (int i = 0; i < n; ++i) rows[i] = next[i];
    }
  }
}

/// `out` has adjacent columns and `in` has adjacent rows.
template <class T>
void move_transposed(Patch out, Patch in, std::int64_t rows, std::int64_t columns) {
  using V = Lanes<T>;
  const auto square = [&](std::int64_t row, std::int64_t column, auto height, auto width) {
    V vectors[V::count];
#pragma GCC unroll 16
    for (int i = 0; i < V::count; ++i) {
      vectors[i] = i < width ? V::load(element(in, row, column + i), height) : V(0);
    }
    transpose_square(vectors);
#pragma GCC unroll 16
    for (int i = 0; i < V::count; ++i) {
      if (i < height) vectors[i].store(element(out, row + i, column), width);
    }
  };
  constexpr std::integral_constant<std::int64_t, V::count> whole;
  for (std::int64_t column = 0; column < columns; column += V::count) {
    for (std::int64_t row = 0; row < rows; row += V::count) {
      if (row + V::count <= rows && column + V::count <= columns) {
        square(row, column, whole, whole);
      } else {
        square(row, column, rows - row, columns - column);
      }
    }
  }
}

/// `out` has adjacent columns, and `in` has adjacent or repeated ones.
template <class T>
void move_rows(Patch out, Patch in, std::int64_t rows, std::int64_t columns) {
  using V = Lanes<T>;
  for (std::int64_t row = 0; row < rows; ++row) {
    T* target = reinterpret_cast<T*>(element(out, row, 0));
    const T* source = reinterpret_cast<const T*>(element(in, row, 0));
    std::int64_t i = 0;
    if (in.column_stride == 0) {
      const V value = *source;
      for (; i + V::count <= columns; i += V::count) value.store(target + i);
      if (i < columns) value.store(target + i, columns - i);
    } else {
      for (; i + V::count <= columns; i += V::count) V::load(source + i).store(target + i);
      if (i < columns) V::load(source + i, columns - i).store(target + i, columns - i);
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
  for (std::int64_t part = 0; whole > 0 && part < columns; ++part) {
    hwy::MakeSigned<T> picks[V::count];
    for (int i = 0; i < V::count; ++i)
      picks[i] = static_cast<int>(part * V::count + i) / static_cast<int>(columns);
    const auto order = hn::SetTableIndices(tag, picks);
    for (std::int64_t row = 0; row < whole; row += V::count)
      V(hn::TableLookupLanes(V::load(element(in, row, 0)).raw, order))
          .store(element(out, row, part * V::count));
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
      // The last element is left to the plain loop, since nothing need follow it in memory.
      for (; i + n < columns; i += n) {
        StoreU(ConcatEven(tag, LoadU(tag, source + 2 * i + n), LoadU(tag, source + 2 * i)), tag,
               target + i);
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
      if (in.row_stride == Size && rows >= 4 && columns >= 4)
        return move_transposed<T>(out, in, rows, columns);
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
