#pragma once

// Conversion between `Value` and the C++ types that transforms take and give: arrays, numbers,
// strings, and vectors, tuples, pairs and string-keyed maps of those.

#include <map>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "plait/core/named_arrays.h"
#include "plait/core/value.h"

namespace plait {

/// Specialise this, with `to` and `from`, to pass a type of your own through transforms.
template <class T>
struct Convert;

template <class T>
Value to_value(const T& object) {
  return Convert<std::decay_t<const T>>::to(object);
}

template <class T>
T from_value(const Value& value) {
  return Convert<T>::from(value);
}

template <>
struct Convert<Value> {
  static Value to(const Value& value) { return value; }
  static Value from(const Value& value) { return value; }
};

template <>
struct Convert<Tuple> {
  static Value to(const Tuple& tuple) { return tuple; }
  static Tuple from(const Value& value) { return value.get<Tuple>(); }
};

/// A null array is none.
template <>
struct Convert<Array> {
  static Value to(const Array& array) { return array.is_null() ? Value() : Value(array); }
  static Array from(const Value& value) { return value.is_none() ? Array() : value.get<Array>(); }
};

template <>
struct Convert<Selection> : Convert<Array> {};

template <>
struct Convert<DType> {
  static Value to(DType dtype) { return static_cast<int>(dtype); }
  static DType from(const Value& value) { return static_cast<DType>(value.get<Scalar>().bits()); }
};

/// One axis is a number, which costs a call no allocation.
template <>
struct PLAIT_API Convert<Axes> {
  static Value to(const Axes& axes);
  static Axes from(const Value& value);
};

template <class T>
struct Convert<std::optional<T>> {
  static Value to(const std::optional<T>& item) { return item ? to_value(*item) : Value(); }
  static std::optional<T> from(const Value& value) {
    return value.is_none() ? std::nullopt : std::optional(from_value<T>(value));
  }
};

template <Element T>
struct Convert<T> {
  static Value to(T number) { return number; }
  static T from(const Value& value) { return value.get<Scalar>().as<T>(); }
};

template <>
struct Convert<std::string> {
  static Value to(const std::string& text) { return text; }
  static std::string from(const Value& value) { return value.get<std::string>(); }
};

template <>
struct Convert<const char*> : Convert<std::string> {
  static const char* from(const Value& value) { return value.get<std::string>().c_str(); }
};

template <class T>
struct Convert<std::vector<T>> {
  static Value to(const std::vector<T>& items) {
    std::vector<Value> fields;
    fields.reserve(items.size());
    for (const T& item : items) fields.push_back(to_value(item));
    return Tuple("list", fields);
  }
  static std::vector<T> from(const Value& value) {
    std::vector<T> items;
    for (const Value& field : value.get<Tuple>()) items.push_back(from_value<T>(field));
    return items;
  }
};

/// The fields of a "dict" are its keys and values in turn.
template <class T>
struct Convert<std::map<std::string, T>> {
  static Value to(const std::map<std::string, T>& items) {
    std::vector<Value> fields;
    for (const auto& [key, item] : items) fields.insert(fields.end(), {key, to_value(item)});
    return Tuple("dict", fields);
  }
  static std::map<std::string, T> from(const Value& value) {
    const auto& fields = value.get<Tuple>();
    std::map<std::string, T> items;
    for (std::size_t i = 0; i < fields.size(); i += 2)
      items.emplace(fields[i].get<std::string>(), from_value<T>(fields[i + 1]));
    return items;
  }
};

/// It is a "dict" too, and keeps its order.
template <>
struct PLAIT_API Convert<NamedArrays> {
  static Value to(const NamedArrays& items);
  static NamedArrays from(const Value& value);
};

/// Anything that `std::apply` takes.
template <class T>
requires requires { std::tuple_size<T>::value; }
struct Convert<T> {
  static Value to(const T& items) {
    return std::apply([](const auto&... item) { return Tuple("tuple", {to_value(item)...}); },
                      items);
  }
  static T from(const Value& value) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return T{from_value<std::tuple_element_t<I, T>>(value.get<Tuple>()[I])...};
    }
    (std::make_index_sequence<std::tuple_size_v<T>>());
  }
};

namespace detail {

/// `T` without qualifiers, and a subscript as the array that it is.
template <class T>
using Plain =
    std::conditional_t<std::is_base_of_v<Array, std::decay_t<T>>, Array, std::decay_t<const T>>;

template <class T, class Leaf>
struct Replace {
  using type = std::conditional_t<std::is_arithmetic_v<T> || std::is_same_v<T, Array>, Leaf, T>;
};

/// The nesting of `T`, with `Leaf` in the place of each array and number.
template <class T, class Leaf>
using Replaced = typename Replace<Plain<T>, Leaf>::type;

template <class T, class Leaf>
struct Replace<std::vector<T>, Leaf> {
  using type = std::vector<Replaced<T, Leaf>>;
};
template <class T, class Leaf>
struct Replace<std::map<std::string, T>, Leaf> {
  using type = std::map<std::string, Replaced<T, Leaf>>;
};
template <class A, class B, class Leaf>
struct Replace<std::pair<A, B>, Leaf> {
  using type = std::pair<Replaced<A, Leaf>, Replaced<B, Leaf>>;
};
template <class... Ts, class Leaf>
struct Replace<std::tuple<Ts...>, Leaf> {
  using type = std::tuple<Replaced<Ts, Leaf>...>;
};

/// `T` once its numbers have become arrays.
template <class T>
using Staged = Replaced<T, Array>;

/// `f` as a function on values, which it takes as the given types.
template <class... Parameters, class F>
Function on_values(F& f) {
  return [&f](const Tuple& arguments) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      if constexpr (std::is_void_v<std::invoke_result_t<F&, Parameters...>>) {
        f(from_value<Parameters>(arguments[I])...);
        return Value();
      } else {
        return to_value(f(from_value<Parameters>(arguments[I])...));
      }
    }
    (std::index_sequence_for<Parameters...>());
  };
}

/// The same for a function of one argument.
template <class Parameter, class F>
UnaryFunction on_value(F& f) {
  return [&f](const Value& argument) { return to_value(f(from_value<Parameter>(argument))); };
}

}  // namespace detail

}  // namespace plait
