#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace plait::detail {

/// The base of objects that `Ref` shares. The count lives in the object, so a handle is one word.
struct Counted {
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

  mutable std::atomic<std::uint32_t> references{1};
};

/// A shared handle to a `Counted` object. The last one calls `T::destroy`.
template <class T>
class Ref {
 public:
  Ref() = default;
  /// Takes over the reference that a new object is born with.
  explicit Ref(T* created) : object_(created) {}
  Ref(const Ref& other) noexcept : object_(other.object_) {
    if (object_) object_->references.fetch_add(1, std::memory_order_relaxed);
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    // A sole owner has nobody to race with, and skips the atomic write.
    if (object_ &&
        (use_count() == 1 || object_->references.fetch_sub(1, std::memory_order_acq_rel) == 1)) {
      T::destroy(object_);
    }
  }

  /// Lets go without counting down.
  void forget() { object_ = nullptr; }
  T* get() const { return object_; }
  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }
  std::uint32_t use_count() const { return object_->references.load(std::memory_order_acquire); }

 private:
  T* object_ = nullptr;
};

}  // namespace plait::detail
