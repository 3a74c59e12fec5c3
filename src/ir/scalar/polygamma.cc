#include "ir/scalar/polygamma.h"

#include <array>
#include <cmath>
#include <numbers>
#include <vector>

namespace plait::scalar {
namespace {

/// The nth derivative of cot(pi x). Each is a polynomial in the cotangent, as cot' = -(1 + cot^2).
double cotangent_derivative(int n, double x) {
  std::vector<double> terms{0, 1};
  for (int order = 0; order < n; ++order) {
    std::vector<double> next(terms.size() + 1);
    for (std::size_t power = 1; power < terms.size(); ++power) {
      const double slope = -std::numbers::pi * static_cast<double>(power) * terms[power];
      next[power - 1] += slope;
      next[power + 1] += slope;
    }
    terms = std::move(next);
  }
  const double cotangent = 1 / std::tan(std::numbers::pi * (x - std::round(x)));
  double sum = terms.back();
  for (std::size_t power = terms.size() - 1; power-- > 0;) sum = sum * cotangent + terms[power];
  return sum;
}

}  // namespace

// A negative x is reflected, and a small one is stepped up to
// where the asymptotic series reaches double precision.
double polygamma(int n, double x) {
  const double sign = n % 2 == 0 ? -1 : 1;
  if (x < 0) return -sign * polygamma(n, 1 - x) - std::numbers::pi * cotangent_derivative(n, x);

  const double factorial = std::tgamma(n + 1);
  double sum = 0;
  for (const int far = 16 + 2 * n; x < far; x += 1) sum += factorial * std::pow(x, -n - 1);
  sum += n == 0 ? -std::log(x) : factorial / n * std::pow(x, -n);
  sum += factorial / 2 * std::pow(x, -n - 1);
  constexpr std::array bernoulli{1. / 6,  -1. / 30,     1. / 42, -1. / 30,
                                 5. / 66, -691. / 2730, 7. / 6};
  double factor =
      factorial * (n + 1) / 2 * std::pow(x, -n - 2);  // (2k + n - 1)! / (2k)! / x^(2k + n)
  for (int k = 1; const double number : bernoulli) {
    sum += number * factor;
    factor *= (2.0 * k + n) * (2 * k + n + 1) / ((2 * k + 1) * (2 * k + 2) * x * x);
    ++k;
  }
  return sign * sum;
}

}  // namespace plait::scalar
