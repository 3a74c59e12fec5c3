#include "plait/distributed/data_parallel.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "distributed/exchange.h"
#include "ops/promotion.h"
#include "plait/distributed/collectives.h"
#include "plait/ops/creation.h"
#include "plait/ops/gradients.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/random.h"
#include "plait/ops/reduction.h"

namespace plait::distributed {
namespace {

void take_from_rank_0(const Array& x) {
  const auto scope = no_grad();
  if (world_size() > 1) x.assign(broadcast(x));
}

/// Or ranks with one seed would drop out the same units.
void part_generators() {
  const Array key = random::default_key();
  if (rank() > 0) key.assign(random::split(key, rank() + 2)[-1]);
}

/// The places of gradients that travel together. The last ones come first, as they are ready first.
std::vector<std::vector<std::size_t>> buckets_of(const std::vector<Array>& gradients,
                                                 std::optional<std::int64_t> wanted_bytes) {
  std::int64_t total = 0;
  for (const Array& gradient : gradients) total += gradient.is_null() ? 0 : gradient.nbytes();
  const std::int64_t limit =
      wanted_bytes.value_or(std::clamp<std::int64_t>(total / 4, 1 << 18, 1 << 25));
  std::vector<std::vector<std::size_t>> buckets;
  std::int64_t bytes = 0;
  for (std::size_t i = gradients.size(); i-- > 0;) {
    const Array& gradient = gradients[i];
    if (gradient.is_null()) continue;
    const Array* first = buckets.empty() ? nullptr : &gradients[buckets.back()[0]];
    if (!first || bytes >= limit || first->dtype() != gradient.dtype() ||
        first->device() != gradient.device()) {
      buckets.emplace_back();
      bytes = 0;
    }
    buckets.back().push_back(i);
    bytes += gradient.nbytes();
  }
  return buckets;
}

/// Does `action` here. If it throws on any rank, so does this on all.
void together(std::string_view name, const std::function<void()>& action) {
  std::exception_ptr error;
  try {
    action();
  } catch (const Error&) {
    error = std::current_exception();
  }
  const Array mine = full({}, error != nullptr, bool_, cpu);
  const Array failed =
      world_size() == 1 ? mine : exchange({Message::Kind::gather, std::string(name)}, mine);
  if (error) std::rethrow_exception(error);
  if (any(failed).item<bool>())
    fail<FileError>("{} failed on rank {}", name, argmax(failed).item<int>());
}

}  // namespace

DataParallel::DataParallel(const nn::Module& module, std::optional<std::int64_t> bucket_bytes)
    : DataParallel(module.parameters(), bucket_bytes) {
  for (const auto& [name, buffer] : module.named_buffers()) take_from_rank_0(buffer);
}

DataParallel::DataParallel(std::vector<Array> parameters, std::optional<std::int64_t> bucket_bytes)
    : parameters_(std::move(parameters)),
      bucket_bytes_(bucket_bytes),
      share_(full({}, 1.0 / world_size(), float64, cpu)) {
  if (bucket_bytes && *bucket_bytes < 1)
    fail<ValueError>("DataParallel: bucket_bytes must be 1 or more, got {}", *bucket_bytes);
  for (const Array& parameter : parameters_) take_from_rank_0(parameter);
  part_generators();
}

Array DataParallel::shard(const Array& batch) const {
  if (batch.ndim() == 0 || batch.shape(0) == 0)
    fail<ShapeError>("shard: needs a batch of one row or more, got {}", batch.shape());
  if (world_size() == 1) return batch;
  const std::int64_t size = batch.shape(0);
  const std::int64_t begin = size * rank() / world_size();
  const std::int64_t end = size * (rank() + 1) / world_size();
  share_.assign(static_cast<double>(end - begin) / static_cast<double>(size));
  return broadcast(batch)[begin < end ? Slice{begin, end} : Slice{0, 1}];
}

Array DataParallel::weighted(const Array& x) const {
  if (!is_kind(x.dtype(), Kind::inexact))
    fail<TypeError>("average: needs floating or complex arrays, got {}", x.type());
  const DType wide = widened(x.dtype());
  return astype(x, wide, false) * astype(share_, real_type(wide)).to_device(x.device());
}

Array DataParallel::average(const Array& x) const {
  return world_size() == 1 ? x : astype(all_reduce(weighted(x)), x.dtype(), false);
}

std::vector<Array> DataParallel::average(const std::vector<Array>& gradients) const {
  if (world_size() == 1) return gradients;
  const auto buckets = buckets_of(gradients, bucket_bytes_);
  std::vector<std::function<Array()>> arrivals;
  for (const auto& bucket : buckets) {
    std::vector<Array> parts;
    std::uint64_t members = 0;
    for (const std::size_t i : bucket) {
      parts.push_back(reshape(gradients[i], {-1}));
      members = mix_hash(mix_hash(members, i), gradients[i].size());
    }
    const std::string label = text("the average of gradients {} to {} (set {:08x})", bucket.back(),
                                   bucket[0], members >> 32);
    arrivals.push_back(start_exchange({Message::Kind::sum, label}, weighted(concat(parts))));
  }

  std::vector<Array> averages(gradients.size());
  for (std::size_t b = 0; b < buckets.size(); ++b) {
    const Array sums = arrivals[b]();
    std::int64_t start = 0;
    for (const std::size_t i : buckets[b]) {
      const Array part = sums[Slice{start, start + gradients[i].size()}];
      averages[i] = astype(reshape(part, gradients[i].shape()), gradients[i].dtype(), false);
      start += part.size();
    }
  }
  return averages;
}

void DataParallel::average_gradients() const {
  if (world_size() == 1) return;
  std::vector<Array> gradients;
  for (const Array& parameter : parameters_)
    gradients.push_back(parameter.get_grad().value_or(Array()));
  gradients = average(gradients);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].is_null()) parameters_[i].set_grad(gradients[i]);
  }
}

void save_checkpoint(const Path& path, const std::vector<CheckpointPart>& parts) {
  together("save_checkpoint", [&] {
    if (rank() == 0) plait::save_checkpoint(path, parts);
  });
}

void load_checkpoint(const Path& path, const std::vector<CheckpointPart>& parts) {
  together("load_checkpoint", [&] { plait::load_checkpoint(path, parts); });
  part_generators();
}

}  // namespace plait::distributed
