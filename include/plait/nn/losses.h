#pragma once

// Losses, as PyTorch has them. `reduction` is "mean", "sum" or "none".

#include <string>

#include "plait/core/array.h"

namespace plait::nn {

struct ClassOptions {
  /// One for each class.
  Array weight{};
  /// A label that adds nothing to the loss, nor to the count that its mean divides by.
  std::int64_t ignore_index = -100;
  std::string reduction = "mean";
  /// Not for `nll_loss`.
  double label_smoothing = 0;
};

/// `logits` has the classes on axis 1, or on its only one. `target` has integer labels in the shape
/// of the other axes, or probabilities in that of `logits`. A label that is not a class throws.
PLAIT_API Array cross_entropy(const Array& logits, const Array& target,
                              const ClassOptions& options = {});
/// The same from log-probabilities and labels.
PLAIT_API Array nll_loss(const Array& log_probabilities, const Array& target,
                         const ClassOptions& options = {});

/// In these, the prediction and the target have one shape.
PLAIT_API Array mse_loss(const Array& x, const Array& target,
                         const std::string& reduction = "mean");
PLAIT_API Array l1_loss(const Array& x, const Array& target, const std::string& reduction = "mean");
PLAIT_API Array huber_loss(const Array& x, const Array& target,
                           const std::string& reduction = "mean", double delta = 1);
PLAIT_API Array smooth_l1_loss(const Array& x, const Array& target,
                               const std::string& reduction = "mean", double beta = 1);
/// From probabilities. Each log is -100 at least.
PLAIT_API Array binary_cross_entropy(const Array& x, const Array& target, const Array& weight = {},
                                     const std::string& reduction = "mean");
PLAIT_API Array binary_cross_entropy_with_logits(const Array& x, const Array& target,
                                                 const Array& weight = {},
                                                 const std::string& reduction = "mean",
                                                 const Array& pos_weight = {});
/// From log-probabilities `x`. "batchmean" divides the sum by the size of the first axis.
PLAIT_API Array kl_div(const Array& x, const Array& target, const std::string& reduction = "mean",
                       bool log_target = false);

}  // namespace plait::nn
