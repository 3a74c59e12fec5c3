// Normalisation, softmax and losses.

#include "onnx/operators/common.h"
#include "plait/nn/losses.h"
#include "plait/routines/statistics.h"

namespace plait::onnx {
namespace {

double epsilon(const Call& call) { return call.real("epsilon", 1e-5F); }

Array hardmax(const Array& x, int axis) {
  return cast_like(argmax(x, axis, keepdims) == on_axis(arange(x.shape(axis)), axis, x.ndim()), x);
}

/// Before opset 13, it runs over every axis from `axis` on.
template <Array (*F)(const Array&, int)>
Results softmax(const Call& call) {
  const Array& x = call[0];
  const int axis = call.axis(call.opset() < 13 ? 1 : -1, x.ndim());
  if (call.opset() >= 13 || axis == x.ndim() - 1) return F(x, axis);
  return reshape(F(as_matrix(x, axis), 1), x.shape());
}

Results batch_normalization(const Call& call) {
  // A vector is a batch of one channel.
  const Array x = call[0].ndim() == 1 ? expand_dims(call[0], 1) : call[0];
  const auto normalized = [&](const Array& mean, const Array& variance) {
    const Array y = cast_like(
        nn::batch_norm(x, wide(mean), wide(variance), call[1], call[2], {.eps = epsilon(call)}), x);
    return call[0].ndim() == 1 ? squeeze(y, 1) : y;
  };
  if (!call.flag("training_mode")) return normalized(call[3], call[4]);
  Dims axes = spatial_axes(x);
  axes.push_back(0);
  const Array average = mean(wide(x), axes);
  const Array variance = var(wide(x), axes);
  const double kept = call.real("momentum", 0.9F);
  const auto moved = [&](const Array& old, const Array& now) {
    return cast_like(wide(old) * kept + now * (1 - kept), old);
  };
  return {normalized(average, variance), moved(call[3], average), moved(call[4], variance)};
}

Results layer_normalization(const Call& call) {
  const Array& x = call[0];
  const int axis = call.axis(-1, x.ndim());
  const Array y = nn::layer_norm(x, call[1], call.optional(2), axis, epsilon(call));
  if (!call.wants(1) && !call.wants(2)) return y;
  const Array stashed = astype(x, call.dtype("stash_type", float32), false);
  const Dims axes = axes_from(x, axis);
  return {y, mean(stashed, axes, keepdims), 1 / sqrt(var(stashed, axes, keepdims) + epsilon(call))};
}

Results rms_normalization(const Call& call) {
  return cast_like(nn::rms_norm(call[0], call[1], call.axis(-1, call[0].ndim()), epsilon(call)),
                   call[1]);
}

Results group_normalization(const Call& call) {
  const std::int64_t groups = call.count("num_groups");
  // Before opset 21 there is one scale for each group.
  const auto for_channels = [&](const Array& x) {
    if (call.opset() >= 21) return x;
    return reshape(broadcast_to(expand_dims(x, 1), {groups, call[0].shape(1) / groups}), {-1});
  };
  return nn::group_norm(call[0], groups, for_channels(call[1]), for_channels(call[2]),
                        epsilon(call));
}

Results mean_variance_normalization(const Call& call) {
  const Dims listed = call.get("axes", Dims{0, 2, 3});
  const Axes axes = listed.empty() ? Axes() : Axes(listed);
  const Array x = wide(call[0]);
  return cast_like(
      (x - mean(x, axes, keepdims)) / (stddev(x, axes, keepdims) + call.real("epsilon", 1e-9F)),
      call[0]);
}

Results lp_normalization(const Call& call) {
  const Array x = wide(call[0]);
  const int axis = call.axis(-1, x.ndim());
  const Array norms = call.integer("p", 2) == 1 ? sum(abs(x), axis, keepdims)
                                                : sqrt(sum(square(x), axis, keepdims));
  return cast_like(x / where(norms == 0, 1, norms), call[0]);
}

Results local_response_normalization(const Call& call) {
  const Array x = wide(call[0]);
  const std::int64_t size = call.count("size");
  const Array squares =
      reshape(square(x), {x.shape(0), 1, x.shape(1), count_between(x, 2, x.ndim())});
  const Array means = nn::avg_pool(squares, {size, 1}, {{1}, {(size - 1) / 2, 0, size / 2, 0}});
  const Array base = call.real("bias", 1) + call.real("alpha", 1e-4F) * reshape(means, x.shape());
  return cast_like(x * pow(base, -call.real("beta", 0.75F)), call[0]);
}

Array likelihood_loss(const Call& call, const Array& log_probabilities) {
  return cast_like(
      nn::nll_loss(log_probabilities, call[1],
                   {wide(call.optional(2)),
                    call.integer("ignore_index", std::numeric_limits<std::int32_t>::min()),
                    std::string(call.choice("reduction", {"mean", "sum", "none"}))}),
      call[0]);
}

Results cross_entropy(const Call& call) {
  const Array log_probabilities = nn::log_softmax(wide(call[0]), 1);
  return {likelihood_loss(call, log_probabilities), cast_like(log_probabilities, call[0])};
}

constexpr auto norm_table = std::to_array<Operator>({
    {"BatchNormalization", batch_normalization},
    {"GroupNormalization", group_normalization},
    {"Hardmax", softmax<hardmax>},
    {"InstanceNormalization",
     [](const Call& c) -> Results {
       return nn::group_norm(c[0], c[0].shape(1), c[1], c[2], epsilon(c));
     }},
    {"LRN", local_response_normalization},
    {"LayerNormalization", layer_normalization},
    {"LogSoftmax", softmax<nn::log_softmax>},
    {"LpNormalization", lp_normalization},
    {"MeanVarianceNormalization", mean_variance_normalization},
    {"NegativeLogLikelihoodLoss",
     [](const Call& c) -> Results { return likelihood_loss(c, wide(c[0])); }},
    {"RMSNormalization", rms_normalization},
    {"SimplifiedLayerNormalization", rms_normalization},  // ONNX Runtime's, in the default domain.
    {"Softmax", softmax<nn::softmax>},
    {"SoftmaxCrossEntropyLoss", cross_entropy},
});

}  // namespace

Family norm_operators() { return norm_table; }

}  // namespace plait::onnx
