#include "plait/optim/lbfgs.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "ops/promotion.h"
#include "plait/ops/gradients.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"
#include "plait/routines/contraction.h"

namespace plait::optim {
namespace {

double dot(const Array& a, const Array& b) { return vecdot(a, b).item<double>(); }
double largest(const Array& x) { return x.size() == 0 ? 0 : max(abs(x)).item<double>(); }

/// The loss as a function of all the parameters in one vector.
class Objective {
 public:
  struct Point {
    Array position;
    Array loss;
    double value;
    Array gradient;
  };

  Objective(std::vector<Array> parameters, const std::function<Array()>& closure, DType dtype)
      : parameters_(std::move(parameters)), closure_(closure), dtype_(dtype) {}

  Point here() const {
    for (const Array& parameter : parameters_) parameter.clear_grad();
    const auto scope = force_grad(BackpropId());
    const Array loss = stop_gradient(closure_());
    if (std::ranges::none_of(parameters_, [](const Array& x) { return x.get_grad().has_value(); }))
      fail<GradientError>("LBFGS: the closure left no gradient. It must call backward on the loss");
    return {flattened([](const Array& x) { return x; }), loss, loss.item<double>(),
            flattened([](const Array& x) { return x.get_grad() ? x.grad() : zeros_like(x); })};
  }

  void move_to(const Array& position) const {
    for (std::int64_t start = 0; const Array& parameter : parameters_) {
      const std::int64_t end = start + parameter.size();
      parameter.assign(reshape(position[Slice{std::exchange(start, end), end}], parameter.shape()));
    }
  }

  /// Doubles or bisects the length until the loss has fallen enough and the slope has eased. It
  /// leaves the parameters at the last point where the loss had, which may be `start`.
  Point search(const Point& start, const Array& direction, double length) const {
    const double slope = dot(start.gradient, direction);
    Point best = start;
    double low = 0;
    double high = INFINITY;
    for (int trial = 0; trial < 40; ++trial) {
      move_to(start.position + length * direction);
      const Point point = here();
      if (point.value <= start.value + 1e-4 * length * slope) {
        best = point;
        if (dot(point.gradient, direction) >= 0.9 * slope) return best;
        low = length;
      } else {
        high = length;
      }
      length = std::isinf(high) ? 2 * length : (low + high) / 2;
    }
    move_to(best.position);
    return best;
  }

 private:
  template <class F>
  Array flattened(F pick) const {
    std::vector<Array> parts;
    for (const Array& x : parameters_)
      parts.push_back(astype(reshape(stop_gradient(pick(x)), {x.size()}), dtype_, false));
    return concat(parts);
  }

  std::vector<Array> parameters_;
  const std::function<Array()>& closure_;
  DType dtype_;
};

}  // namespace

LBFGS::LBFGS(const std::vector<Array>& parameters, const LbfgsOptions& options)
    : Optimizer("LBFGS"), options_(options) {
  if (options.history_size < 1 || options.max_iter < 1)
    fail<ValueError>("LBFGS: needs a history_size and a max_iter of 1 or more");
  add_group(parameters, {{"lr", options.lr}}, nullptr, [](const Array&) { return NamedArrays(); });
  std::int64_t size = 0;
  DType dtype = float32;
  for (const Array& parameter : parameters) {
    size += parameter.size();
    dtype = promote_types(dtype, parameter.dtype());
  }
  if (is_kind(dtype, Kind::complex)) fail<TypeError>("LBFGS: needs real parameters");
  const DeviceScope scope(parameters[0].device());
  moves_ = zeros({options.history_size, size}, dtype);
  changes_ = zeros_like(moves_);
  count_ = zeros({}, int64);
  add_state({{"moves", moves_}, {"changes", changes_}, {"count", count_}});
}

// The two loops that apply the estimate of the inverse Hessian.
Array LBFGS::direction(const Array& gradient) const {
  const auto count = count_.item<std::int64_t>();
  Array result = -gradient;
  std::vector<std::tuple<Array, Array, double, double>> pairs;
  for (std::int64_t i = count; i-- > std::max<std::int64_t>(count - options_.history_size, 0);) {
    const Array move = moves_[i % options_.history_size];
    const Array change = changes_[i % options_.history_size];
    const double curvature = dot(move, change);
    const double share = dot(move, result) / curvature;
    result -= share * change;
    pairs.emplace_back(move, change, curvature, share);
  }
  if (count > 0)
    result *= std::get<2>(pairs[0]) / dot(std::get<1>(pairs[0]), std::get<1>(pairs[0]));
  for (auto pair = pairs.rbegin(); pair != pairs.rend(); ++pair) {
    const auto& [move, change, curvature, share] = *pair;
    result += (share - dot(change, result) / curvature) * move;
  }
  return result;
}

void LBFGS::remember(const Array& move, const Array& change) const {
  // Without positive curvature, the next direction might not go down.
  if (!(dot(move, change) > 1e-10 * dot(change, change))) return;
  const std::int64_t row = count_.item<std::int64_t>() % options_.history_size;
  moves_[row] = move;
  changes_[row] = change;
  count_ += 1;
}

Array LBFGS::step(const std::function<Array()>& closure) const {
  const auto scope = no_grad(BackpropId());
  const Objective objective(parameters(), closure, moves_.dtype());
  Objective::Point point = objective.here();
  Array first_loss = point.loss;
  for (int i = 0; i < options_.max_iter && largest(point.gradient) > options_.tolerance_grad; ++i) {
    const bool is_first = count_.item<std::int64_t>() == 0;
    const double length =
        lr() * (is_first ? std::min(1.0, 1 / sum(abs(point.gradient)).item<double>()) : 1);
    const Objective::Point before =
        std::exchange(point, objective.search(point, direction(point.gradient), length));
    const Array move = point.position - before.position;
    remember(move, point.gradient - before.gradient);
    if (largest(move) <= options_.tolerance_change) break;
  }
  return first_loss;
}

}  // namespace plait::optim
