// The updates of SGD and Adam.

#include "core/fail.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/optim/optimizer.h"

namespace plait::optim {
namespace {

/// Rounds a float64 setting to the precision of an array, which it would otherwise widen.
auto rounding_to(const Array& like) {
  return [dtype = real_type(like.dtype())](const Array& setting) {
    return astype(setting, dtype, false);
  };
}

template <bool IsNesterov>
void sgd_update(const Array& parameter, const Array& gradient, const NamedArrays& state,
                const NamedArrays& settings) {
  const auto rounded = rounding_to(gradient);
  Array direction = gradient + rounded(settings.at("weight_decay")) * parameter;
  if (const Array* velocity = state.find("momentum_buffer")) {
    const Array momentum = rounded(settings.at("momentum"));
    // The first step is not dampened.
    const Array share = rounded(where(state.at("step") == 0, 1, 1 - settings.at("dampening")));
    velocity->assign(momentum * *velocity + share * direction);
    state.at("step") += 1;
    direction = IsNesterov ? direction + momentum * *velocity : *velocity;
  }
  parameter -= rounded(settings.at("lr")) * direction;
}

/// Each part of a complex number is a parameter of its own.
template <class F, class... Arrays>
Array by_part(F f, const Array& x, const Arrays&... others) {
  if (!is_kind(x.dtype(), Kind::complex)) return f(x, others...);
  return f(real(x), real(others)...) + f(imag(x), imag(others)...) * std::complex(0.0, 1.0);
}

template <bool IsDecoupled>
void adam_update(const Array& parameter, const Array& given, const NamedArrays& state,
                 const NamedArrays& settings) {
  const auto rounded = rounding_to(given);
  const Array lr = settings.at("lr");
  const Array beta1 = settings.at("beta1");
  const Array beta2 = settings.at("beta2");
  const Array decay = settings.at("weight_decay");
  const Array gradient = IsDecoupled ? given : given + rounded(decay) * parameter;

  const Array mean = state.at("exp_avg");
  Array power = state.at("exp_avg_sq");
  mean.assign(rounded(beta1) * mean + rounded(1 - beta1) * gradient);
  power.assign(rounded(beta2) * power + rounded(1 - beta2) * by_part(square, gradient));
  if (const Array* peak = state.find("max_exp_avg_sq")) {
    peak->assign(
        by_part([](const Array& a, const Array& b) { return maximum(a, b); }, *peak, power));
    power = *peak;
  }
  // Both corrections for bias are moved onto scalars.
  const Array powers1 = state.at("beta1_power") *= beta1;
  const Array correction = sqrt(1 - (state.at("beta2_power") *= beta2));
  const Array step_size = rounded(lr * correction / (1 - powers1));
  const Array eps = rounded(settings.at("eps") * correction);
  const Array step = by_part(
      [&](const Array& m, const Array& v) { return step_size * m / (sqrt(v) + eps); }, mean, power);
  parameter.assign((IsDecoupled ? rounded(1 - lr * decay) * parameter : parameter) - step);
}

}  // namespace

SGD::SGD(const std::vector<Array>& parameters, const SgdOptions& options) : Optimizer("SGD") {
  add_param_group(parameters, options);
}

void SGD::add_param_group(const std::vector<Array>& parameters, const SgdOptions& options) const {
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0))
    fail<ValueError>("SGD: nesterov needs a momentum, and no dampening");
  const bool has_momentum = options.momentum != 0;
  Settings settings{{"lr", options.lr}, {"weight_decay", options.weight_decay}};
  if (has_momentum)
    settings.insert(settings.end(),
                    {{"momentum", options.momentum}, {"dampening", options.dampening}});
  add_group(parameters, settings, options.nesterov ? sgd_update<true> : sgd_update<false>,
            [&](const Array& blank) {
              return has_momentum
                         ? NamedArrays{{"momentum_buffer", blank}, {"step", zeros({}, int64)}}
                         : NamedArrays();
            });
}

Adam::Adam(const std::vector<Array>& parameters, const AdamOptions& options, bool is_decoupled)
    : Optimizer(is_decoupled ? "AdamW" : "Adam"), is_decoupled_(is_decoupled) {
  add_param_group(parameters, options);
}

void Adam::add_param_group(const std::vector<Array>& parameters, const AdamOptions& options) const {
  const Settings settings{
      {"lr", options.lr},
      {"beta1", options.beta1},
      {"beta2", options.beta2},
      {"eps", options.eps},
      {"weight_decay", options.weight_decay.value_or(is_decoupled_ ? 0.01 : 0)}};
  add_group(parameters, settings, is_decoupled_ ? adam_update<true> : adam_update<false>,
            [&](const Array& blank) {
              NamedArrays state{{"exp_avg", blank},
                                {"exp_avg_sq", zeros_like(blank)},
                                {"beta1_power", ones({}, float64)},
                                {"beta2_power", ones({}, float64)}};
              if (options.amsgrad) state.emplace_back("max_exp_avg_sq", zeros_like(blank));
              return state;
            });
}

}  // namespace plait::optim
