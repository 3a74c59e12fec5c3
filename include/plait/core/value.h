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
class Tuple;

/// What the transforms take and give: a function from a tuple of arguments to a value.
using Function = std::function<Value(const Tuple&)>;

/// An immutable sequence of values with a tag that says what it stands for, such as "list".
/// The header and the fields are one allocation, which copies share.
class PLAIT_API Tuple {
 public:
  Tuple(std::string_view tag, std::initializer_list<Value> fields);
  /// From a range of whatever a `Value` can be made of.
  template <class Range>
  requires requires(Range range) { std::size(range); }
  Tuple(std::string_view tag, const Range& fields) : header_(allocate(tag, std::size(fields))) {
    for (const auto& field : fields) append(field);
  }
  template <class... Fields>
  static Tuple of(std::string_view tag, Fields&&... fields) {
    Tuple tuple(allocate(tag, sizeof...(Fields)));
    (tuple.append(std::forward<Fields>(fields)), ...);
    return tuple;
  }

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
  explicit Tuple(detail::Ref<Header> header) : header_(std::move(header)) {}
  template <class Field>
  void append(Field&& field);

  detail::Ref<Header> header_;
};

/// None, a number, a string, an array, a function or a tuple.
class PLAIT_API Value {
 public:
  // These are not inline, as a variant is slow to compile.
  Value();
  Value(Element auto number) : Value(Scalar(number)) {}
  Value(Scalar number);
  Value(std::string text);
  Value(const char* text);
  Value(Array array);
  Value(Tuple tuple);
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();
  /// Copies of the value share the function.
  static Value of_function(Function f);

  bool is_none() const { return content_.index() == 0; }
  /// The content if it is a `T`: `Scalar`, `std::string`, `Array`, `Function` or `Tuple`. Otherwise
  /// null.
  template <class T>
  const T* get_if() const {
    if constexpr (std::is_same_v<T, Function>) {
      const auto* shared = std::get_if<SharedFunction>(&content_);
      return shared ? shared->get() : nullptr;
    } else {
      return std::get_if<T>(&content_);
    }
  }
  /// The content. Throws if it is not a `T`.
  template <class T>
  const T& get() const {
    if (const T* content = get_if<T>()) return *content;
    fail_kind();
  }

 private:
  using SharedFunction = std::shared_ptr<const Function>;
  [[noreturn]] void fail_kind() const;

  std::variant<std::monostate, Scalar, std::string, Array, Tuple, SharedFunction> content_;
};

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

/// The size counts the fields that exist, so one that throws leaves a tuple that can be freed.
template <class Field>
void Tuple::append(Field&& field) {
  std::construct_at(header_->fields() + header_->size, std::forward<Field>(field));
  ++header_->size;
}

inline std::string_view Tuple::tag() const { return header_->tag; }
inline std::size_t Tuple::size() const { return header_->size; }
inline const Value* Tuple::begin() const { return header_->fields(); }
inline const Value* Tuple::end() const { return begin() + size(); }

}  // namespace plait
