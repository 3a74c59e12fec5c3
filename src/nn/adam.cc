#include "plait/optim/adam.h"

#include "core/fail.h"
#include "plait/ops/creation.h"
#include "plait/ops/gradients.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "transforms/composite.h"

namespace plait::optim {
namespace {

using Arrays = std::vector<Array>;

void update(const Array& parameter, const Array& gradient, const Arrays& state, const Array& lr,
            const AdamOptions& options) {
  const Array& mean = state[0];
  const Array& mean_square = state[1];
  const Array& decay1 = state[2] *= options.beta1;
  const Array& decay2 = state[3] *= options.beta2;
  // Both corrections for bias are moved onto scalars.
  const Array correction = sqrt(1 - decay2);
  const Array step_size = astype(lr * correction / (1 - decay1), parameter.dtype());
  const Array eps = astype(options.eps * correction, parameter.dtype());

  mean.assign(options.beta1 * mean + (1 - options.beta1) * gradient);
  mean_square.assign(options.beta2 * mean_square + (1 - options.beta2) * square(gradient));
  parameter -= step_size * mean / (sqrt(mean_square) + eps);
}

}  // namespace

Adam::Adam(Arrays parameters, const AdamOptions& options)
    : options_(options), lr_(zeros({}, float64)), parameters_(std::move(parameters)) {
  const auto is_beta = [](double beta) { return beta >= 0 && beta < 1; };
  if (!is_beta(options.beta1) || !is_beta(options.beta2) || !(options.eps >= 0)) {
    fail<ValueError>("Adam: needs betas in [0, 1) and eps of 0 or more, got {}, {} and {}",
                     options.beta1, options.beta2, options.eps);
  }
  set_lr(options.lr);
  for (const Array& parameter : parameters_) {
    if (!is_kind(parameter.dtype(), Kind::floating))
      fail<TypeError>("Adam: needs floating parameters, got {}", parameter.type());
    state_.push_back(
        {zeros_like(parameter), zeros_like(parameter), ones({}, float64), ones({}, float64)});
  }
}

void Adam::step(const Arrays& gradients) const {
  if (gradients.size() != parameters_.size()) {
    fail<ValueError>("Adam: has {} parameters, but got {} gradients", parameters_.size(),
                     gradients.size());
  }
  const auto scope = no_grad();
  composite(
      "Adam",
      [](const Arrays& parameters, const Arrays& gradients, const std::vector<Arrays>& state,
         const Array& lr, double beta1, double beta2, double eps) {
        for (std::size_t i = 0; i < parameters.size(); ++i) {
          if (gradients[i].is_null()) continue;
          if (gradients[i].shape() != parameters[i].shape()) {
            fail<ShapeError>("parameter {} has shape {}, but its gradient has {}", i,
                             parameters[i].shape(), gradients[i].shape());
          }
          update(parameters[i], gradients[i], state[i], lr, {0, beta1, beta2, eps});
        }
      },
      parameters_, gradients, state_, lr_, options_.beta1, options_.beta2, options_.eps);
}

void Adam::step() const {
  Arrays gradients;
  for (const Array& parameter : parameters_)
    gradients.push_back(parameter.get_grad().value_or(Array()));
  step(gradients);
}

void Adam::zero_grad() const {
  for (const Array& parameter : parameters_) parameter.clear_grad();
}

double Adam::lr() const { return lr_.item<double>(); }

void Adam::set_lr(double lr) const {
  if (!(lr >= 0)) fail<ValueError>("Adam: needs a learning rate of 0 or more, got {}", lr);
  lr_.assign(lr);
}

}  // namespace plait::optim
