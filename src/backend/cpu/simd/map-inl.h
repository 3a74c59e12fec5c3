// Applies a scalar definition to patches.

#if defined(PLAIT_MAP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef PLAIT_MAP_INL_H
#undef PLAIT_MAP_INL_H
#else
#define PLAIT_MAP_INL_H
#endif

#include <algorithm>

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
    if constexpr (F::arity == 4) map(cursor(a), cursor(b), cursor(c), cursor(*out.fourth));
  }
}

/// The cursors are the result's and then the inputs', and each steps from block to block.
template <class T>
using GroupLoop = void (*)(const Cursor<T>* cursors, std::int64_t groups, Lookahead* lookahead);

/// One input of a loop over groups. If it `IsFixed`, every block is the same, and is kept in
/// registers: cheap arithmetic is bound by its loads and stores.
template <class T, bool IsFixed>
class GroupInput {
 public:
  explicit GroupInput(const Cursor<T>& cursor) : cursor_(cursor) {
#pragma GCC unroll 4
    for (int i = 0; IsFixed && i < wide; ++i)
      block_[i] = Lanes<T>::load(cursor.at + i * sizeof(Lanes<T>));
  }
  Lanes<T> operator[](int i) const {
    if (IsFixed) return block_[i % wide];
    return Lanes<T>::load(cursor_.at + i / wide * cursor_.step + i % wide * sizeof(Lanes<T>));
  }
  void advance() { cursor_.at += Group<T>::deep * cursor_.step; }

 private:
  static constexpr int wide = Group<T>::wide;
  Cursor<T> cursor_;
  Lanes<T> block_[wide];
};

/// `Fixed` has a bit for each input that does not step.
template <class F, class T, class Out, unsigned Fixed = 0>
HWY_NOINLINE HWY_FLATTEN void map_groups(const Cursor<T>* cursors, std::int64_t groups,
                                         Lookahead* lookahead) {
  using G = Group<T>;
  const auto map = [&](Cursor<T> target, auto... inputs) {
    Lookahead ahead = lookahead ? *lookahead : Lookahead{};
    const std::int64_t pace = divide_up(ahead.pace * G::bytes, Lookahead::unit);
    for (; groups > 0; --groups) {
      for (ahead.due += pace; ahead.fetched < ahead.due; ahead.fetched += 64) {
        for (std::int64_t i = 0; i < ahead.count; ++i)
          __builtin_prefetch(ahead.streams[i] + ahead.fetched, 0, 2);
      }
      Result<T, Out> results[G::deep * G::wide];
#pragma GCC unroll 4
      for (int i = 0; i < G::deep * G::wide; ++i)
        results[i] = Result<T, Out>(F::value(Math<T>(), inputs[i]...));
#pragma GCC unroll 4
      for (int i = 0; i < G::deep * G::wide; ++i) {
        results[i].store(reinterpret_cast<Out*>(target.at + i / G::wide * target.step) +
                         i % G::wide * Lanes<T>::count);
      }
      target.at += G::deep * target.step;
      (inputs.advance(), ...);
    }
    if (lookahead) {
      lookahead->due = ahead.due;
      lookahead->fetched = ahead.fetched;
    }
  };
  using A = GroupInput<T, (Fixed & 1) != 0>;
  using B = GroupInput<T, (Fixed & 2) != 0>;
  using C = GroupInput<T, (Fixed & 4) != 0>;
  using D = GroupInput<T, (Fixed & 8) != 0>;
  const Cursor<T>* const in = cursors + 1;
  if constexpr (F::arity == 1) map(cursors[0], A(in[0]));
  if constexpr (F::arity == 2) map(cursors[0], A(in[0]), B(in[1]));
  if constexpr (F::arity == 3) map(cursors[0], A(in[0]), B(in[1]), C(in[2]));
  if constexpr (F::arity == 4) map(cursors[0], A(in[0]), B(in[1]), C(in[2]), D(in[3]));
}

/// The usual patterns of fixed inputs have loops of their own.
template <class F, class T, class Out>
void map_any_groups(const Cursor<T>* cursors, std::int64_t groups, Lookahead* lookahead) {
  if constexpr (F::arity == 4) {
    bool are_fixed = true;
    for (int i = 0; i < 4; ++i) are_fixed &= (F::fixed >> i & 1) == 0 || cursors[1 + i].step == 0;
    if (are_fixed) return map_groups<F, T, Out, F::fixed>(cursors, groups, lookahead);
  } else if constexpr (std::is_same_v<Out, float> && F::arity > 1 && F::cost <= 1) {
    if constexpr (F::arity == 3) {
      if (cursors[3].step == 0) {
        if (cursors[1].step == 0) return map_groups<F, T, Out, 5>(cursors, groups, lookahead);
        if (cursors[2].step == 0) return map_groups<F, T, Out, 6>(cursors, groups, lookahead);
        return map_groups<F, T, Out, 4>(cursors, groups, lookahead);
      }
    }
    if (cursors[1].step == 0) return map_groups<F, T, Out, 1>(cursors, groups, lookahead);
    if (cursors[2].step == 0) return map_groups<F, T, Out, 2>(cursors, groups, lookahead);
  }
  map_groups<F, T, Out>(cursors, groups, lookahead);
}

