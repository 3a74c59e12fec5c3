// Random numbers are Plait's own. A node with a seed gives the same ones on every run.

#include "plait/ops/random.h"

#include <bit>

#include "onnx/operators/common.h"

namespace plait::onnx {
namespace {

Array key_of(const Call& call) {
  const float* seed = call.find<float>("seed");
  return seed ? random::key(std::bit_cast<std::uint32_t>(*seed)) : Array();
}

Results drawn(const Call& call) {
  const bool is_like = call.op_type().ends_with("Like");
  const Shape& shape = is_like ? call[0].shape() : call.required<Dims>("shape");
  const DType dtype = call.dtype("dtype", is_like ? call[0].dtype() : float32);
  return call.op_type().starts_with("RandomNormal")
             ? random::normal(shape, call.real("mean", 0), call.real("scale", 1), dtype,
                              key_of(call))
             : random::uniform(shape, call.real("low", 0), call.real("high", 1), dtype,
                               key_of(call));
}

Results bernoulli(const Call& call) {
  return astype(random::bernoulli(call[0], {}, key_of(call)), call.dtype("dtype", call[0].dtype()));
}

Results multinomial(const Call& call) {
  const Array& logits = call.of_rank(0, 2);
  const Shape shape{logits.shape(0), call.count("sample_size", 1)};
  return astype(random::categorical(expand_dims(logits, 1), -1, shape, key_of(call)),
                call.dtype("dtype", int32));
}

Results dropout(const Call& call) {
  const Array& x = call[0];
  if (!call.has_input(2) || !call.known(2).item<bool>())
    return {x, ones_like(x, call.opset() < 10 ? x.dtype() : bool_)};
  const Array kept = call.has_input(1) ? 1 - reshape(wide(call[1]), {}) : full({}, 0.5, float32);
  const auto* seed = call.find<std::int64_t>("seed");
  const Array mask = random::bernoulli(kept, x.shape(), seed ? random::key(*seed) : Array());
  return {cast_like(where(mask, x / kept, 0), x), mask};
}

constexpr auto random_table = std::to_array<Operator>({
    {"Bernoulli", bernoulli, 0, Nature::random},
    {"Dropout", dropout, 1U << 2, Nature::random},
    {"Multinomial", multinomial, 0, Nature::random},
    {"RandomNormal", drawn, 0, Nature::random},
    {"RandomNormalLike", drawn, 0, Nature::random},
    {"RandomUniform", drawn, 0, Nature::random},
    {"RandomUniformLike", drawn, 0, Nature::random},
});

}  // namespace

Family random_operators() { return random_table; }

}  // namespace plait::onnx
