#pragma once

#include <functional>

#include "plait/optim/optimizer.h"

namespace plait::optim {

/// Sets the learning rate of each group that an optimiser has, from a count of steps. It is array
/// code, so `step` can be part of a compiled function. Copies are the same schedule.
class PLAIT_API Schedule {
 public:
  /// From the count and a group's first rate, both float64 arrays of no axes, gives the rate.
  using Curve = std::function<Array(const Array& count, const Array& initial)>;

  /// Sets the rates for a count of 0.
  Schedule(const Optimizer& optimizer, Curve curve);

  /// Call it after the optimiser's step, or after each epoch.
  void step() const;
  std::int64_t count() const { return count_.item<std::int64_t>(); }

  NamedArrays state_dict() const { return {{"count", count_}, {"initial_lrs", initial_}}; }
  /// The rates follow.
  void load_state_dict(const NamedArrays& state) const;

 private:
  void set_rates() const;

  Optimizer optimizer_;
  Curve curve_;
  Array count_;
  Array initial_;
};

// These have the closed forms of PyTorch's schedules of the same names.

struct PLAIT_API StepLR : Schedule {
  StepLR(const Optimizer& optimizer, std::int64_t step_size, double gamma = 0.1);
};

struct PLAIT_API MultiStepLR : Schedule {
  MultiStepLR(const Optimizer& optimizer, const std::vector<std::int64_t>& milestones,
              double gamma = 0.1);
};

struct ExponentialLR : StepLR {
  ExponentialLR(const Optimizer& optimizer, double gamma) : StepLR(optimizer, 1, gamma) {}
};

struct PLAIT_API LinearLR : Schedule {
  explicit LinearLR(const Optimizer& optimizer, double start_factor = 1.0 / 3,
                    double end_factor = 1, std::int64_t total_iters = 5);
};

/// It first climbs in a line for `warmup_steps`, which are among the `t_max`.
struct PLAIT_API CosineAnnealingLR : Schedule {
  CosineAnnealingLR(const Optimizer& optimizer, std::int64_t t_max, double eta_min = 0,
                    std::int64_t warmup_steps = 0);
};

/// `factor` takes the count, and gives what to multiply the first rate by.
struct PLAIT_API LambdaLR : Schedule {
  LambdaLR(const Optimizer& optimizer, const std::function<Array(const Array&)>& factor);
};

}  // namespace plait::optim
