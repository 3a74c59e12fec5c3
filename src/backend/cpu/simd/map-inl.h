// Applies a scalar definition to patches.

#if defined(PLAIT_MAP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_MAP_INL_H
#undef PLAIT_MAP_INL_H
#else
#define PLAIT_MAP_INL_H
#endif

#include "backend/cpu/simd/fold-inl.h"
#include "core/arithmetic.h"

HWY_BEFORE_NAMESPACE();
namespace plait::cpu_backend::HWY_NAMESPACE {

template <class T, class Out>
using Result = std::conditional_t<std::is_same_v<Out, bool>, Mask<T>, Lanes<T>>;

/// Takes one vector at a time, and so any patch.
template <class F, class T, class Out>
HWY_NOINLINE HWY_FLATTEN void map_vectors(const Patch& out, const Patch& a, const Patch& b,
                                          const Patch& c, std::int64_t rows, std::int64_t columns) {
  using V = Lanes<T>;
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto map = [&](auto... cursors) {
      Out* target = reinterpret_cast<Out*>(out.data + row * out.row_stride);
      std::int64_t left = columns;
      for (; left >= V::count; left -= V::count, target += V::count)
        Result<T, Out>(F::value(Math<T>(), cursors.next()...)).store(target);
      if (left > 0) Result<T, Out>(F::value(Math<T>(), cursors.next(left)...)).store(target, left);
    };
    const auto cursor = [&](const Patch& patch) { return Cursor<T>::along_row(patch, row); };
    if constexpr (F::arity == 1) map(cursor(a));
    if constexpr (F::arity == 2) map(cursor(a), cursor(b));
    if constexpr (F::arity == 3) map(cursor(a), cursor(b), cursor(c));
  }
}

/// The cursors are the result's and then the inputs', and each steps from block to block.
template <class T>
using GroupLoop = void (*)(const Cursor<T>* cursors, std::int64_t groups, Lookahead* lookahead);

template <class F, class T, class Out>
HWY_NOINLINE HWY_FLATTEN void map_groups(const Cursor<T>* cursors, std::int64_t groups,
                                         Lookahead* lookahead) {
  using V = Lanes<T>;
  using G = Group<T>;
  const auto map = [&](Cursor<T> target, auto... inputs) {
    while (groups > 0) {
      std::int64_t left =
          lookahead ? std::min(groups, divide_up(Lookahead::unit, G::bytes)) : groups;
      if (lookahead) lookahead->fetch(left * G::bytes);
      for (groups -= left; left > 0; --left) {
        Result<T, Out> results[G::deep * G::wide];
#pragma GCC unroll 4
        for (int i = 0; i < G::deep * G::wide; ++i) {
          results[i] =
              Result<T, Out>(F::value(Math<T>(), V::load(inputs.at + i / G::wide * inputs.step +
                                                         i % G::wide * sizeof(V))...));
        }
#pragma GCC unroll 4
        for (int i = 0; i < G::deep * G::wide; ++i) {
          results[i].store(reinterpret_cast<Out*>(target.at + i / G::wide * target.step) +
                           i % G::wide * V::count);
        }
        target.at += G::deep * target.step;
        ((inputs.at += G::deep * inputs.step), ...);
      }
    }
  };
  if constexpr (F::arity == 1) map(cursors[0], cursors[1]);
  if constexpr (F::arity == 2) map(cursors[0], cursors[1], cursors[2]);
  if constexpr (F::arity == 3) map(cursors[0], cursors[1], cursors[2], cursors[3]);
}

/// Gives what it can of a patch to `groups`, which may be null, and the rest to `vectors`.
template <class T, class Out, int Arity>
HWY_NOINLINE void cover(const Patch& out, const Patch& a, const Patch& b, const Patch& c,
                        std::int64_t rows, std::int64_t columns, TileLoop vectors,
                        GroupLoop<T> groups) {
  using G = Group<T>;
  const std::array<const Patch*, 4> patches{&out, &a, &b, &c};
  // A result that is a splat has a stride of 0, but is written like any other.
  const auto stride = [&](int i) -> std::int64_t {
    return i == 0 ? sizeof(Out) : patches[i]->column_stride;
  };
  bool runs_on = rows > 1;
#pragma GCC unroll 4
  for (int i = 0; i <= Arity; ++i)
    runs_on = runs_on && patches[i]->row_stride == columns * stride(i);
  if (runs_on) columns *= std::exchange(rows, 1);
  if (!groups) return vectors(out, a, b, c, rows, columns);

  // A narrow patch is taken down its rows, where the inner loop is the longer.
  const bool goes_down = columns <= 4 * splat_width && rows >= 4;
  const std::int64_t blocks = columns / G::block_columns;
  const std::int64_t count = (goes_down ? rows : blocks) / G::deep;
  for (std::int64_t line = 0; count > 0 && line < (goes_down ? blocks : rows); ++line) {
    Cursor<T> cursors[Arity + 1];
#pragma GCC unroll 4
    for (int i = 0; i <= Arity; ++i) {
      const std::int64_t across = G::block_columns * stride(i);
      const std::int64_t down = patches[i]->row_stride;
      cursors[i] = {patches[i]->data + line * (goes_down ? across : down),
                    goes_down ? down : across};
    }
    groups(cursors, count, out.lookahead);
  }

  const auto finish = [&](std::int64_t row, std::int64_t end_row, std::int64_t column) {
    if (row == end_row || column == columns) return;
    Patch rest[4];
#pragma GCC unroll 4
    for (int i = 0; i <= Arity; ++i) {
      rest[i] = {patches[i]->data + row * patches[i]->row_stride + column * stride(i),
                 patches[i]->row_stride, stride(i)};
    }
    vectors(rest[0], rest[1], rest[2], rest[3], end_row - row, columns - column);
  };
  const std::int64_t rows_done = goes_down ? count * G::deep : rows;
  finish(0, rows_done, (goes_down ? blocks : count * G::deep) * G::block_columns);
  finish(rows_done, rows, 0);
}

/// Grouping is for the functions that matter most, as it takes several times the code.
template <class F, class T, class Out = T, bool IsGrouped = false>
void map_patch(const Patch& out, const Patch& a, const Patch& b, const Patch& c, std::int64_t rows,
               std::int64_t columns) {
  if (rows == 1 && columns < 4 * Lanes<T>::count)
    return map_vectors<F, T, Out>(out, a, b, c, rows, columns);
  GroupLoop<T> groups = nullptr;
  if constexpr (IsGrouped && Lanes<T>::count > 1) {
    groups = map_groups<F, T, Out>;
    constexpr std::int64_t block = Group<T>::block_columns;
    constexpr auto group = static_cast<std::uint64_t>(Group<T>::deep * block);
    if (rows == 1 && columns % group == 0) {
      const Cursor<T> cursors[]{{out.data, block * std::int64_t{sizeof(Out)}},
                                {a.data, block * a.column_stride},
                                {b.data, block * b.column_stride},
                                {c.data, block * c.column_stride}};
      return groups(cursors, columns / group, out.lookahead);
    }
  }
  cover<T, Out, F::arity>(out, a, b, c, rows, columns, map_vectors<F, T, Out>, groups);
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
