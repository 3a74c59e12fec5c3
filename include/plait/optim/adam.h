#pragma once

#include <vector>

#include "plait/core/array.h"

namespace plait::optim {

struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
};

/// Adam, as PyTorch has it. Its state is arrays that a step writes in place, so a step can be part
/// of a compiled function.
class PLAIT_API Adam {
 public:
  explicit Adam(std::vector<Array> parameters, const AdamOptions& options = {});

  /// Updates the parameters in place, from one gradient for each. A null gradient skips its
  /// parameter.
  void step(const std::vector<Array>& gradients) const;
  /// The same, from the gradients that `backward` left.
  void step() const;
  void zero_grad() const;

  double lr() const;
  /// Takes effect in compiled steps too, without a new trace.
  void set_lr(double lr) const;

 private:
  AdamOptions options_;
  Array lr_;
  std::vector<Array> parameters_;
  /// For each parameter: the running means of the gradient and of its square, and both betas to the
  /// power of its number of steps.
  std::vector<std::vector<Array>> state_;
};

}  // namespace plait::optim
