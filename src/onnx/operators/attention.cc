// Attention and rotary embeddings: the standard operators, and ONNX Runtime's.

#include <algorithm>

#include "nn/masked_softmax.h"
#include "onnx/operators/common.h"

namespace plait::onnx {
namespace {

/// From (batch, length, heads * size) to (batch, heads, length, size). Four axes are that already.
Array split_heads(const Call& call, const Array& x, std::string_view attribute) {
  if (x.ndim() == 4) return x;
  const std::int64_t heads = call.count(attribute);
  return permute_dims(reshape(x, {x.shape(0), x.shape(1), heads, x.shape(2) / heads}),
                      {0, 2, 1, 3});
}

Array join_heads(const Array& x) {
  return reshape(permute_dims(x, {0, 2, 1, 3}), {x.shape(0), x.shape(2), x.shape(1) * x.shape(3)});
}

Array after(const Array& past, const Array& x) { return past.is_null() ? x : concat({past, x}, 2); }

/// A product in which runs of the heads of `a` share one of `b`.
Array grouped_product(const Array& a, const Array& b) {
  if (b.shape(1) == 0 || a.shape(1) % b.shape(1) != 0)
    fail<ShapeError>("{} heads cannot share {}", a.shape(1), b.shape(1));
  const Array rows =
      reshape(a, {a.shape(0), b.shape(1), a.shape(1) / b.shape(1) * a.shape(2), a.shape(3)});
  return reshape(matmul(rows, b), {a.shape(0), a.shape(1), a.shape(2), b.shape(3)});
}

/// The scores of each query for each key, on their way to becoming weights.
struct Scores {
  /// `offset` is the place of the first query among the keys, for all of the batch or for each.
  Scores(const Call& call, const Array& query, const Array& key, const Operand& offset)
      : keys(arange(key.shape(2))), places(expand_dims(arange(query.shape(2)), 1) + offset) {
    const double scale = call.real("scale", 0);
    values = grouped_product(wide(query), matrix_transpose(wide(key))) *
             (scale != 0 ? scale : 1 / std::sqrt(query.shape(3)));
  }

  void cap(double limit) {
    if (limit > 0) values = tanh(values / limit) * limit;
  }
  void allow(const Array& is_seen, double otherwise = -infinity) {
    values = where(is_seen, values, otherwise);
  }
  Array weights() const { return nn::softmax_of_masked(values); }

