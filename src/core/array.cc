#include "plait/core/array.h"

#include <algorithm>

#include "core/axes.h"
#include "core/storage.h"
#include "plait/core/memory.h"
#include "plait/core/runtime.h"

namespace plait {
namespace detail {

Body::Body(const ArrayType& array_type) : type(array_type) {}
Body::~Body() {
  if (borrows_storage) storage.forget();
}
void* Body::operator new(std::size_t bytes) { return memory::allocate(bytes); }
void Body::operator delete(void* body) { memory::release(body, sizeof(Body)); }
void Body::destroy(Body* body) { delete body; }

}  // namespace detail

Array make_array(const ArrayType& type, StorageRef storage) {
  detail::Ref<detail::Body> body(new detail::Body(type));
  body->storage = std::move(storage);
  return Array(std::move(body));
}

Array allocate_array(const ArrayType& type) {
  StorageRef storage = Storage::allocate(type.layout.size() * item_size(type.dtype), type.device);
  return make_array(type, std::move(storage));
}

Storage& storage_of(const Array& x, std::string_view op) {
  if (x.is_traced()) {
    fail<TraceError>(
        "{}: a traced array has no elements. Return it from the compiled function and read the "
        "result, or use `where`, `cond` or `while_loop` in place of a branch",
        op);
  }
  return *x.body().storage;
}

const std::byte* read_on_host(const Array& x, std::string_view op) {
  return storage_of(x, op).read(cpu) + x.layout().offset * item_size(x.dtype());
}

Layout::Span address_range(const Array& x) {
  const auto start = reinterpret_cast<std::intptr_t>(x.body().storage->address());
  const auto [begin, end] = x.layout().span();
  return {start + begin * item_size(x.dtype()), start + end * item_size(x.dtype())};
}

bool may_overlap(const Array& a, const Array& b) {
  const Layout::Span x = address_range(a);
  const Layout::Span y = address_range(b);
  return std::max(x.begin, y.begin) < std::min(x.end, y.end);
}

std::int64_t Array::shape(int axis) const { return shape()[normalize_axis("shape", axis, ndim())]; }

bool Array::is_read_only() const { return !is_traced() && body().storage->is_read_only(); }

void detail::freeze(const Array& x) {
  if (!x.is_read_only()) x.body().storage->make_read_only();
}

void Array::fail_null() { fail<ValueError>("this Array is null: nothing was assigned to it"); }

const char* version() { return PLAIT_VERSION; }

}  // namespace plait
