// What ONNX Runtime's optimisers write in the place of several nodes. Plait fuses by itself, so
// each is just those nodes again.

#include "onnx/operators/common.h"

namespace plait::onnx {
namespace {

Array biased(const Call& call) { return plus(call[0], call.optional(1)); }

double bert_epsilon(const Call& call) { return call.real("epsilon", 1e-12F); }

Results skip_normalization(const Call& call) {
  const bool is_simplified = call.op_type() != "SkipLayerNormalization";
  if (call.wants(1) || call.wants(2)) fail<UnsupportedError>("it does not give its statistics");
  const Array total = plus(wide(call[0]) + call[1], call.optional(is_simplified ? 3 : 4));
  const Array y = is_simplified
                      ? nn::rms_norm(total, call[2], -1, bert_epsilon(call))
                      : nn::layer_norm(total, call[2], call.optional(3), -1, bert_epsilon(call));
  return {cast_like(y, call[0]), {}, {}, cast_like(total, call[0])};
}

Results embed_and_normalize(const Call& call) {
  const Array& ids = call.of_rank(0, 2);
  Array total = nn::embedding(ids, call[2]) +
                nn::embedding(call.has_input(8) ? call[8] : arange(ids.shape(1)), call[3]);
  if (call.has_input(1)) total = total + nn::embedding(call[1], call[4]);
  const Array lengths =
      call.has_input(7) ? sum(call[7] == 1, 1, false, int32) : zeros({ids.shape(0)}, int32);
  return {nn::layer_norm(total, call[5], call[6], -1, bert_epsilon(call)), lengths, total};
}

Results fused_matmul(const Call& call) {
  const auto operand = [&](std::size_t i, std::string_view flag) {
    return call.flag(flag) ? moveaxis(call[i], 0, -2) : call[i];
  };
  return general_product(call, operand(0, "transBatchA"), operand(1, "transBatchB"), {});
}

Results fused_gemm(const Call& call) {
  const auto next = [&](const char* key, float otherwise) {
    return call.real(text("activation_{}", key), otherwise);
  };
  return activation(call.required<std::string>("activation"),
                    general_product(call, call[0], call[1], call.optional(2)), next);
}

Results fused_conv(const Call& call) {
  const Array y = plus(convolved(call, call[0], call[1], call.optional(2)), call.optional(3));
  const std::string* name = call.find<std::string>("activation");
  const auto settings = call.get("activation_params", std::vector<float>());
  std::size_t used = 0;
  const auto next = [&](const char*, float otherwise) -> double {
    return used < settings.size() ? settings[used++] : otherwise;
  };
  return name ? activation(*name, y, next) : y;
}

constexpr auto fused_table = std::to_array<Operator>({
    {"com.microsoft.BiasGelu", [](const Call& c) -> Results { return nn::gelu(biased(c)); }},
    {"com.microsoft.EmbedLayerNormalization", embed_and_normalize},
    {"com.microsoft.FastGelu",
     [](const Call& c) -> Results { return nn::gelu(biased(c), "tanh"); }},
    {"com.microsoft.FusedConv", fused_conv},
    {"com.microsoft.FusedGemm", fused_gemm},
    {"com.microsoft.FusedMatMul", fused_matmul},
    {"com.microsoft.Gelu", [](const Call& c) -> Results { return nn::gelu(c[0]); }},
    {"com.microsoft.QuickGelu",
     [](const Call& c) -> Results { return c[0] * nn::sigmoid(c[0] * c.real("alpha", 1.702F)); }},
    {"com.microsoft.SkipLayerNormalization", skip_normalization},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_normalization},
});

}  // namespace

Family fused_operators() { return fused_table; }

}  // namespace plait::onnx
