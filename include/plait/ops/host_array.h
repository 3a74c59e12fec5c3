#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <sstream>
#include <string>

#include "plait/core/error.h"
#include "plait/core/odometer.h"
#include "plait/ops/creation.h"
#include "plait/ops/random.h"

namespace plait {
namespace detail {

/// These throw unless the index, or the block at `starts`, lies within the layout.
PLAIT_API std::int64_t checked_offset(const Layout& layout, std::span<const std::int64_t> index);
PLAIT_API Layout checked_block(const Layout& layout, const Dims& starts, const Shape& sizes);
PLAIT_API Layout checked_permutation(const Layout& layout, const Dims& axes);
PLAIT_API void check_count(const char* op, const Shape& shape, std::int64_t count);

PLAIT_API std::string element_text(Scalar number, DType dtype);

/// One element, or braces around more of these. It lives only as long as the braces do.
template <class T>
struct Braces {
  template <std::convertible_to<T> Literal>
  Braces(Literal&& literal) : element(static_cast<T>(std::forward<Literal>(literal))) {}
  Braces(std::initializer_list<Braces> inner) : items(std::data(inner)), count(std::ssize(inner)) {}

  std::optional<T> element;
  const Braces* items = nullptr;
  std::int64_t count = 0;
};

}  // namespace detail

/// An N-dimensional container for any element type, in row-major order. Unlike `Array` it is a
/// value: a copy has elements of its own.
template <class T>
class HostArray {
 public:
  using value_type = T;
  using Position = std::span<const std::int64_t>;

  /// One axis, of size 0.
  HostArray() = default;
  /// Braces around sizes would be taken for elements, so write `HostArray<int>(Shape{2, 3})`.
  explicit HostArray(const Shape& shape)
      : layout_(Layout::row_major(shape)), elements_(std::make_shared<T[]>(size())) {}
  HostArray(const Shape& shape, const T& value)
      : layout_(Layout::row_major(shape)), elements_(std::make_shared<T[]>(size(), value)) {}

  /// From nested braces, as in `HostArray<int>{{1, 2}, {3, 4}}`. Throws if they are ragged.
  HostArray(std::initializer_list<detail::Braces<T>> lists) {
    const detail::Braces<T> all(lists);
    Shape sizes;
    for (const auto* level = &all; level && !level->element;
         level = level->count > 0 ? level->items : nullptr)
      sizes.push_back(level->count);
    *this = HostArray(sizes);
    T* next = begin();
    copy_in(all, 0, next);
  }

  HostArray(const HostArray& other) : HostArray(other.gathered(other.layout_)) {}
  HostArray(HostArray&& other) noexcept { swap(other); }
  HostArray& operator=(HostArray other) noexcept {
    swap(other);
    return *this;
  }
  void swap(HostArray& other) noexcept {
    std::swap(layout_, other.layout_);
    elements_.swap(other.elements_);
  }

  /// Shares the elements of `x` if they are row-major, writable and of type `T`, and otherwise
  /// copies them.
  static HostArray from_array(const Array& x) requires Element<T> {
    const bool can_share = x.dtype() == dtype_of<T> && x.is_contiguous() && !x.is_read_only();
    const Array source = can_share ? x : x.copy().astype(dtype_of<T>);
    HostArray result;
    result.layout_ = Layout::row_major(x.shape());
    result.elements_ = std::static_pointer_cast<T[]>(source.share_memory());
    return result;
  }
  /// An array that shares these elements, and keeps them alive.
  Array as_array() requires Element<T> {
    return from_memory({elements_, data()}, shape(), layout_.strides, dtype_of<T>);
  }

