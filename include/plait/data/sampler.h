#pragma once

#include "plait/core/named_arrays.h"
#include "plait/io/state.h"

namespace plait::data {

struct SamplerOptions {
  bool shuffle = true;
  /// Whether a last batch that would be short is left out.
  bool drop_last = false;
  /// Otherwise its key comes from the default generator.
  std::optional<std::uint64_t> seed{};
};

/// Deals out the indices of a data set in batches, in a new order each epoch. Its place is state
/// that a checkpoint can hold. Copies are the same sampler.
class PLAIT_API Sampler {
 public:
  Sampler(std::int64_t size, std::int64_t batch_size, const SamplerOptions& options = {});

  /// The next batch, as int64. After the last of an epoch, the next epoch has begun.
  Array next() const;
  /// How many epochs are done, and how many examples of this one.
  std::int64_t epoch() const { return epoch_.item<std::int64_t>(); }
  std::int64_t position() const { return position_.item<std::int64_t>(); }
  std::int64_t batches_per_epoch() const;

  NamedArrays state_dict() const {
    return {{"key", key_}, {"order", order_}, {"epoch", epoch_}, {"position", position_}};
  }
  void load_state_dict(const NamedArrays& state) const { load_state(state_dict(), state); }

 private:
  void shuffle() const;

  std::int64_t batch_size_;
  SamplerOptions options_;
  Array key_;
  Array order_;
  Array epoch_;
  Array position_;
};

}  // namespace plait::data
