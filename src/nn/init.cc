#include "plait/nn/init.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.h"
#include "plait/ops/creation.h"
#include "plait/ops/gradients.h"
#include "plait/ops/matmul.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/random.h"
#include "plait/ops/reduction.h"

namespace plait::nn::init {
namespace {

using std::numbers::sqrt2;
using std::numbers::sqrt3;

Array filled(const Array& x, const Operand& value) {
  const auto scope = no_grad();
  x.assign(value);
  return x;
}

/// From so many deviations on, `erf` is too near to 1 to invert.
constexpr double tail_start = 4;

/// Marsaglia's method: a draw with density z exp(-z^2 / 2) is kept with probability near / z. That
/// is 95% on average or more, so about one element in 10^20 is refused in every round.
Array tail_of_normal(const Shape& shape, double near, double far) {
  const auto unit = [&] { return random::uniform(shape, 0, 1, float64); };
  const double mass = -std::expm1((near - far) * (near + far) / 2);
  Array z = full(shape, near, float64);
  for (int round = 0; round < 16; ++round) {
    const Array draw = hypot(near, sqrt(-2 * log1p(-mass * unit())));
    z = where(unit() * draw <= near, draw, z);
  }
  return z;
}

/// How many outputs each input feeds, for axis 0, or inputs each output has, for axis 1.
double fan(const Array& x, int axis) {
  if (x.ndim() < 2)
    fail<ShapeError>("this initialiser needs a weight of two axes or more, got {}", x.shape());
  return x.size() == 0 ? 1 : static_cast<double>(x.size()) / static_cast<double>(x.shape(1 - axis));
}

double xavier(const Array& x, double gain) { return gain * std::sqrt(2 / (fan(x, 0) + fan(x, 1))); }

double kaiming(const Array& x, double a, std::string_view mode, std::string_view nonlinearity) {
  if (mode != "fan_in" && mode != "fan_out")
    fail<ValueError>(R"(mode must be "fan_in" or "fan_out", got "{}")", mode);
  return calculate_gain(nonlinearity, a) / std::sqrt(fan(x, mode == "fan_in" ? 1 : 0));
}

Array uniform_with_deviation(const Array& x, double deviation) {
  return uniform_(x, -sqrt3 * deviation, sqrt3 * deviation);
}

}  // namespace

double calculate_gain(std::string_view nonlinearity, double slope) {
  if (nonlinearity == "linear" || nonlinearity == "sigmoid" || nonlinearity.starts_with("conv"))
    return 1;
  if (nonlinearity == "tanh") return 5.0 / 3;
  if (nonlinearity == "selu") return 0.75;
  if (nonlinearity == "relu") return sqrt2;
  if (nonlinearity != "leaky_relu") fail<ValueError>(R"(no gain is known for "{}")", nonlinearity);
  return std::sqrt(2 / (1 + slope * slope));
}

Array constant_(const Array& x, double value) { return filled(x, value); }
Array uniform_(const Array& x, double a, double b) {
  const DeviceScope scope(x.device());
  return filled(x, random::uniform(x.shape(), a, b, x.dtype()));
}

Array normal_(const Array& x, double mean, double deviation) {
  const DeviceScope scope(x.device());
  return filled(x, random::normal(x.shape(), mean, deviation, x.dtype()));
}

// Inverts the distribution by bisection, one bit a step.
Array trunc_normal_(const Array& x, double mean, double deviation, double a, double b) {
  if (!(a < b && deviation > 0))
    fail<ValueError>("trunc_normal_: needs a < b and a positive deviation");
  const DeviceScope scope(x.device());
  if (const double near = std::max(a - mean, mean - b) / deviation; near > tail_start) {
    const Array z = tail_of_normal(x.shape(), near, near + (b - a) / deviation);
    return filled(x, clip(mean + (a > mean ? deviation : -deviation) * z, a, b));
  }
  const double scale = sqrt2 * deviation;
  const double low = std::max((a - mean) / scale, -6.0);
  const double high = std::min((b - mean) / scale, 6.0);
  const Array goal = random::uniform(x.shape(), std::erf(low), std::erf(high), float64);
  Array z = full(x.shape(), (low + high) / 2, float64);
  for (int bit = 2; bit < 32; ++bit) z += copysign(std::ldexp(high - low, -bit), goal - erf(z));
  return filled(x, clip(mean + scale * z, a, b));
}

Array xavier_uniform_(const Array& x, double gain) {
  return uniform_with_deviation(x, xavier(x, gain));
}
Array xavier_normal_(const Array& x, double gain) { return normal_(x, 0, xavier(x, gain)); }

Array kaiming_uniform_(const Array& x, double a, std::string_view mode,
                       std::string_view nonlinearity) {
  return uniform_with_deviation(x, kaiming(x, a, mode, nonlinearity));
}

Array kaiming_normal_(const Array& x, double a, std::string_view mode,
                      std::string_view nonlinearity) {
  return normal_(x, 0, kaiming(x, a, mode, nonlinearity));
}

// Gram and Schmidt's method, twice over for each row, which keeps it accurate and needs no LAPACK.
Array orthogonal_(const Array& x, double gain) {
  const auto inputs = static_cast<std::int64_t>(fan(x, 1));
  if (x.size() == 0) return x;
  const DeviceScope scope(x.device());
  const Array rows =
      random::normal({std::min(x.shape(0), inputs), std::max(x.shape(0), inputs)}, 0, 1, float64);
  for (std::int64_t i = 0; i < rows.shape(0); ++i) {
    const Array row = rows[i];
    const Array earlier = rows[Slice{0, i}];
    for (int round = 0; round < 2; ++round) row -= matmul(matmul(earlier, row), earlier);
    row /= sqrt(sum(square(row)));
  }
  return filled(x, gain * reshape(x.shape(0) <= inputs ? rows : matrix_transpose(rows), x.shape()));
}

}  // namespace plait::nn::init
