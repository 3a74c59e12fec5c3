#include "onnx/export/fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace plait::onnx {
namespace {

/// Consecutive sizes are traced up to this count, so they settle where such a quotient steps.
constexpr std::int64_t max_rounded_divisor = 11;

struct Candidate {
  Candidate(Term given, const std::vector<Series>& sizes)
      : term(std::move(given)), values(sizes[0].size(), 1) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      for (const std::int64_t factor : term.factors) values[i] *= sizes[factor][i];
      values[i] = (values[i] + term.shift) / term.divisor;
    }
  }

  Term term;
  Series values;
};

/// The products of up to `degree` sizes, the simplest first.
std::vector<Candidate> products(const std::vector<Series>& sizes, std::size_t degree) {
  std::vector<Candidate> found;
  for (std::int64_t i = 0; i < std::ssize(sizes); ++i) found.emplace_back(Term{{i}}, sizes);
  for (std::size_t next = 0; next < found.size() && found[next].term.factors.size() < degree;
       ++next) {
    for (std::int64_t i = found[next].term.factors.back(); i < std::ssize(sizes); ++i) {
      Term longer = found[next].term;
      longer.factors.push_back(i);
      found.emplace_back(longer, sizes);
    }
  }
  return found;
}

/// The formula with these coefficients, rounded, if one offset then suits every trace.
std::optional<IntegerFormula> checked(
    Series rest, const std::vector<std::pair<double, const Candidate*>>& terms) {
  IntegerFormula formula;
  for (const auto& [real, candidate] : terms) {
    if (!(std::abs(real) < 1e15) || std::llround(real) == 0) return std::nullopt;
    const std::int64_t coefficient =
        formula.terms.emplace_back(std::llround(real), candidate->term).first;
    for (std::size_t i = 0; i < rest.size(); ++i) rest[i] -= coefficient * candidate->values[i];
  }
  formula.offset = rest[0];
  return std::ranges::count(rest, rest[0]) == std::ssize(rest) ? std::optional(formula)
                                                               : std::nullopt;
}

/// The covariance of two series, times a constant, which least squares divides out.
double covariance(const Series& a, const Series& b) {
  double total = 0;
  for (std::size_t i = 1; i < a.size(); ++i)
    total += static_cast<double>(a[i] - a[0]) * static_cast<double>(b[i] - b[0]);
  return total;
}

std::optional<IntegerFormula> by_one(const Series& wanted, const Candidate& x) {
  return checked(wanted, {{covariance(wanted, x.values) / covariance(x.values, x.values), &x}});
}

std::optional<IntegerFormula> by_two(const Series& wanted, const Candidate& x, const Candidate& y) {
  const double xx = covariance(x.values, x.values);
  const double xy = covariance(x.values, y.values);
  const double yy = covariance(y.values, y.values);
  const double wx = covariance(wanted, x.values);
  const double wy = covariance(wanted, y.values);
  const double determinant = xx * yy - xy * xy;
  return checked(
      wanted, {{(wx * yy - wy * xy) / determinant, &x}, {(wy * xx - wx * xy) / determinant, &y}});
}

/// A quotient that leaves no remainder in any trace, or else the only rounded one that fits.
std::optional<IntegerFormula> by_quotient(const Series& wanted, const Candidate& x,
                                          const std::vector<Series>& sizes) {
  std::int64_t common = 0;
  for (const std::int64_t value : x.values) common = std::gcd(common, value);
  if (common > 1) {
    if (auto found = by_one(wanted, {{x.term.factors, 0, common}, sizes})) {
      // In lowest terms, so that it holds for as many other sizes as it can.
      auto& [coefficient, term] = found->terms[0];
      const std::int64_t shared = std::gcd(coefficient, common);
      coefficient /= shared;
      term.divisor /= shared;
      return found;
    }
  }
  std::vector<IntegerFormula> fits;
  for (std::int64_t divisor = 2; divisor <= max_rounded_divisor; ++divisor) {
    for (std::int64_t shift = 0; shift < divisor; ++shift) {
      if (auto found = by_one(wanted, {{x.term.factors, shift, divisor}, sizes}))
        fits.push_back(*found);
    }
  }
  return fits.size() == 1 ? std::optional(fits[0]) : std::nullopt;
}

}  // namespace

std::optional<IntegerFormula> fit_integers(const Series& wanted, const std::vector<Series>& sizes) {
  for (const Candidate& x : products(sizes, 3)) {
    if (auto found = by_one(wanted, x)) return found;
  }
  const std::vector<Candidate> simple = products(sizes, 2);
  for (auto y = simple.begin(); y != simple.end(); ++y) {
    for (auto x = simple.begin(); x != y; ++x) {
      if (auto found = by_two(wanted, *x, *y)) return found;
    }
  }
  for (const Candidate& x : simple) {
    if (auto found = by_quotient(wanted, x, sizes)) return found;
  }
  return std::nullopt;
}

std::optional<RealFormula> fit_reals(const std::vector<double>& wanted, double tolerance,
                                     const std::vector<Series>& sizes) {
  for (const Candidate& x : products(sizes, 3)) {
    for (const std::int64_t shift : {0, -1, 1}) {
      for (const double power : {1.0, -1.0, 0.5, -0.5}) {
        const auto factor = [&](std::size_t i) {
          return wanted[i] / std::pow(x.values[i] + shift, power);
        };
        std::size_t agreeing = 0;
        while (agreeing < wanted.size() && std::abs(factor(agreeing) / factor(0) - 1) <= tolerance)
          ++agreeing;
        if (agreeing == wanted.size())
          return RealFormula{factor(0), {x.term.factors, shift}, power};
      }
    }
  }
  return std::nullopt;
}

}  // namespace plait::onnx
