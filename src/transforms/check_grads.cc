#include "plait/transforms/check_grads.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "ops/tape.h"
#include "plait/core/type_info.h"
#include "plait/ops/random.h"
#include "plait/ops/reduction.h"
#include "transforms/arrays.h"
#include "transforms/trees.h"

namespace plait {
namespace {

Array wide(const Array& x) {
  return astype(x, is_kind(x.dtype(), Kind::complex) ? complex128 : float64);
}

/// As if the arrays of each list were one vector of reals.
double dot(const Arrays& a, const Arrays& b) {
  double total = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!a[i].is_null() && !b[i].is_null())
      total += sum(real(conj(wide(a[i])) * wide(b[i]))).item<double>();
  }
  return total;
}

double norm(const Arrays& a) { return std::sqrt(dot(a, a)); }

/// `a + factor * b`.
Arrays moved(Arrays a, double factor, const Arrays& b) {
  for (std::size_t i = 0; i < a.size(); ++i)
    a[i] = sum_of(a[i], b[i].is_null() ? b[i] : factor * b[i]);
  return a;
}

class Checker {
 public:
  explicit Checker(const CheckOptions& options) : options_(options) {}

  /// `path` names the derivative that `f` is.
  void check(ArraysFunction f, const Arrays& x, int order, const std::string& path) {
    const Tape tape(x, {}, f);
    const auto scope = no_grad(tape.id());
    const Arrays steps = directions(x);
    const Arrays weights = directions(tape.results());
    for (std::size_t i = 0; i < x.size(); ++i) {
      Arrays step(x.size());
      step[i] = steps[i];
      compare(f, tape, x, step, weights, text("{} for array {}", path, i));
    }
    for (const Direction direction : {Direction::forward, Direction::reverse}) {
      const bool is_forward = direction == Direction::forward;
      if (order == 1 || !(is_forward ? options_.forward : options_.reverse)) continue;
      const auto derivative = [&](const Arrays& at) {
        return Tape(at, {}, f).derive(direction, is_forward ? steps : weights);
      };
      check(derivative, x, order - 1,
            text("derivative of the {}-mode {}", is_forward ? "forward" : "reverse", path));
    }
  }

 private:
  Arrays directions(const Arrays& like) {
    Arrays drawn;
    for (const Array& x : like)
      drawn.push_back(x.is_null() ? x
                                  : random::normal(x.shape(), 0, 1, x.dtype(), random::key(seed_++))
                                        .to_device(x.device()));
    return drawn;
  }

  void compare(ArraysFunction f, const Tape& tape, const Arrays& x, const Arrays& step,
               const Arrays& weights, const std::string& what) const {
    double eps = 0;
    for (const Array& array : joined(x, tape.results()))
      eps = std::max(eps, array.is_null() ? 0 : finfo(array.dtype()).eps);
    const double h = options_.eps.value_or(std::cbrt(eps));
    const Arrays rise = moved(f(moved(x, h, step)), -1, f(moved(x, -h, step)));
    const Arrays slope = moved(Arrays(rise.size()), 0.5 / h, rise);
    // The last two terms are the truncation and the rounding of a central difference.
    const double allowed =
        options_.rtol.value_or(100 * std::sqrt(eps)) * norm(slope) +
        options_.atol.value_or(100 * h * h + 10 * eps / h * norm(tape.results()));
    const auto require = [&](std::string_view mode, const Arrays& found, double error) {
      if (error <= allowed) return;
      fail<GradientError>(
          "check_grads: the {}-mode {} {}: it is {:.3g} from finite differences of size {:.3g}, "
          "where {:.3g} is allowed",
          mode, what, norm(found) == 0 ? "is missing" : "is wrong", error, norm(slope), allowed);
    };
    if (options_.reverse) {
      Arrays gradients = tape.derive(Direction::reverse, weights, Aftermath::kept);
      for (std::size_t i = 0; i < x.size(); ++i)
        gradients[i] = step[i].is_null() ? step[i] : gradients[i];
      require("reverse", gradients, std::abs(dot(gradients, step) - dot(weights, slope)));
    }
    if (options_.forward) {
      const Arrays tangents = tape.derive(Direction::forward, step, Aftermath::kept);
      require("forward", tangents, norm(moved(tangents, -1, slope)));
    }
  }

  const CheckOptions& options_;
  std::uint64_t seed_ = 0;
};

Arrays inexact_only(Arrays arrays) {
  std::erase_if(arrays, [](const Array& x) { return !is_kind(x.dtype(), Kind::inexact); });
  return arrays;
}

}  // namespace

void detail::check_grads(const Function& f, const Tuple& arguments, const CheckOptions& options) {
  const Arrays x = inexact_only(arrays_of(arguments));
  if (x.empty() || options.order < 1 || !(options.forward || options.reverse))
    fail<ValueError>("check_grads: needs a floating argument, an order of 1 or more, and a mode");
  const auto flat = [&](const Arrays& values) {
    Parts next(values);
    const auto replace = [&](const Array& array) {
      return is_kind(array.dtype(), Kind::inexact) ? next.next() : array;
    };
    Arrays results = inexact_only(
        arrays_of(with_numbers_as_arrays(f(map_arrays(arguments, replace).get<Tuple>()))));
    if (results.empty()) fail<TypeError>("check_grads: the function must return a floating array");
    return results;
  };
  Checker(options).check(flat, x, options.order, "derivative");
}

}  // namespace plait
