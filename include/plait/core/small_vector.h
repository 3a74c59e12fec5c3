#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

namespace plait {

/// A vector that holds its first `N` elements in place, so that shapes cost no allocation.
template <class T, std::size_t N>
class SmallVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() noexcept {
    if constexpr (is_copied_whole) std::memset(local_, 0, sizeof local_);
  }
  explicit SmallVector(std::size_t count, const T& value = T()) : SmallVector() {
    resize(count, value);
  }
  SmallVector(std::initializer_list<T> values) : SmallVector() {
    append(values.begin(), values.end());
  }
  template <std::input_iterator Iterator>
  SmallVector(Iterator first, Iterator last) : SmallVector() {
    append(first, last);
  }
  SmallVector(const SmallVector& other) : SmallVector() { copy(other); }
  SmallVector(SmallVector&& other) noexcept : SmallVector() { take(other); }
  ~SmallVector() { reset(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) {
      reset();
      copy(other);
    }
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      reset();
      take(other);
    }
    return *this;
  }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return data_; }
  const T* data() const { return data_; }
  T* begin() { return data_; }
  const T* begin() const { return data_; }
  T* end() { return data_ + size_; }
  const T* end() const { return data_ + size_; }
  T& operator[](std::size_t i) { return data_[i]; }
  const T& operator[](std::size_t i) const { return data_[i]; }
  T& back() { return data_[size_ - 1]; }
  const T& back() const { return data_[size_ - 1]; }

  void reserve(std::size_t capacity) {
    if (capacity > capacity_) grow(capacity);
  }
  void resize(std::size_t count, const T& value = T()) {
    reserve(count);
    while (size_ > count) pop_back();
    for (; size_ < count; ++size_) std::construct_at(end(), value);
  }
  T& push_back(T value) {
    if (size_ == capacity_) grow(std::size_t{2} * capacity_ + 1);
    return *std::construct_at(data_ + size_++, std::move(value));
  }
  void pop_back() { std::destroy_at(data_ + --size_); }
  void clear() {
    std::destroy(begin(), end());
    size_ = 0;
  }
  template <class Iterator>
  void append(Iterator first, Iterator last) {
    if constexpr (std::contiguous_iterator<Iterator> &&
                  std::is_same_v<std::iter_value_t<Iterator>, T> &&
                  std::is_trivially_copyable_v<T> && !is_copied_whole) {
      if (const std::size_t total = size_ + (last - first); total > capacity_)
        grow(total > 2 * capacity_ ? total : 2 * capacity_);
      size_ = static_cast<std::uint32_t>(std::uninitialized_copy(first, last, end()) - data_);
    } else {
      for (; first != last; ++first) push_back(static_cast<T>(*first));
    }
  }
  void insert(const T* position, T value) {
    const auto index = position - data_;
    push_back(std::move(value));
    for (T* moved = end() - 1; moved != begin() + index; --moved) std::swap(moved[0], moved[-1]);
  }
  void erase(T* position) {
    for (; position + 1 < end(); ++position) *position = std::move(position[1]);
    pop_back();
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (std::size_t i = 0; i < a.size_; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }

 private:
  /// A few fixed moves cost less than a loop over the elements.
  static constexpr bool is_copied_whole = std::is_trivially_copyable_v<T> && N * sizeof(T) <= 64;

  T* local() { return reinterpret_cast<T*>(local_); }
  bool is_local() const { return capacity_ == N; }

  void grow(std::size_t capacity) {
    T* larger = std::allocator<T>().allocate(capacity);
    const auto size = size_;
    for (std::size_t i = 0; i < size; ++i) std::construct_at(larger + i, std::move(data_[i]));
    reset();
    data_ = larger;
    size_ = size;
    capacity_ = static_cast<std::uint32_t>(capacity);
  }
  void reset() {
    clear();
    if (!is_local()) std::allocator<T>().deallocate(data_, capacity_);
    data_ = local();
    capacity_ = N;
  }
  void copy(const SmallVector& other) {
    if (is_copied_whole && other.is_local()) {
      std::memcpy(local_, other.local_, sizeof local_);
      size_ = other.size_;
    } else {
      reserve(other.size());
      append(other.begin(), other.end());
    }
  }
  void take(SmallVector& other) noexcept {
    if (!other.is_local()) {
      data_ = std::exchange(other.data_, other.local());
      capacity_ = std::exchange(other.capacity_, N);
    } else if constexpr (is_copied_whole) {
      std::memcpy(local_, other.local_, sizeof local_);
    } else {
      std::uninitialized_move(other.begin(), other.end(), data_);
      std::destroy(other.begin(), other.end());
    }
    size_ = std::exchange(other.size_, 0);
  }

  T* data_ = local();
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = N;
  alignas(T) std::byte local_[N * sizeof(T)];
};

}  // namespace plait
