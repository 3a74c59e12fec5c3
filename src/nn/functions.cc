#include "plait/nn/functions.h"

#include <numbers>

#include "core/axes.h"
#include "ops/promotion.h"
#include "plait/ops/gradients.h"
#include "plait/ops/matmul.h"
#include "plait/ops/movement.h"
#include "plait/ops/reduction.h"
#include "transforms/composite.h"

namespace plait::nn {
namespace {

/// Moves the greatest element to 0, where `exp` cannot overflow. Softmax does not depend on the
/// shift.
Array shifted(const Array& x, int axis) {
  return x.size() == 0 ? x : x - stop_gradient(max(x, axis, keepdims));
}

/// A composite that computes a narrow float in float32, and rounds to it once.
template <class Body, class... Args>
Array in_wide_floats(const char* name, Body, const Array& x, const Args&... arguments) {
  return composite(
      name,
      [](const Array& narrow, const Args&... rest) {
        const DType wide = widened(narrow.dtype());
        const Array result = Body()(astype(narrow, wide, false), rest...);
        return wide == narrow.dtype() ? result : astype(result, narrow.dtype());
      },
      x, arguments...);
}

}  // namespace

Array gelu(const Array& x, const std::string& approximate) {
  using std::numbers::sqrt2;
  if (approximate == "none") {
    return in_wide_floats(
        "gelu", [](const Array& x) { return x * (0.5 + 0.5 * erf(x * (1 / sqrt2))); }, x);
  }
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
        return z - log(sum(exp(z), axis, keepdims));
      },
      x, normalize_axis("log_softmax", axis, x.ndim()));
}

Array linear(const Array& x, const Array& weight, const Array& bias) {
  if (weight.ndim() != 2 || x.ndim() == 0 || x.shape(-1) != weight.shape(1)) {
    fail<ShapeError>(
        "linear: an input of {} does not fit a weight of {}, which is (outputs, inputs)", x.shape(),
        weight.shape());
  }
  const Array product = matmul(x, matrix_transpose(weight));
  return bias.is_null() ? product : product + bias;
}

Array layer_norm(const Array& x, const Array& weight, const Array& bias, int axis, double eps) {
  return in_wide_floats(
      "layer_norm",
      [](const Array& x, const Array& weight, const Array& bias, int axis, double eps) {
        const Dims all = all_axes(x.ndim());
        const Dims axes(all.begin() + axis, all.end());
        const Array centred = x - mean(x, axes, keepdims);
        Array y = centred * (1 / sqrt(mean(square(centred), axes, keepdims) + eps));
        if (!weight.is_null()) y = y * weight;
        return bias.is_null() ? y : y + bias;
      },
      x, weight, bias, normalize_axis("layer_norm", axis, x.ndim()), eps);
}

Array batch_norm(const Array& x, const Array& running_mean, const Array& running_var,
                 const Array& weight, const Array& bias, double eps) {
  if (x.ndim() < 2)
    fail<ShapeError>("batch_norm: needs a shape of (batch, channels, ...), got {}", x.shape());
  return in_wide_floats(
      "batch_norm",
      [](const Array& x, const Array& mean, const Array& variance, const Array& weight,
         const Array& bias, double eps) {
        const auto by_channel = [&](const Array& values) {
          Shape shape{x.shape(1)};
          if (values.shape() != shape)
            fail<ShapeError>("needs one value for each channel of {}, got {}", x.shape(),
                             values.shape());
          shape.resize(x.ndim() - 1, 1);
          return reshape(values, shape);
        };
        const Array deviation = sqrt(by_channel(variance) + eps);
        const Array y = (x - by_channel(mean)) *
                        (weight.is_null() ? 1 / deviation : by_channel(weight) / deviation);
        return bias.is_null() ? y : y + by_channel(bias);
      },
      x, running_mean, running_var, weight, bias, eps);
}

Array cross_entropy(const Array& logits, const Array& labels) {
  Shape expected = logits.shape();
  if (logits.ndim() >= 2) expected.erase(expected.begin() + 1);
  if (logits.ndim() < 2 || labels.shape() != expected) {
    fail<ShapeError>("cross_entropy: logits of {} do not fit labels of {}", logits.shape(),
                     labels.shape());
  }
  return in_wide_floats(
      "cross_entropy",
      [](const Array& logits, const Array& labels) {
        // An index may count from the end, but a label may not: move the negative ones out of
        // range.
        const Array wide =
            is_kind(labels.dtype(), Kind::integer) ? astype(labels, int64, false) : labels;
        const Array classes = where(wide < 0, wide - logits.shape(1), wide);
        return -mean(take_along_axis(log_softmax(logits, 1), expand_dims(classes, 1), 1));
      },
      logits, labels);
}

}  // namespace plait::nn
