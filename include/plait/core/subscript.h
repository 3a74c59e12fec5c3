#pragma once

// Subscripts, as in `x[{2, Slice{0, 4}, ellipsis, mask}]`. They follow NumPy's rules.

#include <concepts>
#include <variant>

#include "plait/core/array.h"

namespace plait {

/// One term of a subscript. An array holds integer positions, or is a bool mask.
struct PLAIT_API Index {
  template <std::integral T>
  requires(!std::same_as<T, bool>) Index(T position) : Index(static_cast<std::int64_t>(position)) {}
  Index(std::int64_t position);
  Index(Slice slice);
  Index(Ellipsis rest);
  Index(NewAxis axis);
  Index(Array picks);
  Index(const Index& other);
  Index& operator=(const Index& other);
  ~Index();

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
  Selection(Array array);
  Selection(const Array& source, std::span<const Index> indices);
  Selection(const Selection& other);
  ~Selection();

  Selection& operator=(const Selection& other) &;
  void operator=(const Operand& value) &&;

  /// Called by the in-place operators.
  void write_back() const;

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
