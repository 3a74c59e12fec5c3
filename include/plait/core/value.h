#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "plait/core/array.h"

namespace plait {

class Value;

/// An immutable sequence of values with a tag that says what it stands for, such as "list".
/// The header and the fields are one allocation, which copies share.
class PLAIT_API Tuple {
 public:
  /// Moves the fields in.
  Tuple(std::string_view tag, std::span<Value> fields);
  Tuple(std::string_view tag, std::initializer_list<Value> fields);

  std::string_view tag() const;
  std::size_t size() const;
  const Value* begin() const;
  const Value* end() const;
  /// Throws if there is no such field.
  const Value& operator[](std::size_t index) const;

 private:
  struct PLAIT_API Header : detail::Counted {
    static void destroy(Header* header);
    Value* fields() { return reinterpret_cast<Value*>(this + 1); }

    std::string tag;
    std::size_t size = 0;
    Header* next_to_destroy = nullptr;
  };
  static detail::Ref<Header> allocate(std::string_view tag, std::size_t capacity);

  detail::Ref<Header> header_;
};

/// An argument or result of a transformed function: none, a number, a string, an array or a tuple.
class PLAIT_API Value {
 public:
  Value() = default;
  Value(Element auto number) : content_(Scalar(number)) {}
  Value(Scalar number) : content_(number) {}
  Value(std::string text) : content_(std::move(text)) {}
  Value(const char* text) : content_(std::string(text)) {}
  Value(Array array) : content_(std::move(array)) {}
  Value(Tuple tuple) : content_(std::move(tuple)) {}

  bool is_none() const { return content_.index() == 0; }
  /// The content if it is a `T`: `Scalar`, `std::string`, `Array` or `Tuple`. Otherwise null.
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&content_);
  }
  /// The content. Throws if it is not a `T`.
  template <class T>
  const T& get() const {
    if (const T* content = get_if<T>()) return *content;
    fail_kind();
  }

 private:
  [[noreturn]] void fail_kind() const;

  std::variant<std::monostate, Scalar, std::string, Array, Tuple> content_;
};

/// What the transforms take and give: a function from a tuple of arguments to a value.
using Function = std::function<Value(const Tuple&)>;
/// A function of one value.
using UnaryFunction = std::function<Value(const Value&)>;

/// The arrays in a nested value, depth first.
PLAIT_API std::vector<Array> arrays_of(const Value& value);
/// The same nesting with each array replaced, in the order of `arrays_of`.
PLAIT_API Value map_arrays(const Value& value, const std::function<Value(const Array&)>& replace);

namespace detail {

/// Throws if a walk through nested tuples is too deep to go on.
PLAIT_API void check_nesting(int depth);

}  // namespace detail

inline std::string_view Tuple::tag() const { return header_->tag; }
inline std::size_t Tuple::size() const { return header_->size; }
inline const Value* Tuple::begin() const { return header_->fields(); }
inline const Value* Tuple::end() const { return begin() + size(); }

}  // namespace plait
