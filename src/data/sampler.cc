#include "plait/data/sampler.h"

#include <algorithm>

#include "core/fail.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/random.h"

namespace plait::data {

Sampler::Sampler(std::int64_t size, std::int64_t batch_size, const SamplerOptions& options)
    : batch_size_(batch_size),
      options_(options),
      order_(arange(size)),
      epoch_(zeros({}, int64)),
      position_(zeros({}, int64)) {
  if (batch_size < 1 || batches_per_epoch() == 0)
    fail<ValueError>("Sampler: cannot make a batch of {} from {} examples", batch_size, size);
  key_ = options.seed || !options.shuffle ? random::key(options.seed.value_or(0))
                                          : copy(random::split({}, 1)[0]);
  shuffle();
}

std::int64_t Sampler::batches_per_epoch() const {
  const std::int64_t size = order_.size();
  return size / batch_size_ + (size % batch_size_ != 0 && !options_.drop_last ? 1 : 0);
}

void Sampler::shuffle() const {
  if (!options_.shuffle) return;
  const Array keys = random::split(key_);
  key_.assign(keys[0]);
  order_.assign(random::permutation(order_.size(), keys[1]).to_device(order_.device()));
}

Array Sampler::next() const {
  const std::int64_t start = position();
  Array batch = copy(order_[Slice{start, start + std::min(batch_size_, order_.size())}]);
  position_ += batch.size();
  if (order_.size() - position() < (options_.drop_last ? batch_size_ : 1)) {
    epoch_ += 1;
    position_.assign(0);
    shuffle();
  }
  return batch;
}

}  // namespace plait::data