  Array values;
  Array keys;
  Array places;
};

Results attention(const Call& call) {
  const Array query = split_heads(call, call[0], "q_num_heads");
  const Array key = after(call.optional(4), split_heads(call, call[1], "kv_num_heads"));
  const Array value = after(call.optional(5), split_heads(call, call[2], "kv_num_heads"));
  const Array lengths = call.has_input(6) ? on_axis(call[6], 0, 4) : Array();
  const Array offset = call.has_input(4) || lengths.is_null()
                           ? full({}, call.has_input(4) ? call[4].shape(2) : 0)
                           : lengths - query.shape(2);

  Scores scores(call, query, key, offset);
  std::vector<Array> stages{scores.values};
  scores.cap(call.real("softcap", 0));
  stages.push_back(scores.values);
  if (call.has_input(3) && call[3].dtype() == bool_)
    scores.allow(resized(call[3], -1, key.shape(2), false));
  if (call.has_input(3) && call[3].dtype() != bool_)
    scores.values =
        scores.values + resized(cast_like(call[3], scores.values), -1, key.shape(2), -infinity);
  if (!lengths.is_null()) scores.allow(scores.keys < lengths);
  if (call.flag("is_causal")) scores.allow(scores.keys <= scores.places);
  if (const std::int64_t left = call.integer("left_window_size", -1); left >= 0)
    scores.allow(scores.keys >= scores.places - left);
  if (const std::int64_t right = call.integer("right_window_size", -1); right >= 0)
    scores.allow(scores.keys <= scores.places + right);
  stages.push_back(scores.values);
  if (call.dtype("softmax_precision", float32) == float64)
    scores.values = astype(scores.values, float64);
  stages.push_back(cast_like(scores.weights(), stages[0]));

  const Array y = cast_like(grouped_product(stages[3], wide(value)), query);
  const int shown =
      normalize_axis("qk_matmul_output_mode", call.integer("qk_matmul_output_mode", 0), 4);
  return {call[0].ndim() == 3 ? join_heads(y) : y, key, value, cast_like(stages[shown], query)};
}

/// Turns pairs of the first elements of each head, by angles of (batch, length, pairs).
Array rotated(const Array& x, const Array& cosines, const Array& sines, bool is_interleaved) {
  const std::int64_t pairs = cosines.shape(-1);
  const Array turned = wide(part(x, 3, 0, 2 * pairs));
  const Array a = slice_axis(turned, 3, is_interleaved ? Slice{0, {}, 2} : Slice{0, pairs});
  const Array b = slice_axis(turned, 3, is_interleaved ? Slice{1, {}, 2} : Slice{pairs});
  const Array c = expand_dims(cosines, -3);
  const Array s = expand_dims(sines, -3);
  const Array y = cast_like(
      reshape(stack({a * c - b * s, a * s + b * c}, is_interleaved ? 4 : 3), turned.shape()), x);
  return 2 * pairs == x.shape(3) ? y : concat({y, slice_axis(x, 3, {2 * pairs})}, 3);
}

Array rotary(const Call& call, const Array& x, const Array& cosines, const Array& sines,
             const Array& positions) {
  const std::int64_t width = call.integer("rotary_embedding_dim", 0);
  const auto angles = [&](const Array& table) {
    const Array picked = positions.is_null() ? table : take(table, positions, 0);
    return width > 0 ? part(picked, -1, 0, width / 2) : picked;
  };
  const Array y = rotated(x, angles(cosines), angles(sines), call.flag("interleaved"));
  return call[0].ndim() == 3 ? join_heads(y) : y;
}

Results rotary_embedding(const Call& call) {
  return rotary(call, split_heads(call, call[0], "num_heads"), call[1], call[2], call.optional(3));
}

// ONNX Runtime's

void refuse_inputs_from(const Call& call, std::size_t first) {
  for (std::size_t i = first; i < call.input_count(); ++i) {
    if (call.has_input(i)) fail<UnsupportedError>("input {} is not supported", i);
  }
}

void refuse_flags(const Call& call, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (call.flag(name)) fail<UnsupportedError>(R"(attribute "{}" is not supported)", name);
  }
}

Results fused_rotary_embedding(const Call& call) {
  refuse_flags(call, {"is_packed_batching"});
  Array x = call[0];
  if (x.ndim() == 3 && call.integer("num_heads", 0) == 0) {
    x = permute_dims(reshape(x, {x.shape(0), x.shape(1), -1, 2 * call[2].shape(1)}), {0, 2, 1, 3});
  }
  x = split_heads(call, x, "num_heads");
  // One number is the position of the first element.
  return rotary(call, x, call[2], call[3],
                call[1].ndim() == 2 ? call[1] : reshape(call[1], {1, 1}) + arange(x.shape(2)));
}

/// A mask is a flag for each key, or the end of each sequence, with or without the starts after
/// those.
Array is_unmasked(const Array& mask, const Scores& scores) {
  if (mask.ndim() > 1)
    return (mask.ndim() == 2 ? expand_dims(mask, {1, 2}) : expand_dims(mask, 1)) > 0;
  const std::int64_t batch = scores.values.shape(0);
  const Array is_before_end = scores.keys < on_axis(part(mask, 0, 0, batch), 0, 4);
  if (mask.size() == batch) return is_before_end;
  return is_before_end & (scores.keys >= on_axis(parts(mask, 0, {batch, batch})[1], 0, 4));
}

/// The queries come after the keys in `past`, which may be null. As in ONNX Runtime, the last query
/// sees every key, however many there are.
Array padded_attention(const Call& call, const Array& query, const Array& key, const Array& value,
                       const Array& mask, const Array& bias, const Array& past) {
  const std::int64_t first = past.is_null() ? 0 : past.shape(-2);
  Scores scores(call, query, key, first);
  scores.values = plus(scores.values, bias);
  if (!mask.is_null())
    scores.values = where(is_unmasked(mask, scores), scores.values,
                          scores.values + call.real("mask_filter_value", -10000));
  if (call.flag("unidirectional"))
    scores.allow((scores.keys <= scores.places) | (scores.places == first + query.shape(2) - 1));
  return join_heads(cast_like(matmul(nn::softmax(scores.values), wide(value)), query));
}

Results fused_attention(const Call& call) {
  refuse_inputs_from(call, 6);
  refuse_flags(call, {"do_rotary", "past_present_share_buffer"});
  const Array all = plus(matmul(call.of_rank(0, 3), call[1]), call.optional(2));
  std::vector<Array> heads = parts(all, 2, call.list("qkv_hidden_sizes", 3, all.shape(2) / 3));
  for (Array& x : heads) x = split_heads(call, x, "num_heads");
  for (int i = 0; i < 2 && call.has_input(4); ++i) heads[1 + i] = after(call[4][i], heads[1 + i]);
  const Array y = padded_attention(call, heads[0], heads[1], heads[2], call.optional(3),
                                   call.optional(5), call.optional(4));
  return call.wants(1) ? Results{y, stack({heads[1], heads[2]})} : y;
}

Results multi_head_attention(const Call& call) {
  refuse_inputs_from(call, 8);
  if (call[0].ndim() != 3 || call[1].ndim() > 4)
    fail<UnsupportedError>("packed inputs are not supported");
  std::vector<Array> heads;
  for (std::size_t i = 0; i < 3; ++i) {
    Array x = call[i];
    if (call.has_input(3) && x.ndim() == 3)
      x = x + part(call[3], 0, std::ssize(heads) * call[0].shape(2), x.shape(2));
    heads.push_back(
        after(i > 0 ? call.optional(5 + i) : Array(), split_heads(call, x, "num_heads")));
  }
  return {padded_attention(call, heads[0], heads[1], heads[2], call.optional(4), call.optional(5),
                           call.optional(6)),
          heads[1], heads[2]};
}

/// A cache with room for `capacity` positions, with new ones written from `starts` on.
Array written(const Array& cache, const Array& x, const Array& starts, std::int64_t capacity) {
  const Array places = expand_dims(arange(capacity), 1) - starts;
  const Array fresh = take_along_axis(x, clip(places, 0, x.shape(2) - 1), 2);
  const Array old = cache.is_null() ? zeros({}, x.dtype()) : resized(cache, 2, capacity);
  return where((places >= 0) & (places < x.shape(2)), fresh, old);
}

Results group_query_attention(const Call& call) {
  refuse_inputs_from(call, 11);
  refuse_flags(call, {"qk_output", "sliding_window_cache"});
  if (call.integer("smooth_softmax", 0) > 0 || !call.flag("causal", true))
    fail<UnsupportedError>("only plain causal softmax is supported");
  const std::int64_t heads = call.count("num_heads");
  const std::int64_t shared = call.count("kv_num_heads");
  const std::int64_t size = call.of_rank(0, 3).shape(2) / (heads + 2 * shared);
  const std::vector<Array> given =
      call.has_input(1) ? std::vector{call[0], call[1], call[2]}
                        : parts(call[0], 2, {heads * size, shared * size, shared * size});
  Array query = split_heads(call, given[0], "num_heads");
  Array key = split_heads(call, given[1], "kv_num_heads");
  const std::int64_t length = query.shape(2);
  const std::int64_t total = call.number(6);
  // A first prompt starts at 0 and is padded at its end.
  const Array ends = on_axis(astype(call[5], int64), 0, 4) + 1;
  const Array starts = total == length ? zeros_like(ends) : ends - length;
  if (call.flag("do_rotary")) {
    const Array positions = call.has_input(9) ? call[9] : reshape(starts, {-1, 1}) + arange(length);
    for (Array* x : {&query, &key})
      *x = rotated(*x, take(call[7], positions, 0), take(call[8], positions, 0),
                   call.flag("rotary_interleaved"));
  }
  const std::int64_t capacity = std::max(total, call.has_input(3) ? call[3].shape(2) : 0);
  key = written(call.optional(3), key, starts, capacity);
  const Array value =
      written(call.optional(4), split_heads(call, given[2], "kv_num_heads"), starts, capacity);

  Scores scores(call, query, part(key, 2, 0, total), starts);
  scores.cap(call.real("softcap", 0));
  scores.values = plus(scores.values, call.optional(10));
  scores.allow((scores.keys <= scores.places) & (scores.keys < ends));
  if (const std::int64_t window = call.integer("local_window_size", -1); window >= 0)
    scores.allow(scores.keys > scores.places - window);
  return {join_heads(
              cast_like(grouped_product(scores.weights(), wide(part(value, 2, 0, total))), query)),
          key, value};
}

constexpr auto attention_table = std::to_array<Operator>({
    {"Attention", attention},
    {"RotaryEmbedding", rotary_embedding},
    {"com.microsoft.Attention", fused_attention},
    {"com.microsoft.GroupQueryAttention", group_query_attention, 1U << 6},
    {"com.microsoft.MultiHeadAttention", multi_head_attention},
    {"com.microsoft.RotaryEmbedding", fused_rotary_embedding},
});

}  // namespace

Family attention_operators() { return attention_table; }

}  // namespace plait::onnx
