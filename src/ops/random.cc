#include "plait/ops/random.h"

#include <algorithm>
#include <mutex>
#include <numbers>
#include <random>

#include "core/storage.h"
#include "core/system.h"
#include "ops/apply.h"
#include "ops/generator_lock.h"
#include "ops/promotion.h"
#include "ops/tracer.h"
#include "plait/core/subscript.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"

namespace plait::random {
namespace {

using primitive::Random;
using Distribution = Random::Distribution;

struct Generator {
  static Generator& instance() {
    static auto* generator = new Generator;
    return *generator;
  }

  Generator() {
    const Tracer::Pause pause;
    std::random_device entropy;
    state = key(std::uint64_t{entropy()} << 32 | entropy());
    const auto unlock = [] { instance().mutex.unlock(); };
    system::on_fork([] { instance().mutex.lock(); }, unlock, unlock);
  }

  /// Keys follow one another in their second word.
  Array next_key() {
    if (Tracer::current()) {
      Array next = copy(state);
      state[1] += 1;
      return next;
    }
    Array next = allocate_array(state.type());
    const std::lock_guard lock(mutex);
    auto* words = reinterpret_cast<std::uint64_t*>(state.body().storage->write(cpu));
    std::copy_n(words, 2, reinterpret_cast<std::uint64_t*>(next.body().storage->write(cpu)));
    ++words[1];
    return next;
  }

