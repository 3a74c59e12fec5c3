#include "plait/nn/attention.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "nn/fused_attention.h"
#include "nn/masked_softmax.h"
#include "nn/wide.h"
#include "plait/nn/init.h"
#include "plait/nn/layers.h"
#include "plait/ops/gradients.h"
#include "plait/ops/matmul.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"
#include "plait/routines/manipulation.h"
#include "plait/routines/structure.h"

namespace plait::nn {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Array masked(const Array& scores, const Array& mask) {
  if (mask.is_null()) return scores;
  if (broadcast_shapes({scores.shape(), mask.shape()}) != scores.shape())
    fail<ShapeError>("a mask of {} does not fit scores of {}", mask.shape(), scores.shape());
  if (mask.dtype() == bool_) return where(mask, scores, -infinity);
  if (!is_kind(mask.dtype(), Kind::floating))
    fail<TypeError>("a mask must be bool or floating, got {}", mask.dtype());
  return scores + astype(mask, scores.dtype(), false);
}

/// `last_seen` is null, or broadcasts to the last key that each query sees.
Array attention_weights(const Array& query, const Array& key, const Array& mask,
                        const Array& last_seen, double scale) {
  Array scores =
      masked(matmul(query, matrix_transpose(astype(key, query.dtype(), false))) * scale, mask);
  if (!last_seen.is_null())
    scores = masked(scores, arange(key.shape(-2)) <= expand_dims(last_seen, -1));
  // Only a mask can hide every key.
  return mask.is_null() ? softmax(scores) : softmax_of_masked(scores);
}

double scale_of(const Array& query, const AttentionOptions& options) {
  return options.scale.value_or(1 / std::sqrt(static_cast<double>(query.shape(-1))));
}

/// The output and the weights.
std::pair<Array, Array> attend(const Array& query, Array key, Array value,
                               const AttentionOptions& options) {
  if (std::min({query.ndim(), key.ndim(), value.ndim()}) < (options.enable_gqa ? 3 : 2) ||
      query.shape(-1) != key.shape(-1) || key.shape(-2) != value.shape(-2)) {
    fail<ShapeError>("attention: queries of {}, keys of {} and values of {} do not fit",
                     query.shape(), key.shape(), value.shape());
  }
  const DeviceScope scope(query.device());
  Array last_seen = options.is_causal ? arange(query.shape(-2)) : Array();
  if (const KeyValueCache* cache = options.cache) {
    cache->append(key, value);
    last_seen =
        options.is_causal ? last_seen + (cache->length - query.shape(-2)) : cache->length - 1;
    key = cache->keys;
    value = cache->values;
  }
  if (options.enable_gqa && query.shape(-3) != key.shape(-3)) {
    if (key.shape(-3) == 0 || query.shape(-3) % key.shape(-3) != 0)
      fail<ShapeError>("attention: {} heads cannot share {}", query.shape(-3), key.shape(-3));
    const std::int64_t group = query.shape(-3) / key.shape(-3);
    key = repeat(key, group, -3);
    value = repeat(value, group, -3);
  }

  const Array weights = dropout(
      in_wide_floats(
          "attention", [](const auto&... arguments) { return attention_weights(arguments...); },
          query, key, options.attn_mask, last_seen, scale_of(query, options)),
      options.dropout_p);
  return {matmul(weights, value), weights};
}

/// Whether it is a case that `Backend::prepare_attention` may take.
bool can_fuse(const Array& query, const Array& key, const Array& value,
              const AttentionOptions& options) {
  const auto is_like_query = [&](const Array& x) {
    return x.dtype() == query.dtype() && x.ndim() == 4 && x.size() > 0 &&
           x.shape(0) == query.shape(0) && x.shape(1) == query.shape(1);
  };
  return query.device() != cpu && (query.dtype() == float16 || query.dtype() == bfloat16) &&
         is_like_query(query) && is_like_query(key) && is_like_query(value) &&
         options.attn_mask.is_null() && !options.is_causal && options.dropout_p == 0 &&
         !options.cache;
}

/// One mask for the function, from two of the module's, either of which may be null.
Array joint_mask(const Array& a, const Array& b, DType dtype) {
  if (a.is_null() && b.is_null()) return {};
  if (a.is_null() || b.is_null()) {
    const Array& only = a.is_null() ? b : a;
    return only.dtype() == bool_ ? !only : only;
  }
  if (a.dtype() == bool_ && b.dtype() == bool_) return !(a | b);
  const auto additive = [&](const Array& mask) {
    return masked(zeros_like(mask, dtype), joint_mask(mask, {}, dtype));
  };
  return additive(a) + additive(b);
}

}  // namespace

Array softmax_of_masked(const Array& scores) {
  if (scores.size() == 0) return scores;
  // Such a row has no greatest score to shift by, and sums to 0.
  const Array greatest = stop_gradient(max(scores, -1, keepdims));
  const Array e = exp(scores - where(greatest == -infinity, 0, greatest));
  const Array total = sum(e, -1, keepdims);
  return e * (1 / where(total == 0, 1, total));
}

KeyValueCache::KeyValueCache(std::int64_t batch, std::int64_t heads, std::int64_t capacity,
                             std::int64_t head_size, std::optional<DType> dtype)
    : keys(zeros({batch, heads, capacity, head_size}, dtype)),
      values(zeros_like(keys)),
      length(zeros({}, int64)) {}

