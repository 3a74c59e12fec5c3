#pragma once

// Subscripts, as in `x[{2, Slice{0, 4}, ellipsis, mask}]`. They follow NumPy's rules.

#include <concepts>
#include <variant>

#include "plait/core/array.h"

namespace plait {

/// One term of a subscript. An array holds integer positions, or is a bool mask.
struct Index {
  template <std::integral T>
  requires(!std::same_as<T, bool>) Index(T position) : term(static_cast<std::int64_t>(position)) {}
  Index(Slice slice) : term(slice) {}
  Index(Ellipsis rest) : term(rest) {}
  Index(NewAxis axis) : term(axis) {}
  Index(Array picks) : term(std::move(picks)) {}

  std::variant<std::int64_t, Slice, Ellipsis, NewAxis, Array> term;
};

/// The elements that a subscript picks: a view, or a copy if it holds an array.
PLAIT_API Array subscript(const Array& x, std::span<const Index> indices);
/// Writes to them. Where positions repeat, the last value stays. A bad index changes nothing.
PLAIT_API void assign_at(const Array& x, std::span<const Index> indices, const Operand& value);

/// What `x[...]` gives. It is the array of the picked elements, and assigning to it on the spot, as
/// in `x[x < 0] = 0` or `x[rows] += 1`, writes to `x` even where that array is a copy.
class PLAIT_API Selection : public Array {
 public:
  Selection(Array array) : Array(std::move(array)) {}
  Selection(const Array& source, std::span<const Index> indices);
  Selection(const Selection&) = default;

  Selection& operator=(const Selection&) & = default;
  void operator=(const Operand& value) && {
    source_.is_null() ? assign(value) : assign_at(source_, indices_, value);
  }

  /// Called by the in-place operators.
  void write_back() const {
    if (!source_.is_null()) assign_at(source_, indices_, *this);
  }

 private:
  /// Null for a view.
  Array source_;
  std::vector<Index> indices_;
};

inline Selection Array::operator[](const Index& index) const { return {*this, {&index, 1}}; }
inline Selection Array::operator[](std::initializer_list<Index> indices) const {
  return {*this, indices};
}

}  // namespace plait
