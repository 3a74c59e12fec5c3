#pragma once

namespace plait::scalar {

/// Derivative n + 1 of log |gamma(x)|.
double polygamma(int n, double x);

}  // namespace plait::scalar