  std::mutex mutex;
  Array state;
};

thread_local std::uint64_t fresh_draws = 0;

Array draw(Random op, const Array& key) {
  op.is_fresh = key.is_null();
  if (op.is_fresh) {
    ++fresh_draws;
    return apply(op, Generator::instance().next_key().to_device(default_device()));
  }
  if (key.dtype() != uint64 || key.shape() != Shape{2})
    fail<TypeError>("a random key is uint64 (2,), as random.key gives. Got {}", key.type());
  return apply(op, key.device() == cpu ? key.to_device(default_device()) : key);
}

/// Draws go where the first array among their parameters is.
DeviceScope scope_of(std::initializer_list<Operand> parameters) {
  const Operand* const array = std::ranges::find(parameters, false, &Operand::is_weak);
  return DeviceScope(array != parameters.end() ? array->array()->device() : default_device());
}

/// Floats of a compute type, or complex numbers with a draw for each part.
Array draw_floats(std::string_view op, Distribution distribution, Shape shape, DType dtype,
                  const Array& key) {
  if (!is_kind(dtype, Kind::inexact))
    fail<TypeError>("{}: needs a floating or complex dtype, got {}", op, dtype);
  if (!is_kind(dtype, Kind::complex)) return draw({distribution, shape, widened(dtype)}, key);
  shape.push_back(2);
  const Array parts = draw({distribution, shape, real_type(dtype)}, key);
  return parts[{ellipsis, 0}] + parts[{ellipsis, 1}] * std::complex(0.0, 1.0);
}

bool is_number(const Operand& operand, double value) {
  return !operand.array() && operand.dtype() != complex128 &&
         operand.number().as<double>() == value;
}

Array checked(std::string_view op, const Array& result, const Shape& shape, DType dtype) {
  if (result.shape() != shape)
    fail<ShapeError>("{}: its parameters broadcast to {}, but the shape is {}", op, result.shape(),
                     shape);
  return astype(result, dtype, false);
}

}  // namespace

std::uint64_t default_draw_count() { return fresh_draws; }

Array key(std::uint64_t seed) {
  const DeviceScope scope(cpu);
  return asarray(std::vector<std::uint64_t>{seed, 0});
}

Array split(const Array& key, std::int64_t count) {
  const DeviceScope scope(cpu);
  return draw({Distribution::integers, {count, 2}, uint64}, key);
}

void seed(std::uint64_t seed) { default_key().assign(key(seed)); }

Array default_key() { return Generator::instance().state; }

bool is_default_key(const Array& array) { return may_overlap(array, Generator::instance().state); }

std::unique_lock<std::mutex> lock_default_key() {
  return std::unique_lock(Generator::instance().mutex);
}

Array uniform(const Shape& shape, const Operand& low, const Operand& high,
              std::optional<DType> requested, const Array& key) {
  const DType dtype = requested.value_or(default_float());
  const DeviceScope scope = scope_of({low, high});
  if (!low.array() && !high.array() && low.number().as<double>() > high.number().as<double>()) {
    fail<ValueError>("uniform: takes (shape, low, high), but low is {} and high is {}",
                     low.number().as<double>(), high.number().as<double>());
  }
  const Array unit = draw_floats("uniform", Distribution::uniform, shape, dtype, key);
  if (is_number(low, 0) && is_number(high, 1) && unit.dtype() == dtype) return unit;
  if (is_kind(dtype, Kind::complex))
    return checked("uniform", unit * (high - low) + low * std::complex(1.0, 1.0), shape, dtype);

  const Array from = as_array_like(low, unit);
  const Array to = as_array_like(high, unit);
  const Array result = checked("uniform", unit * to + (1 - unit) * from, shape, dtype);
  // Rounding can reach the end that is left out, or pass either end.
  const Array first = astype(from, dtype, false);
  const Array end = astype(to, dtype, false);
  return where((result == end) | (sign(result - first) == sign(result - end)), first, result);
}

Array normal(const Shape& shape, const Operand& mean, const Operand& deviation,
             std::optional<DType> requested, const Array& key) {
  const DType dtype = requested.value_or(default_float());
  const DeviceScope scope = scope_of({mean, deviation});
  Array values = draw_floats("normal", Distribution::normal, shape, dtype, key);
  if (is_kind(dtype, Kind::complex)) values = values / std::numbers::sqrt2;
  if (!is_number(deviation, 1)) values = values * deviation;
  return checked("normal", is_number(mean, 0) ? values : values + mean, shape, dtype);
}

Array integers(const Shape& shape, Scalar low, Scalar high, DType dtype, const Array& key) {
  if (is_kind(low.dtype(), Kind::inexact) || is_kind(high.dtype(), Kind::inexact))
    fail<TypeError>("integers: its bounds must be integers");
  const __int128_t first = exact_integer(low);
  const __int128_t last = exact_integer(high) - 1;
  const IntegerInfo range = iinfo(dtype);
  if (first > last || first < range.min || last > range.max) {
    fail<ValueError>("integers: [{}, {}) is empty, or does not fit in {}", low.as<double>(),
                     high.as<double>(), dtype);
  }
  const auto start = static_cast<std::uint64_t>(low.bits());
  return astype(draw({Distribution::integers, shape, int64, start, high.bits() - start}, key),
                dtype, false);
}

Array bernoulli(const Operand& p, const std::optional<Shape>& shape, const Array& key) {
  const Shape sizes = shape.value_or(p.array() ? p.array()->shape() : Shape());
  const DType dtype = p.array() && !p.is_weak() && p.dtype() == float64 ? float64 : float32;
  const DeviceScope scope = scope_of({p});
  return checked("bernoulli", draw({Distribution::uniform, sizes, dtype}, key) < p, sizes, bool_);
}

Array categorical(const Array& logits, int axis, const std::optional<Shape>& shape,
                  const Array& key) {
  const DeviceScope scope(logits.device());
  Dims order = all_axes(logits.ndim());
  order.erase(order.begin() + normalize_axis("categorical", axis, logits.ndim()));
  order.push_back(axis);
  const Array last = permute_dims(logits, order);
  Shape sizes = shape.value_or(Shape(last.shape().begin(), last.shape().end() - 1));
  sizes.push_back(last.shape().back());
  // The Gumbel-max trick. A draw of exactly 0 would make the noise infinite.
  const DType dtype = widened(inexact_type(logits.dtype()));
  const Array unit =
      maximum(draw({Distribution::uniform, sizes, dtype}, key), finfo(dtype).smallest_normal);
  return argmax(checked("categorical", last - log(-log(unit)), sizes, dtype), -1);
}

Array permutation(std::int64_t count, const Array& key) {
  return draw({Distribution::permutation, {count}, int64}, key);
}

Array permutation(const Array& x, int axis, const Array& key) {
  const DeviceScope scope(x.device());
  return take(x, permutation(x.shape(axis), key), axis);
}

}  // namespace plait::random
