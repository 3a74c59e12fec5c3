#include <numbers>

#include "core/axes.h"
#include "nn/wide.h"
#include "plait/nn/functions.h"
#include "plait/ops/gradients.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"
#include "plait/routines/manipulation.h"

namespace plait::nn {
namespace {

/// Moves the greatest element to 0, where `exp` cannot overflow. Softmax does not depend on the
/// shift.
Array shifted(const Array& x, int axis) {
  return x.size() == 0 ? x : x - stop_gradient(max(x, axis, keepdims));
}

}  // namespace

Array gelu(const Array& x, const std::string& approximate) {
  using std::numbers::sqrt2;
  if (approximate == "none")
    return in_wide_floats(
        "gelu", [](const Array& x) { return x * (0.5 + 0.5 * erf(x * (1 / sqrt2))); }, x);
  if (approximate != "tanh")
    fail<ValueError>(R"(gelu: approximate must be "none" or "tanh", got "{}")", approximate);
  return in_wide_floats(
      "gelu",
      [](const Array& x) {
        constexpr double scale = sqrt2 * std::numbers::inv_sqrtpi;
        return x * (0.5 + 0.5 * tanh(x * (scale + 0.044715 * scale * square(x))));
      },
      x);
}

Array silu(const Array& x) {
  return in_wide_floats(
      "silu", [](const Array& x) { return x * sigmoid(x); }, x);
}

Array mish(const Array& x) {
  return in_wide_floats(
      "mish", [](const Array& x) { return x * tanh(softplus(x)); }, x);
}

Array leaky_relu(const Array& x, double negative_slope) {
  return in_wide_floats(
      "leaky_relu", [](const Array& x, double slope) { return where(x > 0, x, x * slope); }, x,
      negative_slope);
}

// Where a side is not chosen its input is made harmless too, or its gradient could be 0 * infinity.

Array elu(const Array& x, double alpha) {
  return in_wide_floats(
      "elu",
      [](const Array& x, double alpha) {
        return where(x > 0, x, alpha * expm1(where(x > 0, 0, x)));
      },
      x, alpha);
}

Array softplus(const Array& x, double beta, double threshold) {
  return in_wide_floats(
      "softplus",
      [](const Array& x, double beta, double threshold) {
        const Array scaled = x * beta;
        const Array is_linear = scaled > threshold;
        return where(is_linear, x, log1p(exp(where(is_linear, 0, scaled))) / beta);
      },
      x, beta, threshold);
}

Array selu(const Array& x) {
  return in_wide_floats(
      "selu", [](const Array& x) { return 1.0507009873554805 * elu(x, 1.6732632423543772); }, x);
}

Array logsigmoid(const Array& x) {
  return in_wide_floats(
      "logsigmoid",
      [](const Array& x) {
        const Array is_negative = x < 0;
        return where(is_negative, x, 0) - log1p(exp(where(is_negative, x, -x)));
      },
      x);
}

// Unlike `clip`, it has no gradient at its bounds.
Array hardtanh(const Array& x, double min_val, double max_val) {
  if (min_val > max_val)
    fail<ValueError>("hardtanh: min_val {} is over max_val {}", min_val, max_val);
  return in_wide_floats(
      "hardtanh",
      [](const Array& x, double low, double high) {
        return where(x <= low, low, where(x >= high, high, x));
      },
      x, min_val, max_val);
}

Array relu6(const Array& x) { return hardtanh(x, 0, 6); }

Array hardsigmoid(const Array& x) {
  return in_wide_floats(
      "hardsigmoid", [](const Array& x) { return relu6(x + 3) / 6; }, x);
}

Array hardswish(const Array& x) {
  return in_wide_floats(
      "hardswish", [](const Array& x) { return x * hardsigmoid(x); }, x);
}

Array glu(const Array& x, int axis) {
  return in_wide_floats(
      "glu",
      [](const Array& x, int axis) {
        const std::vector<Array> halves = split(x, 2, axis);
        return halves[0] * sigmoid(halves[1]);
      },
      x, axis);
}

Array softmax(const Array& x, int axis) {
  return in_wide_floats(
      "softmax",
      [](const Array& x, int axis) {
        const Array e = exp(shifted(x, axis));
        return e * (1 / sum(e, axis, keepdims));
      },
      x, normalize_axis("softmax", axis, x.ndim()));
}

Array log_softmax(const Array& x, int axis) {
  return in_wide_floats(
      "log_softmax",
      [](const Array& x, int axis) {
        const Array z = shifted(x, axis);
        // Apart from the 1 of the greatest element, a small sum keeps its digits.
        const Array is_greatest = astype(z == 0, z.dtype());
        return z - log1p(sum(exp(z) - is_greatest, axis, keepdims) +
                         (sum(is_greatest, axis, keepdims) - 1));
      },
      x, normalize_axis("log_softmax", axis, x.ndim()));
}

}  // namespace plait::nn
