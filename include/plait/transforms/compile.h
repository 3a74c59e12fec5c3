#pragma once

#include <memory>
#include <utility>

#include "plait/transforms/convert.h"

namespace plait {

/// The compiled forms of one function, one for each kind of arguments that it was called with. The
/// least recently used are dropped. Copies share them, and many threads may call at once.
class PLAIT_API PlanCache {
 public:
  static constexpr std::size_t capacity = 128;

  PlanCache();
  /// Runs `f(arguments)` as a plan, tracing `f` only if these arguments are of a new kind. Pass the
  /// same function each time.
  Value call(const Function& f, const Tuple& arguments) const;
  std::size_t size() const;
  void clear() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// An array that stands in for a plain float: a run-time input that adapts to the dtypes it meets.
PLAIT_API Array float_argument(double value);

/// Whether this thread's ops are being traced. A compiled function is then part of the outer graph.
PLAIT_API bool is_tracing();

namespace detail {

template <class T>
using AsInput = std::conditional_t<std::is_floating_point_v<T> || std::is_base_of_v<Array, T>,
                                   Array, std::decay_t<const T>>;

template <class Parameter, class T>
decltype(auto) pass_as(const T& argument) {
  if constexpr (std::is_floating_point_v<T> && std::is_same_v<Parameter, Array>) {
    return float_argument(argument);
  } else {
    return (argument);
  }
}

}  // namespace detail

/// What `compile` returns.
template <class F>
class Compiled {
 public:
  explicit Compiled(F f) : f_(std::make_shared<F>(std::move(f))) {}

  /// A float is a run-time input where `f` takes it as an `Array`. Where `f` takes it as a number,
  /// each new value is traced again, as each integer, bool or string is.
  template <class... Args>
  auto operator()(const Args&... arguments) const {
    if constexpr (std::is_invocable_v<F&, detail::AsInput<Args>...>) {
      return call<detail::AsInput<Args>...>(detail::pass_as<detail::AsInput<Args>>(arguments)...);
    } else {
      return call<std::decay_t<const Args>...>(arguments...);
    }
  }

  const PlanCache& plans() const { return plans_; }

 private:
  template <class... Parameters, class... Args>
  auto call(const Args&... arguments) const
      -> std::decay_t<std::invoke_result_t<F&, Parameters...>> {
    using Result = std::decay_t<std::invoke_result_t<F&, Parameters...>>;
    if (is_tracing()) return (*f_)(Parameters(arguments)...);
    const Value result = plans_.call(detail::on_values<Parameters...>(*f_),
                                     Tuple("tuple", {to_value(arguments)...}));
    if constexpr (!std::is_void_v<Result>) return from_value<Result>(result);
  }

  std::shared_ptr<F> f_;
  PlanCache plans_;
};

/// A function that does what `f` does, as fused kernels. It sees later writes to the arrays that
/// `f` captured, and `f` may write to those and to its arguments. Anything else that `f` captured
/// is fixed when it is traced.
template <class F>
Compiled<F> compile(F f) {
  return Compiled<F>(std::move(f));
}

}  // namespace plait
