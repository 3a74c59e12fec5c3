#pragma once

// Branches and loops that can be compiled, batched and differentiated. Their functions are traced,
// and may capture arrays and write to them. Plain numbers in a carry or a result become arrays.

#include "plait/transforms/convert.h"

namespace plait {

struct ScanOptions {
  /// The number of steps, where there are no arrays to step along.
  std::optional<std::int64_t> length{};
  bool reverse = false;
};

namespace detail {
PLAIT_API Value cond(const Value& condition, const std::function<Value()>& if_true,
                     const std::function<Value()>& if_false);
PLAIT_API Value while_loop(const UnaryFunction& condition, const UnaryFunction& body,
                           const Value& initial, std::optional<std::int64_t> max_steps);
PLAIT_API std::pair<Value, Value> scan(const std::function<Value(const Value&, const Value&)>& f,
                                       const Value& initial, const Value& xs,
                                       const ScanOptions& options);
PLAIT_API Value checkpoint(const std::function<Value()>& f);
}  // namespace detail

/// `condition ? if_true(operands...) : if_false(operands...)`. Both give the same shapes and
/// dtypes.
template <class Condition, class T, class F, class... Operands>
auto cond(const Condition& condition, T if_true, F if_false, const Operands&... operands) {
  return from_value<detail::Staged<std::invoke_result_t<T&, const Operands&...>>>(detail::cond(
      to_value(condition), [&] { return to_value(if_true(operands...)); },
      [&] { return to_value(if_false(operands...)); }));
}

/// `while (condition(carry)) carry = body(carry)`, for `max_steps` at most. A gradient needs that
/// bound, and keeps that many carries.
template <class Condition, class Body, class Initial>
auto while_loop(Condition condition, Body body, const Initial& initial,
                std::optional<std::int64_t> max_steps = {}) {
  using Carry = detail::Staged<Initial>;
  return from_value<Carry>(detail::while_loop(detail::on_value<Carry>(condition),
                                              detail::on_value<Carry>(body), to_value(initial),
                                              max_steps));
}

/// Steps along the first axis of `xs`. `f(carry, x)` gives the pair of the next carry and an
/// output. The result is the last carry and the outputs, stacked. A null `Array` stands for no `xs`
/// or output.
template <class F, class Initial, class Xs>
auto scan(F f, const Initial& initial, const Xs& xs, const ScanOptions& options = {}) {
  using Carry = detail::Staged<Initial>;
  using Output =
      detail::Staged<std::tuple_element_t<1, std::invoke_result_t<F&, Carry, detail::Plain<Xs>>>>;
  const auto step = [&](const Value& carry, const Value& x) {
    return to_value(f(from_value<Carry>(carry), from_value<detail::Plain<Xs>>(x)));
  };
  const auto [last, outputs] = detail::scan(step, to_value(initial), to_value(xs), options);
  return std::pair(from_value<Carry>(last), from_value<Output>(outputs));
}

/// A function that does what `f` does, but whose gradient computes `f`'s intermediate values again,
/// so that none is kept. Random numbers come out the same.
template <class F>
auto checkpoint(F f) {
  return [f = std::move(f)](const auto&... arguments) {
    return from_value<detail::Plain<decltype(f(arguments...))>>(
        detail::checkpoint([&] { return to_value(f(arguments...)); }));
  };
}

}  // namespace plait
