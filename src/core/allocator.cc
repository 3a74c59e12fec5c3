#include "core/allocator.h"

#include <array>
#include <bit>
#include <mutex>
#include <new>
#include <vector>

#include "core/fail.h"
#include "core/system.h"

namespace plait::memory {
namespace {

// Small blocks wait in lists that belong to one thread. Large ones wait in a shared cache.
constexpr std::size_t max_small_bytes = 4096;
constexpr std::size_t max_bytes_per_list = std::size_t{64} << 10;
constexpr std::size_t max_cached_bytes = std::size_t{1} << 30;
constexpr std::size_t max_cached_blocks = 1024;

void* obtain(std::size_t bytes) {
  if (bytes >= system::huge_page_bytes) return system::map_pages(bytes);
  return ::operator new (bytes, std::align_val_t{alignment}, std::nothrow);
}

void give_back(void* block, std::size_t bytes) {
  if (bytes >= system::huge_page_bytes) return system::unmap_pages(block, bytes);
  ::operator delete (block, std::align_val_t{alignment});
}

/// Rounds up to one of four sizes in each doubling, so that near sizes share blocks.
std::size_t large_size(std::size_t bytes) {
  const std::size_t step = std::bit_floor(bytes) / 4;
  return (bytes + step - 1) / step * step;
}

class LargeCache {
 public:
  static LargeCache& instance() {
    static auto* cache = new LargeCache;  // Never destroyed: static arrays may outlive it.
    return *cache;
  }

  void* take(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    // The newest block is the likeliest to be in the CPU's cache.
    for (auto entry = entries_.end(); entry != entries_.begin();) {
      if ((--entry)->bytes != bytes) continue;
      void* block = entry->block;
      entries_.erase(entry);
      total_ -= bytes;
      return block;
    }
    return nullptr;
  }

  void put(void* block, std::size_t bytes) {
    if (bytes > max_cached_bytes) return give_back(block, bytes);
    const std::lock_guard lock(mutex_);
    while (total_ + bytes > max_cached_bytes || entries_.size() == max_cached_blocks) drop_oldest();
    entries_.push_back({block, bytes});
    total_ += bytes;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    while (!entries_.empty()) drop_oldest();
  }

 private:
  struct Entry {
    void* block;
    std::size_t bytes;
  };

  LargeCache() {
    entries_.reserve(max_cached_blocks);
    const auto unlock = [] { instance().mutex_.unlock(); };
    system::on_fork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  void drop_oldest() {
    give_back(entries_.front().block, entries_.front().bytes);
    total_ -= entries_.front().bytes;
    entries_.erase(entries_.begin());
  }

  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::size_t total_ = 0;
};

/// Free blocks of one size, each holding the address of the next.
struct FreeList {
  void* pop(std::size_t bytes) {
    room += bytes;
    return std::exchange(head, *static_cast<void**>(head));
  }
  void push(void* block, std::size_t bytes) {
    room -= bytes;
    *static_cast<void**>(block) = std::exchange(head, block);
  }

  void* head = nullptr;
  std::size_t room = 0;
};

// Indexed by size in cache lines. With no destructor they cost no check on each use, and they
// have room only while this thread's `ListKeeper` lives.
thread_local std::array<FreeList, max_small_bytes / alignment + 1> small_lists;

struct ListKeeper {
  ListKeeper() {
    for (FreeList& list : small_lists) list.room = max_bytes_per_list;
  }
  ~ListKeeper() {
    for (FreeList& list : small_lists) {
      while (list.head) give_back(list.pop(0), 0);
      list.room = 0;
    }
  }
};

[[gnu::noinline]] void* allocate_fresh(std::size_t bytes) {
  thread_local const ListKeeper keeper;
  if (void* block = obtain(bytes)) return block;
  LargeCache::instance().clear();
  if (void* block = obtain(bytes)) return block;
  fail<MemoryError>("out of memory: could not allocate {} bytes", bytes);
}

}  // namespace

void* allocate(std::size_t bytes) {
  if (bytes > max_small_bytes) {
    void* block = LargeCache::instance().take(large_size(bytes));
    return block ? block : allocate_fresh(large_size(bytes));
  }
  const std::size_t lines = (bytes + alignment - 1) / alignment;
  FreeList& list = small_lists[lines];
  return list.head ? list.pop(lines * alignment) : allocate_fresh(lines * alignment);
}

void release(void* block, std::size_t bytes) noexcept {
  if (bytes > max_small_bytes) return LargeCache::instance().put(block, large_size(bytes));
  const std::size_t lines = (bytes + alignment - 1) / alignment;
  FreeList& list = small_lists[lines];
  if (list.room < lines * alignment) return give_back(block, bytes);
  list.push(block, lines * alignment);
}

}  // namespace plait::memory
