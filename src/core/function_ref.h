#pragma once

#include <type_traits>
#include <utility>

namespace plait {

template <class Signature>
class FunctionRef;

/// A parameter that borrows any callable, without the allocation of `std::function`.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class F>
  requires std::is_invocable_r_v<Result, const F&, Args...> FunctionRef(const F& f)
      : callable_(&f), call_([](const void* callable, Args... args) -> Result {
          return (*static_cast<const F*>(callable))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace plait
