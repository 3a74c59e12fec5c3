#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "transforms/signature.h"

namespace plait {

/// Keeps the most recently used `T`s by signature. A `T` is made, used and destroyed outside the
/// lock, so a slow one blocks no other thread, and an evicted one lives until its users are done.
template <class T>
class RecentCache {
 public:
  using Pointer = std::shared_ptr<const T>;

  explicit RecentCache(std::size_t capacity) : capacity_(capacity) {}

  /// Every entry with this signature.
  SmallVector<Pointer, 2> find(const Signature& signature) {
    SmallVector<Pointer, 2> found;
    const std::lock_guard lock(mutex_);
    for (Entry& entry : entries_) {
      if (entry.signature != signature) continue;
      entry.last_use = ++clock_;
      found.push_back(entry.value);
    }
    return found;
  }

  void insert(Signature signature, Pointer value) {
    Entry entry{std::move(signature), std::move(value), 0};
    const std::lock_guard lock(mutex_);
    entry.last_use = ++clock_;
    if (entries_.size() < capacity_) return entries_.push_back(std::move(entry));
    std::swap(entry, *std::min_element(
                         entries_.begin(), entries_.end(),
                         [](const Entry& a, const Entry& b) { return a.last_use < b.last_use; }));
  }

  template <class Make>
  Pointer find_or_make(Signature signature, Make make) {
    if (const auto found = find(signature); !found.empty()) return found[0];
    Pointer value = make();
    insert(std::move(signature), value);
    return value;
  }

  std::size_t size() {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

  void clear() {
    std::vector<Entry> dropped;
    const std::lock_guard lock(mutex_);
    dropped.swap(entries_);
  }

 private:
  struct Entry {
    Signature signature;
    Pointer value;
    std::uint64_t last_use;
  };

  std::size_t capacity_;
  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::uint64_t clock_ = 0;
};

}  // namespace plait
