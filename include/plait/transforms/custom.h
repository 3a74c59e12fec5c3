#pragma once

// Functions with derivatives of the user's own. Either rule serves both modes: the other is its
// transpose. A rule may be called long after its function, so it must own what it captures.

#include <memory>

#include "plait/transforms/convert.h"

namespace plait {

namespace detail {
using JvpRule = std::function<Value(const Tuple& primals, const Tuple& tangents)>;
using VjpRule = std::function<Value(const Value& residuals, const Value& gradient)>;

PLAIT_API Value custom_jvp(const Function& f, const JvpRule& rule, const Tuple& arguments);
PLAIT_API Value custom_vjp(const Function& f, const Function& forward, const VjpRule& backward,
                           const Tuple& arguments);
}  // namespace detail

/// `rule(primals..., tangents...)` gives the pair of `f`'s result and its tangent, and is linear in
/// the tangents.
template <class F, class Rule>
auto custom_jvp(F f, Rule rule) {
  return [f = std::move(f), rule = std::move(rule)]<class... Args>(const Args&... arguments) {
    const auto on_tuples = [rule](const Tuple& primals, const Tuple& tangents) {
      using Arguments = std::tuple<detail::Plain<Args>...>;
      return to_value(std::apply(
          rule, std::tuple_cat(from_value<Arguments>(primals), from_value<Arguments>(tangents))));
    };
    return from_value<detail::Staged<decltype(f(arguments...))>>(
        detail::custom_jvp(detail::on_values<detail::Plain<Args>...>(f), on_tuples,
                           Tuple("tuple", {to_value(arguments)...})));
  };
}

/// `forward(arguments...)` gives the pair of `f`'s result and some residuals. From those and the
/// result's gradient, `backward` gives the gradient of the only argument, or a tuple with one for
/// each. A null array is zero.
template <class F, class Forward, class Backward>
auto custom_vjp(F f, Forward forward, Backward backward) {
  return [f = std::move(f), forward = std::move(forward),
          backward = std::move(backward)]<class... Args>(const Args&... arguments) {
    using Result = detail::Staged<decltype(f(arguments...))>;
    using Residuals = detail::Plain<std::tuple_element_t<1, decltype(forward(arguments...))>>;
    const auto saving = [forward](const Tuple& given) {
      return detail::on_values<detail::Plain<Args>...>(forward)(given);
    };
    const auto rule = [backward](const Value& residuals, const Value& gradient) {
      const Value found =
          to_value(backward(from_value<Residuals>(residuals), from_value<Result>(gradient)));
      return sizeof...(Args) == 1 ? Tuple("tuple", {found}) : found;
    };
    return from_value<Result>(detail::custom_vjp(detail::on_values<detail::Plain<Args>...>(f),
                                                 saving, rule,
                                                 Tuple("tuple", {to_value(arguments)...})));
  };
}

}  // namespace plait
