#pragma once

// The functions that networks are made of. Names, layouts and defaults follow PyTorch's.

#include <string>

#include "plait/core/axes.h"
#include "plait/ops/operators.h"
#include "plait/ops/windows.h"

namespace plait::nn {

inline Array relu(const Array& x) { return detail::pointwise<"relu">(x); }
inline Array sigmoid(const Array& x) { return detail::pointwise<"sigmoid">(x); }

/// `approximate` is "none" for the exact form, or "tanh".
PLAIT_API Array gelu(const Array& x, const std::string& approximate = "none");

PLAIT_API Array softmax(const Array& x, int axis = -1);
PLAIT_API Array log_softmax(const Array& x, int axis = -1);

/// `x @ weight.T + bias`, for a weight of shape (outputs, inputs).
PLAIT_API Array linear(const Array& x, const Array& weight, const Array& bias = {});

/// Normalises over the axes from `axis` on, then scales and shifts.
PLAIT_API Array layer_norm(const Array& x, const Array& weight = {}, const Array& bias = {},
                           int axis = -1, double eps = 1e-5);

/// Normalises each channel (axis 1) by the given statistics, then scales and shifts it.
PLAIT_API Array batch_norm(const Array& x, const Array& running_mean, const Array& running_var,
                           const Array& weight = {}, const Array& bias = {}, double eps = 1e-5);

/// The mean negative log-likelihood of integer `labels`. `logits` has the classes on axis 1, and
/// otherwise the labels' shape. A label that is not a class throws.
PLAIT_API Array cross_entropy(const Array& logits, const Array& labels);

}  // namespace plait::nn
