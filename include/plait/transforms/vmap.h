#pragma once

#include "plait/transforms/convert.h"

namespace plait {

namespace detail {
/// The axes are nested as the arguments and the result are, as far as they go.
PLAIT_API Value vmap(const Function& f, const Tuple& arguments, const Value& in_axes,
                     const Value& out_axes, std::optional<std::int64_t> lanes = {});
}  // namespace detail

/// A function that maps `f` over an axis of its arguments, as batched ops and not as a loop.
/// `in_axes` has the axis of each argument, or `std::nullopt` for one that is passed whole. With
/// none given, all are mapped over their first. `f` is traced, as for `compile`.
template <class F>
auto vmap(F f, std::vector<std::optional<int>> in_axes = {}, int out_axis = 0) {
  return [f = std::move(f), in_axes = std::move(in_axes),
          out_axis]<class... Args>(const Args&... arguments) {
    using Result = detail::Staged<std::invoke_result_t<const F&, detail::Plain<Args>...>>;
    return from_value<Result>(detail::vmap(
        detail::on_values<detail::Plain<Args>...>(f), Tuple("tuple", {to_value(arguments)...}),
        in_axes.empty() ? Value(0) : to_value(in_axes), out_axis));
  };
}

}  // namespace plait
