#include "core/storage.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <optional>
#include <vector>

#include "core/accelerator.h"
#include "core/fail.h"

namespace plait {
namespace {

// Up to this size, the bytes follow the `Storage` in its own block.
constexpr std::int64_t max_inline_bytes = 4096 - memory::alignment;
static_assert(sizeof(Storage) <= memory::alignment);

}  // namespace

struct Storage::Extras : memory::Pooled {
  struct Derived {
    Dims key;
    std::shared_ptr<const memory::Block> block;
  };

  std::mutex mutex;
  std::weak_ptr<Keepsake> keepsake;
  std::uint64_t derived_version = 0;
  std::vector<Derived> derived;
  /// The derivations that are reading the bytes now.
  int readers = 0;
  /// Set while the bytes are away.
  std::function<void(std::byte*)> restore;

  memory::Block mirror;
  std::optional<std::uint64_t> mirrored_version;
  /// Those of the outside aliases that are to the mirror.
  std::atomic<int> mirror_aliases = 0;
};

StorageRef Storage::allocate(std::int64_t bytes, Device device) {
  if (bytes <= max_inline_bytes && device == cpu) {
    auto* block = static_cast<std::byte*>(memory::allocate(memory::alignment + bytes));
    return StorageRef(new (block) Storage(block + memory::alignment, bytes));
  }
  StorageRef storage = allocate(0);
  storage->data_ = accelerator_of(device).allocate(bytes);
  storage->device_ = device;
  storage->bytes_ = bytes;
  return storage;
}

StorageRef Storage::borrow(std::shared_ptr<void> memory, std::int64_t bytes, bool is_read_only,
                           Device device) {
  StorageRef storage = allocate(sizeof memory);
  storage->device_ = device;
  storage->data_ =
      static_cast<std::byte*>(std::construct_at(storage->owner(), std::move(memory))->get());
  storage->bytes_ = bytes;
  storage->is_read_only_ = is_read_only;
  storage->is_borrowed_ = true;
  // Even if we may not write, the owner may.
  storage->outside_aliases_.store(1, std::memory_order_relaxed);
  return storage;
}

std::int64_t Storage::inline_bytes() const {
  if (is_borrowed_) return sizeof(std::shared_ptr<void>);
  return bytes_ <= max_inline_bytes && device_ == cpu ? bytes_ : 0;
}

void Storage::destroy(Storage* storage) {
  const std::int64_t own = storage->inline_bytes();
  if (storage->is_borrowed_) {
    std::destroy_at(storage->owner());
  } else if (storage->data_ && (own != storage->bytes_ || storage->device_ != cpu)) {
    accelerator_of(storage->device_).release(storage->data_, storage->bytes_);
  }
  storage->~Storage();
  memory::release(storage, memory::alignment + own);
}

Storage::~Storage() { delete extras_.load(std::memory_order_relaxed); }

std::shared_ptr<void>* Storage::owner() {
  return reinterpret_cast<std::shared_ptr<void>*>(reinterpret_cast<std::byte*>(this) +
                                                  memory::alignment);
}

Storage::Extras& Storage::extras() const {
  Extras* existing = extras_.load(std::memory_order_acquire);
  if (existing) return *existing;
  auto made = std::make_unique<Extras>();
  return extras_.compare_exchange_strong(existing, made.get()) ? *made.release() : *existing;
}

void Storage::loosen() {
  if (device_ == cpu) is_away_ = bytes_ > max_inline_bytes && !has_outside_alias();
}

void Storage::restore_bytes() const {
  if (!extras().restore) return;
  data_ = static_cast<std::byte*>(memory::allocate(bytes_));
  std::exchange(extras().restore, nullptr)(data_);
}

void Storage::hold_bytes() const {
  Extras& state = extras();
  const std::lock_guard lock(state.mutex);
  restore_bytes();
  if (device_ != cpu && is_away_) {
    accelerator_of(device_).upload(data_, state.mirror.data(), bytes_);
    state.mirrored_version = version();
  }
  is_away_.store(state.mirror_aliases > 0, std::memory_order_release);
}

bool Storage::is_mirror_current() const {
  return is_away_ || (extras().mirrored_version == version() && !has_outside_alias());
}

bool Storage::is_current_on(Device device) const {
  if (device == device_) return device == cpu || !is_away_;
  const std::lock_guard lock(extras().mutex);
  return device == cpu && is_mirror_current();
}

void Storage::download() const {
  Extras& state = extras();
  // Even an empty array needs an address.
  if (!state.mirror.data()) state.mirror = memory::Block(std::max<std::int64_t>(bytes_, 1));
  Accelerator& gpu = accelerator_of(device_);
  if (!can_share(cpu)) gpu.wait(Accelerator::Work::all);
  gpu.download(state.mirror.data(), data_, bytes_);
  state.mirrored_version = version();
}

const std::byte* Storage::read_mirror(Device wanted) const {
  if (wanted != cpu) fail<DeviceError>("an array on {} cannot be reached from {}", device_, wanted);
  const std::lock_guard lock(extras().mutex);
  if (!is_mirror_current()) download();
  return extras().mirror.data();
}

void Storage::publish_to_mirror() {
  const std::lock_guard lock(extras().mutex);
  if (device_ != cpu) download();
}

bool Storage::can_share(Device side) const {
  if (device_ == cpu || !has_outside_alias()) return true;
  return (extras().mirror_aliases > 0) == (side == cpu);
}

void Storage::add_alias(Device side) {
  if (!can_share(side)) {
    fail<DeviceError>(
        "this array's memory on {} is shared with other code, so that on {} cannot be "
        "too. Share a copy, or drop the other view first",
        side == cpu ? device_ : cpu, side);
  }
  leave_keepsake();
  if (side != device_) {
    const std::lock_guard lock(extras().mutex);
    ++extras().mirror_aliases;
    is_away_ = true;
  }
  ++outside_aliases_;
}

void Storage::drop_alias(Device side) noexcept {
  try {
    // The other code may have queued work on the bytes.
    if (side != cpu) accelerator_of(side).wait(Accelerator::Work::all);
  } catch (const DeviceError&) {  // The device has failed, which its next use reports.
  }
  ++version_;
  --outside_aliases_;
  if (side != device_) --extras().mirror_aliases;
}

std::shared_ptr<void> Storage::share(const StorageRef& storage, Device side) {
  auto* data = const_cast<std::byte*>(storage->read(side));
  if (storage->is_read_only_) return {data, [storage](void*) {}};
  storage->add_alias(side);
  return {data, [storage, side](void*) { storage->drop_alias(side); }};
}

void Storage::share_for_good() {
  if (is_read_only_) fail_read_only();
  read(cpu);
  if (!is_shared_for_good_) add_alias(cpu);
  is_shared_for_good_ = true;
}

std::shared_ptr<const memory::Block> Storage::derived(
    const Dims& key, FunctionRef<Derivation(const std::byte*)> make) const {
  Extras& cache = extras();
  const std::uint64_t current = version();
  {
    const std::lock_guard lock(cache.mutex);
    if (std::exchange(cache.derived_version, current) != current) cache.derived.clear();
    for (const Extras::Derived& entry : cache.derived) {
      if (entry.key == key) return entry.block;
    }
    restore_bytes();
    ++cache.readers;  // If `make` throws, this stays, and so do the bytes.
  }
  Derivation made = make(data_);
  auto block = std::make_shared<const memory::Block>(std::move(made.block));
  const std::lock_guard lock(cache.mutex);
  if (--cache.readers == 0 && is_away_ && made.undo) {
    cache.restore = [block, undo = std::move(made.undo)](std::byte* bytes) {
      undo(block->data(), bytes);
    };
    memory::release_for_good(std::exchange(data_, nullptr), bytes_);
  }
  if (cache.derived_version != current) return block;
  // Ever new slices of one storage must not pile up.
  std::int64_t total = 0;
  for (const Extras::Derived& entry : cache.derived) total += entry.block->bytes();
  if (total > 8 * bytes_ + (1 << 20)) cache.derived.clear();
  cache.derived.push_back({key, block});
  return block;
}

std::shared_ptr<Storage::Keepsake> Storage::keepsake() const {
  Extras& state = extras();
  const std::lock_guard lock(state.mutex);
  std::shared_ptr<Keepsake> held = state.keepsake.lock();
  if (!held || held->version != version()) {
    state.keepsake = held = std::make_shared<Keepsake>();
    held->version = version();
  }
  return held;
}

void Storage::leave_keepsake() {
  if (Extras* state = extras_.load(std::memory_order_acquire)) {
    const auto held = (std::lock_guard(state->mutex), state->keepsake.lock());
    if (held && held->version == version()) {
      StorageRef copy = allocate(bytes_, device_);
      accelerator_of(device_).copy(copy->write(device_), read(device_), bytes_);
      const std::lock_guard lock(state->mutex);
      held->copy = std::move(copy);
    }
  }
  ++version_;
}

void Storage::fail_read_only() { fail<ValueError>("cannot write to a read-only array"); }

}  // namespace plait
