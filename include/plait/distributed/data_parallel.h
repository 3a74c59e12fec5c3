#pragma once

#include <optional>
#include <vector>

#include "plait/core/path.h"
#include "plait/nn/module.h"

namespace plait::distributed {

/// Trains one model on all ranks, each on its part of every batch. Copies are the same one.
class PLAIT_API DataParallel {
 public:
  /// Gives every rank the parameters and buffers of rank 0, and random numbers of its own.
  /// Gradients travel in buckets of about `bucket_bytes`: by default a quarter of them, from 256
  /// KiB to 32 MiB.
  explicit DataParallel(const nn::Module& module, std::optional<std::int64_t> bucket_bytes = {});
  explicit DataParallel(std::vector<Array> parameters,
                        std::optional<std::int64_t> bucket_bytes = {});

  /// This rank's part of the first axis of rank 0's `batch`, which is best one of indices. Until
  /// the next call, each rank counts in an average by the size of its part. One that would get
  /// nothing gets the first row, and does not count.
  Array shard(const Array& batch) const;

  /// The average over the ranks of a mean over each one's part, such as a loss.
  Array average(const Array& x) const;
  /// The same for gradients, of which any may be null. In a compiled step, each bucket leaves as
  /// soon as it is ready, and the backward pass goes on meanwhile.
  std::vector<Array> average(const std::vector<Array>& gradients) const;
  /// Does that to the gradients that `backward` left on the parameters.
  void average_gradients() const;

 private:
  Array weighted(const Array& x) const;

  std::vector<Array> parameters_;
  std::optional<std::int64_t> bucket_bytes_;
  /// This rank's fraction of the batch.
  Array share_;
};

/// Rank 0 writes it, and every rank waits. If that fails, they all throw.
PLAIT_API void save_checkpoint(const Path& path, const std::vector<CheckpointPart>& parts);
/// Every rank reads it, however many wrote it, and then has random numbers of its own.
PLAIT_API void load_checkpoint(const Path& path, const std::vector<CheckpointPart>& parts);

}  // namespace plait::distributed
