#pragma once

#include <optional>
#include <utility>

#include "plait/nn/layers.h"

namespace plait::nn {

/// The keys and values of the positions so far, in arrays of a fixed capacity, so that one compiled
/// step serves every position. Copies are the same cache. Use it under `no_grad`.
class PLAIT_API KeyValueCache {
 public:
  KeyValueCache(std::int64_t batch, std::int64_t heads, std::int64_t capacity,
                std::int64_t head_size, std::optional<DType> dtype = {});

  /// Takes (batch, heads, length, head size), and gives the new positions. Past the capacity it
  /// throws.
  Array append(const Array& new_keys, const Array& new_values) const;
  void clear() const;

  /// Both are (batch, heads, capacity, head size), and `length` is an int64 of no axes.
  const Array keys;
  const Array values;
  const Array length;
};

struct AttentionOptions {
  /// Broadcasts to (..., queries, keys). True is where a query may see a key, and floats are added
  /// to the scores. With a cache, the keys are its whole capacity.
  Array attn_mask{};
  double dropout_p = 0;
  /// Whether query i sees no key after i. With a cache, i counts from its first position.
  bool is_causal = false;
  /// Otherwise 1 over the root of the size of a key.
  std::optional<double> scale{};
  /// Whether runs of query heads (axis -3) share a key head.
  bool enable_gqa = false;
  /// It gets the keys and values, and the queries then see all that it holds.
  const KeyValueCache* cache = nullptr;
};

/// On (..., length, size). A query that may see no key gives zeros.
PLAIT_API Array scaled_dot_product_attention(const Array& query, const Array& key,
                                             const Array& value,
                                             const AttentionOptions& options = {});

struct MultiheadOptions {
  double dropout = 0;
  bool bias = true;
  std::optional<std::int64_t> kdim{};
  std::optional<std::int64_t> vdim{};
  /// Whether inputs are (batch, length, size), and not (length, batch, size).
  bool batch_first = false;
};

/// As in PyTorch's module, and unlike in the function above, true in a mask is what is *not* seen.
struct MultiheadCall {
  /// (batch, keys)
  Array key_padding_mask{};
  bool need_weights = true;
  /// (queries, keys) or (batch * heads, queries, keys)
  Array attn_mask{};
  bool average_attn_weights = true;
  bool is_causal = false;
  const KeyValueCache* cache = nullptr;
};

class PLAIT_API MultiheadAttention : public Module {
 public:
  MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                     const MultiheadOptions& options = {});

  /// The output, and the attention weights if they are asked for. Inputs may lack the batch axis.
  std::pair<Array, Array> operator()(const Array& query, const Array& key, const Array& value,
                                     const MultiheadCall& call = {}) const;
  KeyValueCache make_cache(std::int64_t batch, std::int64_t capacity) const;

  Linear out_proj;

 private:
  std::vector<Array> projected(const Array& query, const Array& key, const Array& value) const;

  std::int64_t size_;
  std::int64_t heads_;
  MultiheadOptions options_;
};

}  // namespace plait::nn