  const Shape& shape() const { return layout_.shape; }
  int ndim() const { return layout_.rank(); }
  std::int64_t size() const { return layout_.size(); }
  T* data() { return elements_.get(); }
  const T* data() const { return elements_.get(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size(); }
  const T* end() const { return data() + size(); }

  /// These throw unless there is one index for each axis, in range.
  T& operator()(Position index) { return data()[detail::checked_offset(layout_, index)]; }
  const T& operator()(Position index) const {
    return data()[detail::checked_offset(layout_, index)];
  }
  T& operator()(std::integral auto... index) {
    return (*this)(Position(Dims{static_cast<std::int64_t>(index)...}));
  }
  const T& operator()(std::integral auto... index) const {
    return (*this)(Position(Dims{static_cast<std::int64_t>(index)...}));
  }

  /// Calls `f(index, element)` on each element in order.
  void each(auto f) { each_of(*this, f); }
  void each(auto f) const { each_of(*this, f); }
  /// The same, but stops at the first result that converts to true, such as a `std::error_code`,
  /// and returns that. Otherwise it returns a default-constructed one.
  auto each_until_error(auto f) { return first_error_of(*this, f); }
  auto each_until_error(auto f) const { return first_error_of(*this, f); }

  void fill(const T& value) {
    for (T& element : *this) element = value;
  }
  /// `first`, `first + step`, ...
  void fill_sequence(const T& first, const T& step = T(1)) {
    fill_repeating_sequence(first, size() + 1, step);
  }
  /// The same, but it starts again after each `period` elements.
  void fill_repeating_sequence(const T& first, std::int64_t period, const T& step = T(1)) {
    if (period < 1) throw ValueError("fill_repeating_sequence: the period must be 1 or more");
    for (std::int64_t i = 0; i < size(); ++i) data()[i] = times(i % period, step, first);
  }
  /// 0, `factor`, `2 * factor`, ...
  void fill_multiples(const T& factor) { fill_sequence(T(), factor); }
  /// Throws unless the container has as many elements as this.
  template <class Container = std::initializer_list<T>>
  void fill_from(const Container& values) {
    detail::check_count("fill_from", shape(), std::distance(std::begin(values), std::end(values)));
    for (T* next = begin(); const auto& value : values) *next++ = value;
  }

  /// These draw as `plait::random` does with the key of `seed`. An integer type gets a normal value
  /// truncated.
  void fill_normal(double mean = 0, double deviation = 1,
                   std::uint64_t seed = 0) requires Element<T> {
    as_array() = random::normal(shape(), mean, deviation,
                                is_kind(dtype_of<T>, Kind::inexact) ? dtype_of<T> : float64,
                                random::key(seed));
  }
  void fill_uniform(Scalar low, Scalar high, std::uint64_t seed = 0) requires Element<T> {
    const Array key = random::key(seed);
    as_array() = std::is_integral_v<T> ? random::integers(shape(), low, high, dtype_of<T>, key)
                                       : random::uniform(shape(), low, high, dtype_of<T>, key);
  }
  void fill_boolean(double p = 0.5, std::uint64_t seed = 0) requires Element<T> {
    as_array() = random::bernoulli(p, shape(), random::key(seed));
  }

  /// A copy of the block from `starts` up to `limits`, made in time proportional to its size.
  HostArray slice(const Dims& starts, const Dims& limits) const {
    Shape sizes = limits;
    for (std::size_t axis = 0; axis < starts.size() && axis < sizes.size(); ++axis)
      sizes[axis] -= starts[axis];
    return gathered(detail::checked_block(layout_, starts, sizes));
  }
  /// Copies `block` in, with its first element at `starts`. Throws, and changes nothing, if it does
  /// not fit.
  void update_slice(const HostArray& block, const Dims& starts) {
    const T* next = block.begin();
    walk(detail::checked_block(layout_, starts, block.shape()),
         [&](Position, std::int64_t offset) { data()[offset] = *next++; });
  }
  /// Gives the same elements, in the same order, a new shape.
  void reshape(const Shape& new_shape) {
    detail::check_count("reshape", new_shape, size());
    layout_ = Layout::row_major(new_shape);
  }
  /// A copy with its axes in the given order, or else reversed.
  HostArray transposed(const Dims& axes = {}) const {
    return gathered(detail::checked_permutation(layout_, axes));
  }

  friend bool operator==(const HostArray& a, const HostArray& b) {
    bool is_equal = a.shape() == b.shape();
    for (std::int64_t i = 0; is_equal && i < a.size(); ++i) is_equal = a.data()[i] == b.data()[i];
    return is_equal;
  }

  std::size_t hash() const {
    std::size_t total = 0;
    const auto mix = [&]<class Part>(const Part& part) {
      total = (total ^ std::hash<Part>()(part)) * 0x100000001B3 + 1;
    };
    for (const std::int64_t extent : shape()) mix(extent);
    for (const T& element : *this) {
      if constexpr (Element<T> && !std::is_arithmetic_v<T>) {
        mix(Scalar(element).as<std::complex<double>>().real());
      } else {
        mix(element);
      }
    }
    return total;
  }

  /// The elements in nested brackets. One that is not a number needs an `operator<<`.
  friend std::string to_string(const HostArray& x) {
    std::ostringstream text;
    x.print(text, x.data(), 0);
    return text.str();
  }

 private:
  template <class F>
  static void walk(const Layout& layout, F f) {
    Odometer<1> at(layout.shape, {&layout.strides});
    for (std::int64_t left = layout.size(); left > 0; --left, at.advance())
      f(at.index(), layout.offset + at.offset());
  }

  template <class Self, class F>
  static void each_of(Self& self, F& f) {
    walk(self.layout_, [&](Position index, std::int64_t offset) { f(index, self.data()[offset]); });
  }

  template <class Self, class F>
  static auto first_error_of(Self& self, F& f) {
    Odometer<0> at(self.shape(), {});
    for (auto& element : self) {
      if (auto error = f(Position(at.index()), element)) return error;
      at.advance();
    }
    return decltype(f(Position(), *self.begin()))();
  }

  static T times(std::int64_t count, const T& step, const T& first) {
    if constexpr (Element<T> && !std::is_integral_v<T>) {
      using Wide =
          std::conditional_t<is_kind(dtype_of<T>, Kind::complex), std::complex<double>, double>;
      return static_cast<T>(Wide(first) + static_cast<double>(count) * Wide(step));
    } else {
      return static_cast<T>(first + step * static_cast<T>(count));
    }
  }

  HostArray gathered(const Layout& picked) const {
    HostArray result(picked.shape);
    T* next = result.begin();
    walk(picked, [&](Position, std::int64_t offset) { *next++ = data()[offset]; });
    return result;
  }

  void copy_in(const detail::Braces<T>& braces, int axis, T*& next) {
    if (axis == ndim() ? !braces.element : braces.element || braces.count != shape()[axis])
      throw ShapeError("HostArray: the lists are ragged");
    if (braces.element) *next++ = *braces.element;
    for (std::int64_t i = 0; i < braces.count; ++i) copy_in(braces.items[i], axis + 1, next);
  }

  void print(std::ostream& text, const T* first, int axis) const {
    if (axis < ndim()) {
      text << '[';
      for (std::int64_t i = 0; i < shape()[axis]; ++i) {
        if (i > 0) text << (axis + 1 == ndim() ? ", " : ",\n" + std::string(axis + 1, ' '));
        print(text, size() == 0 ? first : first + i * layout_.strides[axis], axis + 1);
      }
      text << ']';
    } else if constexpr (Element<T> && !std::is_same_v<T, char>) {
      text << detail::element_text(*first, dtype_of<T>);
    } else {
      text << *first;
    }
  }

  Layout layout_{{0}, {1}};
  /// Shared only with the arrays that `as_array` and `from_array` link to it.
  std::shared_ptr<T[]> elements_;
};

}  // namespace plait

template <class T>
struct std::hash<plait::HostArray<T>> {
  std::size_t operator()(const plait::HostArray<T>& x) const { return x.hash(); }
};
