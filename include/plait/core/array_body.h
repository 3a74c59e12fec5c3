#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "plait/core/backprop_id.h"
#include "plait/core/device.h"
#include "plait/core/dtype.h"
#include "plait/core/layout.h"
#include "plait/core/ref.h"

namespace plait {

class Storage;

/// Everything about an array but its values.
struct ArrayType {
  DType dtype = float32;
  Device device;
  Layout layout;

  const Shape& shape() const { return layout.shape; }
  bool operator==(const ArrayType&) const = default;
};

namespace detail {

/// Gradient state, which `core` keeps for `ops` without knowing what is in it.
struct GradientSlot {
  virtual ~GradientSlot() = default;
};

/// What copies of an `Array` share. It is in a header so that accessors are inlined.
struct PLAIT_API Body : Counted {
  explicit Body(const ArrayType& array_type);
  ~Body();
  static void* operator new(std::size_t bytes);
  static void operator delete(void* body);
  static void destroy(Body* body);

  ArrayType type;
  /// Null while the array is traced.
  Ref<Storage> storage;
  /// For a view, the array that owns the elements. That one has no base itself.
  Ref<Body> base;
  std::unique_ptr<GradientSlot> gradients;

  /// The trace that the array belongs to, or 0, and its node in that trace's graph.
  std::uint64_t trace = 0;
  std::int32_t node = 0;
  /// A base counts the writes to it that were traced or recorded. A view holds the count at which
  /// it was made, and is derived again once the base has moved on.
  std::uint32_t revision = 0;
  /// Whether `storage` is left uncounted, because the base holds it. That halves a view's atomics.
  bool borrows_storage = false;
  /// Stands in for a plain float, so in arithmetic it takes the other operand's dtype.
  bool is_weak = false;
  /// For a view that was made under `no_grad`, the serials of the ids whose gradients must not
  /// cross to its base. `all_ids` stands for all.
  SmallVector<std::uint64_t, 1> cuts;
  static constexpr std::uint64_t all_ids = ~std::uint64_t{0};
};

}  // namespace detail
}  // namespace plait
