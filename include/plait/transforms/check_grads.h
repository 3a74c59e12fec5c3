#pragma once

#include "plait/transforms/convert.h"

namespace plait {

struct CheckOptions {
  int order = 2;
  bool forward = true;
  bool reverse = true;
  /// The step of the finite differences, and the error that is allowed. They default to what the
  /// dtype's precision suits. Use float64 for a sharp check.
  std::optional<double> eps{};
  std::optional<double> rtol{};
  std::optional<double> atol{};
};

namespace detail {
PLAIT_API void check_grads(const Function& f, const Tuple& arguments, const CheckOptions& options);
}

/// Compares the derivatives of `f` for each floating array with finite differences, along random
/// directions. Throws `GradientError` if one is wrong or missing.
template <class F, class... Args>
void check_grads(F f, const std::tuple<Args...>& arguments, const CheckOptions& options = {}) {
  detail::check_grads(detail::on_values<detail::Plain<Args>...>(f),
                      from_value<Tuple>(to_value(arguments)), options);
}

}  // namespace plait
