#pragma once

// Windows that slide over images of shape (batch, channels, space...), with one to three spatial
// axes. Results have that shape too, but lie channels-last in memory.

#include "plait/core/array.h"

namespace plait::nn {

/// `stride` and `dilation` have one entry for all spatial axes, or one for each. So has `padding`,
/// which may instead list the start of each axis and then the end of each.
struct ConvOptions {
  Dims stride{1};
  Dims padding{0};
  Dims dilation{1};
  std::int64_t groups = 1;
  /// For the transpose alone: how much longer each axis of the result is than it need be.
  Dims output_padding{0};
  /// For the convolution alone, with strides of 1: whether to pad so that the size stays.
  bool pads_to_same = false;
};

/// Cross-correlation with a weight of shape (output channels, channels / groups, window...).
PLAIT_API Array conv(const Array& x, const Array& weight, const Array& bias = {},
                     const ConvOptions& options = {});

/// Its transpose, with a weight of shape (channels, output channels / groups, window...).
PLAIT_API Array conv_transpose(const Array& x, const Array& weight, const Array& bias = {},
                               const ConvOptions& options = {});

/// As `ConvOptions`, but an empty stride is the window's size.
struct PoolOptions {
  Dims stride{};
  Dims padding{0};
  Dims dilation{1};
  /// Keeps a last window that runs past the padding, if it starts before the padding does.
  bool ceil_mode = false;
  /// Whether an average counts padding as zeros. A maximum never sees it.
  bool count_include_pad = true;
  /// What an average divides by, in place of that count.
  std::optional<std::int64_t> divisor_override{};
};

PLAIT_API Array max_pool(const Array& x, const Dims& kernel_size, const PoolOptions& options = {});
PLAIT_API Array avg_pool(const Array& x, const Dims& kernel_size, const PoolOptions& options = {});

}  // namespace plait::nn
