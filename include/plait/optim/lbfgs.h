#pragma once

#include <functional>

#include "plait/optim/optimizer.h"

namespace plait::optim {

struct LbfgsOptions {
  /// The length that each line search starts from.
  double lr = 1;
  /// Iterations in one step.
  int max_iter = 20;
  /// A step ends once no element of the gradient is over the first of these, or once an iteration
  /// moves no parameter by more than the second.
  double tolerance_grad = 1e-7;
  double tolerance_change = 1e-9;
  int history_size = 20;
};

/// L-BFGS, with a line search for the Wolfe conditions. It branches on the loss, so a step cannot
/// be compiled, but the function that it calls can.
class PLAIT_API LBFGS : public Optimizer {
 public:
  explicit LBFGS(const std::vector<Array>& parameters, const LbfgsOptions& options = {});

  /// `closure` computes the loss, calls `backward` on it and gives it. The gradients are cleared
  /// before each call. Gives the loss that the step began with.
  Array step(const std::function<Array()>& closure) const;

 private:
  Array direction(const Array& gradient) const;
  void remember(const Array& move, const Array& change) const;

  LbfgsOptions options_;
  /// A ring of the last moves and changes in the gradient, and how many there have been.
  Array moves_;
  Array changes_;
  Array count_;
};

}  // namespace plait::optim