/// Gives what it can of a patch to `groups`, which may be null, and the rest to `vectors`.
template <class T, class Out, int Arity>
HWY_NOINLINE void cover(const Patch& out, const Patch& a, const Patch& b, const Patch& c,
                        std::int64_t rows, std::int64_t columns, TileLoop vectors,
                        GroupLoop<T> groups) {
  using G = Group<T>;
  const std::array<const Patch*, 1 + max_inputs> patches{&out, &a, &b, &c, out.fourth};
  // A result that is a splat has a stride of 0, but is written like any other.
  const auto stride = [&](int i) -> std::int64_t {
    return i == 0 ? sizeof(Out) : patches[i]->column_stride;
  };
  bool runs_on = rows > 1;
#pragma GCC unroll 5
  for (int i = 0; i <= Arity; ++i)
    runs_on = runs_on && patches[i]->row_stride == columns * stride(i);
  if (runs_on) columns *= std::exchange(rows, 1);

  const auto run_groups = [&](std::int64_t row, std::int64_t column, bool goes_down,
                              std::int64_t count) {
    Cursor<T> cursors[Arity + 1];
#pragma GCC unroll 5
    for (int i = 0; i <= Arity; ++i) {
      const std::int64_t down = patches[i]->row_stride;
      cursors[i] = {patches[i]->data + row * down + column * stride(i),
                    goes_down ? down : G::block_columns * stride(i)};
    }
    groups(cursors, count, out.lookahead);
  };
  const auto run = [&](std::int64_t row, std::int64_t end_row, std::int64_t column,
                       std::int64_t end_column) {
    if (row == end_row || column == end_column) return;
    Patch rest[1 + max_inputs];
#pragma GCC unroll 5
    for (int i = 0; i <= Arity; ++i) {
      rest[i] = {patches[i]->data + row * patches[i]->row_stride + column * stride(i),
                 patches[i]->row_stride, stride(i)};
    }
    rest[0].fourth = &rest[4];
    vectors(rest[0], rest[1], rest[2], rest[3], end_row - row, end_column - column);
  };
  // Part of a vector is slow to load and store, so the last one overlaps, unless the work is in
  // place.
  bool can_overlap = true;
  for (int i = 1; i <= Arity; ++i) can_overlap = can_overlap && patches[i]->data != out.data;

  // A narrow patch, or what is left of a wide one, is taken down its rows, where the inner loop is
  // the longer.
  constexpr std::int64_t group_columns = G::deep * G::block_columns;
  const bool goes_down = groups && rows >= 4 && columns >= G::block_columns;
  const std::int64_t across =
      !groups || (goes_down && columns <= 4 * splat_width) ? 0 : columns / group_columns;
  for (std::int64_t row = 0; across > 0 && row < rows; ++row) run_groups(row, 0, false, across);
  const std::int64_t rows_done = goes_down ? rows - rows % G::deep : 0;
  std::int64_t column = across * group_columns;
  while (goes_down && column + (can_overlap ? 1 : G::block_columns) <= columns) {
    column = std::min(column + G::block_columns, columns);
    run_groups(0, column - G::block_columns, true, rows / G::deep);
  }

  const auto finish_rows = [&](std::int64_t row, std::int64_t end_row, std::int64_t first) {
    const std::int64_t rest =
        can_overlap && columns > Lanes<T>::count ? (columns - first) % Lanes<T>::count : 0;
    run(row, end_row, first, columns - rest);
    if (rest > 0) run(row, end_row, columns - Lanes<T>::count, columns);
  };
  finish_rows(0, rows_done, column);
  finish_rows(rows_done, rows, across * group_columns);
}

/// One splat's worth needs no loop and no strides, which would cost more than its arithmetic.
template <class F, class T>
HWY_FLATTEN void map_splat(const Patch& out, const Patch& a, const Patch& b, const Patch& c) {
  using V = Lanes<T>;
  const auto map = [&](std::byte* target, auto... inputs) {
#pragma GCC unroll 2
    for (std::size_t at = 0; at < splat_width * sizeof(T); at += sizeof(V))
      V(F::value(Math<T>(), V::load(inputs + at)...)).store(target + at);
  };
  if constexpr (F::arity == 1) map(out.data, a.data);
  if constexpr (F::arity == 2) map(out.data, a.data, b.data);
  if constexpr (F::arity == 3) map(out.data, a.data, b.data, c.data);
  if constexpr (F::arity == 4) map(out.data, a.data, b.data, c.data, out.fourth->data);
}

/// Grouping is for the functions that matter most, as it takes several times the code.
template <class F, class T, class Out = T, bool IsGrouped = false>
void map_patch(const Patch& out, const Patch& a, const Patch& b, const Patch& c, std::int64_t rows,
               std::int64_t columns) {
  if constexpr (IsGrouped && std::is_same_v<Out, T> && splat_width <= 2 * Lanes<T>::count) {
    if (rows == 1 && columns == splat_width) return map_splat<F, T>(out, a, b, c);
  }
  if (rows == 1 && columns < 4 * Lanes<T>::count)
    return map_vectors<F, T, Out>(out, a, b, c, rows, columns);
  GroupLoop<T> groups = nullptr;
  if constexpr (IsGrouped && Lanes<T>::count > 1) {
    groups = map_any_groups<F, T, Out>;
    constexpr std::int64_t block = Group<T>::block_columns;
    constexpr auto group = static_cast<std::uint64_t>(Group<T>::deep * block);
    if (rows == 1 && columns % group == 0) {
      const Patch& d = F::arity == 4 ? *out.fourth : c;
      const Cursor<T> cursors[]{{out.data, block * std::int64_t{sizeof(Out)}},
                                {a.data, block * a.column_stride},
                                {b.data, block * b.column_stride},
                                {c.data, block * c.column_stride},
                                {d.data, block * d.column_stride}};
      return groups(cursors, columns / group, out.lookahead);
    }
  }
  cover<T, Out, F::arity>(out, a, b, c, rows, columns, map_vectors<F, T, Out>, groups);
}

}  // namespace plait::cpu_backend::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