Array KeyValueCache::append(const Array& new_keys, const Array& new_values) const {
  Shape shape = keys.shape();
  shape[2] = new_keys.shape(-2);
  if (new_keys.shape() != shape || new_values.shape() != shape)
    fail<ShapeError>("a cache of {} cannot take keys of {} and values of {}", keys.shape(),
                     new_keys.shape(), new_values.shape());
  Array positions = length + arange(shape[2], {}, 1, int64, length.device());
  keys[{ellipsis, positions, Slice{}}] = new_keys;
  values[{ellipsis, positions, Slice{}}] = new_values;
  length += shape[2];
  return positions;
}

void KeyValueCache::clear() const {
  for (const Array& array : {keys, values, length}) array.assign(0);
}

Array scaled_dot_product_attention(const Array& query, const Array& key, const Array& value,
                                   const AttentionOptions& options) {
  if (!can_fuse(query, key, value, options)) return attend(query, key, value, options).first;
  return composite(
      "attention",
      [](const Arrays& inputs, double scale) {
        return fused_attention(inputs, scale, [&](const Arrays& x) {
          return attend(x[0], x[1], x[2], {.scale = scale}).first;
        });
      },
      Arrays{query, key, value}, scale_of(query, options));
}

MultiheadAttention::MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                                       const MultiheadOptions& options)
    : out_proj(add_module("out_proj", Linear(embed_dim, embed_dim, options.bias))),
      size_(embed_dim),
      heads_(num_heads),
      options_(options) {
  if (num_heads < 1 || embed_dim < 1 || embed_dim % num_heads != 0)
    fail<ValueError>("MultiheadAttention: cannot make {} heads of a size of {}", num_heads,
                     embed_dim);
  const auto add_weight = [&](const char* name, bool is_present, const Shape& shape) {
    add_parameter(name, is_present ? init::xavier_uniform_(empty(shape)) : Array());
  };
  const std::int64_t key_size = options.kdim.value_or(size_);
  const std::int64_t value_size = options.vdim.value_or(size_);
  const bool is_joint = key_size == size_ && value_size == size_;
  add_weight("in_proj_weight", is_joint, {3 * size_, size_});
  add_weight("q_proj_weight", !is_joint, {size_, size_});
  add_weight("k_proj_weight", !is_joint, {size_, key_size});
  add_weight("v_proj_weight", !is_joint, {size_, value_size});
  add_parameter("in_proj_bias", options.bias ? zeros({3 * size_}) : Array());

  if (options.bias) init::zeros_(at("out_proj.bias"));
}

KeyValueCache MultiheadAttention::make_cache(std::int64_t batch, std::int64_t capacity) const {
  const DeviceScope scope(at("out_proj.weight").device());
  return {batch, heads_, capacity, size_ / heads_, at("out_proj.weight").dtype()};
}

std::vector<Array> MultiheadAttention::projected(const Array& query, const Array& key,
                                                 const Array& value) const {
  const Array& joint = at("in_proj_weight");
  const Array& bias = at("in_proj_bias");
  const std::vector<Array> weights =
      joint.is_null() ? std::vector{at("q_proj_weight"), at("k_proj_weight"), at("v_proj_weight")}
                      : split(joint, 3);
  const std::vector<Array> biases = bias.is_null() ? std::vector<Array>(3) : split(bias, 3);
  return {linear(query, weights[0], biases[0]), linear(key, weights[1], biases[1]),
          linear(value, weights[2], biases[2])};
}

std::pair<Array, Array> MultiheadAttention::operator()(const Array& query, const Array& key,
                                                       const Array& value,
                                                       const MultiheadCall& call) const {
  const int rank = query.ndim();
  if (rank < 2 || rank > 3 || key.ndim() != rank || value.ndim() != rank) {
    fail<ShapeError>(
        "MultiheadAttention: needs inputs that all have 3 axes or all 2, got {}, {} and {}",
        query.shape(), key.shape(), value.shape());
  }
  // From (batch, length, heads, head size), or with the first two swapped, to (batch, heads, ...).
  const bool is_batch_first = options_.batch_first || rank == 2;
  std::vector<Array> parts = projected(query, key, value);
  for (Array& part : parts) {
    const Array heads =
        reshape(part, {rank == 2 ? 1 : part.shape(0), part.shape(-2), heads_, size_ / heads_});
    part = permute_dims(heads, is_batch_first ? Dims{0, 2, 1, 3} : Dims{1, 2, 0, 3});
  }
  const std::int64_t batch = parts[0].shape(0);
  const Array& given = call.attn_mask;
  const Array& padding = call.key_padding_mask;
  const Array mask =
      joint_mask(given.is_null() || given.ndim() != 3
                     ? given
                     : reshape(given, {batch, heads_, given.shape(1), given.shape(2)}),
                 padding.is_null() ? padding : expand_dims(padding, {-3, -2}), parts[0].dtype());
  const double p = options_.dropout > 0 && is_training() ? options_.dropout : 0;
  auto [output, weights] =
      attend(parts[0], parts[1], parts[2],
             {.attn_mask = mask, .dropout_p = p, .is_causal = call.is_causal, .cache = call.cache});

  output = reshape(permute_dims(output, is_batch_first ? Dims{0, 2, 1, 3} : Dims{2, 0, 1, 3}),
                   query.shape());
  output = linear(output, at("out_proj.weight"), at("out_proj.bias"));
  if (!call.need_weights) return {output, {}};
  if (call.average_attn_weights) weights = mean(weights, 1);
  return {output, rank == 2 ? squeeze(weights, 0) : weights};
}

}  // namespace plait::nn
