#pragma once

// Initialisers, as PyTorch has them. Each fills an array in place, from the default generator and
// unseen by gradients, and gives it back. Weights are (outputs, inputs, window...).

#include <string_view>

#include "plait/core/array.h"

namespace plait::nn::init {

/// The factor that keeps the variance through "linear", "sigmoid", "tanh", "relu", "selu", or
/// "leaky_relu" with a slope.
PLAIT_API double calculate_gain(std::string_view nonlinearity, double slope = 0.01);

PLAIT_API Array constant_(const Array& x, double value);
inline Array zeros_(const Array& x) { return constant_(x, 0); }
inline Array ones_(const Array& x) { return constant_(x, 1); }
PLAIT_API Array uniform_(const Array& x, double a = 0, double b = 1);
PLAIT_API Array normal_(const Array& x, double mean = 0, double deviation = 1);
/// A normal that is cut to [a, b].
PLAIT_API Array trunc_normal_(const Array& x, double mean = 0, double deviation = 1, double a = -2,
                              double b = 2);
PLAIT_API Array xavier_uniform_(const Array& x, double gain = 1);
PLAIT_API Array xavier_normal_(const Array& x, double gain = 1);
/// `a` is the slope of a leaky ReLU, and `mode` is "fan_in" or "fan_out".
PLAIT_API Array kaiming_uniform_(const Array& x, double a = 0, std::string_view mode = "fan_in",
                                 std::string_view nonlinearity = "leaky_relu");
PLAIT_API Array kaiming_normal_(const Array& x, double a = 0, std::string_view mode = "fan_in",
                                std::string_view nonlinearity = "leaky_relu");
/// Makes the rows orthonormal, or the columns if there are fewer of those.
PLAIT_API Array orthogonal_(const Array& x, double gain = 1);

}  // namespace plait::nn::init
