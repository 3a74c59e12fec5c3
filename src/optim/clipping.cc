#include "plait/optim/clipping.h"

#include "core/fail.h"
#include "ops/promotion.h"
#include "plait/ops/gradients.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"
#include "transforms/composite.h"

namespace plait::optim {

std::pair<std::vector<Array>, Array> clip_by_global_norm(const std::vector<Array>& gradients,
                                                         double max_norm) {
  if (!(max_norm >= 0)) fail<ValueError>("max_norm must be 0 or more, got {}", max_norm);
  const auto body = [](std::vector<Array> gradients, const Array& limit) {
    Array squares = float_argument(0);
    // Flat, so that the order of the sum does not depend on strides, which a checkpoint drops.
    for (const Array& x : gradients) {
      if (!x.is_null())
        squares =
            squares + sum(square(abs(astype(reshape(x, {x.size()}), widened(x.dtype()), false))));
    }
    const Array norm = sqrt(squares);
    const Array factor = minimum(limit / (norm + 1e-6), 1);
    for (Array& x : gradients) x = x.is_null() ? x : astype(x * factor, x.dtype(), false);
    return std::pair(gradients, norm);
  };
  return composite("clip_by_global_norm", body, gradients, float_argument(max_norm));
}

Array clip_grad_norm_(const std::vector<Array>& parameters, double max_norm) {
  const auto scope = no_grad();
  std::vector<Array> gradients;
  for (const Array& parameter : parameters)
    gradients.push_back(parameter.get_grad().value_or(Array()));
  const auto [clipped, norm] = clip_by_global_norm(gradients, max_norm);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!clipped[i].is_null()) parameters[i].set_grad(clipped[i]);
  }
  return norm;
}

void clip_grad_value_(const std::vector<Array>& parameters, double clip_value) {
  if (!(clip_value >= 0)) fail<ValueError>("clip_value must be 0 or more, got {}", clip_value);
  const auto scope = no_grad();
  for (const Array& parameter : parameters) {
    if (const std::optional<Array> gradient = parameter.get_grad())
      parameter.set_grad(clip(*gradient, -clip_value, clip_value));
  }
}

}  // namespace plait::optim
