#pragma once

#include <functional>
#include <tuple>
#include <utility>

#include "plait/transforms/convert.h"

namespace plait {

/// `f(primals)` and its gradient, which is nested as `primals` is. `f` returns a floating array of
/// no axes or, with `has_aux`, a tuple of that and anything else.
PLAIT_API std::pair<Value, Value> value_and_gradient(const std::function<Value(const Value&)>& f,
                                                     const Value& primals, bool has_aux = false);

namespace detail {

/// Where `I` stands among `Chosen`, or their count.
template <std::size_t I, std::size_t... Chosen>
constexpr std::size_t place_among() {
  std::size_t place = 0;
  static_cast<void>(((Chosen != I && ++place != 0) && ...));
  return place;
}

template <std::size_t... Chosen, class F, class... Args>
auto differentiate(const F& f, const Args&... arguments) {
  const auto all = std::tie(arguments...);
  using Primals = std::tuple<std::tuple_element_t<Chosen, std::tuple<Args...>>...>;
  using Result = std::decay_t<std::invoke_result_t<const F&, const Args&...>>;

  const auto call = [&]<std::size_t... I>(const Primals& tracked, std::index_sequence<I...>) {
    const auto argument = [&]<std::size_t J>(
        std::integral_constant<std::size_t, J>) -> const auto& {
      if constexpr (constexpr std::size_t place = place_among<J, Chosen...>();
                    place < sizeof...(Chosen)) {
        return std::get<place>(tracked);
      } else {
        return std::get<J>(all);
      }
    };
    return to_value(f(argument(std::integral_constant<std::size_t, I>())...));
  };
  const auto [value, gradients] = value_and_gradient(
      [&](const Value& tracked) {
        return call(from_value<Primals>(tracked), std::index_sequence_for<Args...>());
      },
      to_value(Primals(std::get<Chosen>(all)...)), !std::is_base_of_v<Array, Result>);
  if constexpr (sizeof...(Chosen) == 1) {
    return std::pair(from_value<Result>(value), std::get<0>(from_value<Primals>(gradients)));
  } else {
    return std::pair(from_value<Result>(value), from_value<Primals>(gradients));
  }
}

}  // namespace detail

/// A function that gives the pair of `f`'s result and its gradient. That is for the first argument,
/// or for a tuple of several, as in `value_and_grad<0, 2>(f)`. `f` returns an array of no axes, or
/// a pair or tuple that starts with one.
template <std::size_t First = 0, std::size_t... Others, class F>
auto value_and_grad(F f) {
  return [f = std::move(f)](const auto&... arguments) {
    return detail::differentiate<First, Others...>(f, arguments...);
  };
}

/// The same, but it gives the gradient alone.
template <std::size_t First = 0, std::size_t... Others, class F>
auto grad(F f) {
  return [both = value_and_grad<First, Others...>(std::move(f))](const auto&... arguments) {
    return both(arguments...).second;
  };
}

}  // namespace plait
