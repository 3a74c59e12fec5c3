#pragma once

// The functions that networks are made of. Names, layouts and defaults follow PyTorch's. A null
// array stands for an argument that is left out.

#include <optional>
#include <string>

#include "plait/ops/pointwise.h"
#include "plait/ops/windows.h"

namespace plait::nn {

// Activations

inline Array relu(const Array& x) { return detail::pointwise<"relu">(x); }
inline Array sigmoid(const Array& x) { return detail::pointwise<"sigmoid">(x); }
/// `approximate` is "none" for the exact form, or "tanh".
PLAIT_API Array gelu(const Array& x, const std::string& approximate = "none");
PLAIT_API Array silu(const Array& x);
PLAIT_API Array mish(const Array& x);
PLAIT_API Array leaky_relu(const Array& x, double negative_slope = 0.01);
PLAIT_API Array elu(const Array& x, double alpha = 1);
PLAIT_API Array selu(const Array& x);
/// `log(1 + exp(beta x)) / beta`, or `x` itself where `beta x` is over the threshold.
PLAIT_API Array softplus(const Array& x, double beta = 1, double threshold = 20);
PLAIT_API Array logsigmoid(const Array& x);
PLAIT_API Array hardtanh(const Array& x, double min_val = -1, double max_val = 1);
PLAIT_API Array relu6(const Array& x);
PLAIT_API Array hardsigmoid(const Array& x);
PLAIT_API Array hardswish(const Array& x);
/// The first half of an axis, times the sigmoid of the second.
PLAIT_API Array glu(const Array& x, int axis = -1);
PLAIT_API Array softmax(const Array& x, int axis = -1);
PLAIT_API Array log_softmax(const Array& x, int axis = -1);

// Layers

/// `x @ weight.T + bias`, for a weight of shape (outputs, inputs).
PLAIT_API Array linear(const Array& x, const Array& weight, const Array& bias = {});
/// The rows of `weight` at `indices`, which must not be negative. The row at `padding_idx` gets no
/// gradient.
PLAIT_API Array embedding(const Array& indices, const Array& weight,
                          std::optional<std::int64_t> padding_idx = {});
/// int64, with a new last axis.
PLAIT_API Array one_hot(const Array& indices, std::int64_t num_classes);
/// Zeroes each element with probability `p`, and scales the rest to keep the mean.
PLAIT_API Array dropout(const Array& x, double p = 0.5, bool training = true,
                        const Array& key = {});
/// Pools each spatial axis to a size, in windows that may differ by one and overlap.
PLAIT_API Array adaptive_avg_pool(const Array& x, const Dims& output_size);
PLAIT_API Array adaptive_max_pool(const Array& x, const Dims& output_size);

// Norms. Each then scales by `weight` and shifts by `bias`.

/// Normalises over the axes from `axis` on.
PLAIT_API Array layer_norm(const Array& x, const Array& weight = {}, const Array& bias = {},
                           int axis = -1, double eps = 1e-5);
/// The same by the root mean square, with no centring. `eps` defaults to the dtype's epsilon.
PLAIT_API Array rms_norm(const Array& x, const Array& weight = {}, int axis = -1,
                         std::optional<double> eps = {});
/// Normalises each group of channels (axis 1) of each example.
PLAIT_API Array group_norm(const Array& x, std::int64_t num_groups, const Array& weight = {},
                           const Array& bias = {}, double eps = 1e-5);

struct BatchNormOptions {
  /// Whether to use the statistics of the batch, and move the running ones towards them.
  bool training = false;
  double momentum = 0.1;
  double eps = 1e-5;
};

/// Normalises each channel (axis 1).
PLAIT_API Array batch_norm(const Array& x, const Array& running_mean, const Array& running_var,
                           const Array& weight = {}, const Array& bias = {},
                           const BatchNormOptions& options = {});

}  // namespace plait::nn
