#pragma once

// Derivatives of functions. Each is for the first argument, or for a tuple of several, as in
// `grad<0, 2>(f)`. The gradient for a complex number z is dL/d(Re z) + i dL/d(Im z).

#include <functional>
#include <tuple>
#include <utility>

#include "plait/transforms/convert.h"

namespace plait {

namespace detail {

/// With `has_aux`, `f` gives a tuple that starts with the loss.
PLAIT_API std::pair<Value, Value> value_and_grad(const UnaryFunction& f, const Value& primals,
                                                 bool has_aux);
PLAIT_API std::pair<Value, Value> jvp(const UnaryFunction& f, const Value& primals,
                                      const Value& tangents);
PLAIT_API std::pair<Value, UnaryFunction> vjp(const UnaryFunction& f, const Value& primals);
/// It is nested as the result is, with the nesting of `primals` in the place of each array.
PLAIT_API Value jacobian(const UnaryFunction& f, const Value& primals, bool is_forward);

/// Where `I` stands among `Chosen`, or their count.
template <std::size_t I, std::size_t... Chosen>
constexpr std::size_t place_among() {
  std::size_t place = 0;
  static_cast<void>(((Chosen != I && ++place != 0) && ...));
  return place;
}

/// A call, seen as one of a function of the chosen arguments alone: one of them, or a tuple.
template <class F, class Arguments, std::size_t... Chosen>
struct Partial {
  using All = std::tuple<Plain<std::tuple_element_t<Chosen, Arguments>>...>;
  using Primals = std::conditional_t<sizeof...(Chosen) == 1, std::tuple_element_t<0, All>, All>;
  using Result = Plain<decltype(std::apply(std::declval<const F&>(), std::declval<Arguments>()))>;

  Value primals() const { return to_value(Primals{std::get<Chosen>(arguments)...}); }

  Value operator()(const Value& value) const {
    const All tracked{from_value<Primals>(value)};
    const auto argument = [&]<std::size_t I>(
        std::integral_constant<std::size_t, I>) -> const auto& {
      if constexpr (constexpr std::size_t place = place_among<I, Chosen...>();
                    place < sizeof...(Chosen)) {
        return std::get<place>(tracked);
      } else {
        return std::get<I>(arguments);
      }
    };
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return to_value(f(argument(std::integral_constant<std::size_t, I>())...));
    }
    (std::make_index_sequence<std::tuple_size_v<Arguments>>());
  }

  const F& f;
  Arguments arguments;
};

template <bool IsForward, std::size_t... Chosen, class F>
auto jacobian_of(F f) {
  return [f = std::move(f)]<class... Args>(const Args&... arguments) {
    using Call = Partial<F, std::tuple<const Args&...>, Chosen...>;
    const Call call{f, {arguments...}};
    return from_value<Replaced<typename Call::Result, typename Call::Primals>>(
        jacobian(call, call.primals(), IsForward));
  };
}

}  // namespace detail

/// A function that gives the pair of `f`'s result and its gradient. `f` returns an array of no
/// axes, or a pair or tuple that starts with one.
template <std::size_t First = 0, std::size_t... Others, class F>
auto value_and_grad(F f) {
  return [f = std::move(f)]<class... Args>(const Args&... arguments) {
    using Call = detail::Partial<F, std::tuple<const Args&...>, First, Others...>;
    using Result = typename Call::Result;
    const Call call{f, {arguments...}};
    const auto [value, gradient] =
        detail::value_and_grad(call, call.primals(), !std::is_same_v<Result, Array>);
    return std::pair(from_value<Result>(value), from_value<typename Call::Primals>(gradient));
  };
}

/// The same, but it gives the gradient alone.
template <std::size_t First = 0, std::size_t... Others, class F>
auto grad(F f) {
  return [both = value_and_grad<First, Others...>(std::move(f))](const auto&... arguments) {
    return both(arguments...).second;
  };
}

/// The pair of `f(primal)` and its derivative along `tangent`. For several arguments, let `f` take
/// a tuple.
template <class F, class T>
auto jvp(F f, const T& primal, const std::type_identity_t<detail::Plain<T>>& tangent) {
  using Result = detail::Staged<std::invoke_result_t<F&, detail::Plain<T>>>;
  const auto [result, moved] =
      detail::jvp(detail::on_value<detail::Plain<T>>(f), to_value(primal), to_value(tangent));
  return std::pair(from_value<Result>(result), from_value<Result>(moved));
}

/// The pair of `f(primal)` and a function from a gradient of that to the gradient of `primal`,
/// which can be called many times.
template <class F, class T>
auto vjp(F f, const T& primal) {
  using Result = detail::Staged<std::invoke_result_t<F&, detail::Plain<T>>>;
  auto both = detail::vjp(detail::on_value<detail::Plain<T>>(f), to_value(primal));
  return std::pair(from_value<Result>(both.first),
                   [pull_back = std::move(both.second)](const Result& gradient) {
                     return from_value<detail::Plain<T>>(pull_back(to_value(gradient)));
                   });
}

/// A function that gives every partial derivative of `f`, with the axes of its result and then
/// those of its argument. It takes one batched pass: backward, or with `jacfwd` forward, which is
/// cheaper when the argument is the smaller.
template <std::size_t First = 0, std::size_t... Others, class F>
auto jacobian(F f) {
  return detail::jacobian_of<false, First, Others...>(std::move(f));
}

template <std::size_t First = 0, std::size_t... Others, class F>
auto jacfwd(F f) {
  return detail::jacobian_of<true, First, Others...>(std::move(f));
}

template <std::size_t First = 0, std::size_t... Others, class F>
auto hessian(F f) {
  return jacfwd<First, Others...>(jacobian<First, Others...>(std::move(f)));
}

}  // namespace plait
