#pragma once

// What keeps exceptions on this side of the C interface.

#include "core/fail.h"
#include "core/function_ref.h"
#include "plait/c_api.h"
#include "plait/core/value.h"

struct plait_value {
  plait::Value value;
};

namespace plait::capi {

/// Calls `f`, and turns what it throws into a status and this thread's message.
plait_status guarded(FunctionRef<void()> f) noexcept;

/// The reverse: throws this thread's message unless the status is `PLAIT_OK`.
void check(plait_status status);

/// Throws for null, where there are items to point to.
template <class T>
T* required(T* pointer, const char* name, std::size_t count = 1) {
  if (!pointer && count > 0) fail<ValueError>("{} must not be null", name);
  return pointer;
}

/// Stores what `make` gives.
template <class T, class Make>
plait_status give(T* result, const Make& make) noexcept {
  return guarded([&] {
    required(result, "result");
    *result = make();
  });
}

template <class Make>
plait_status give_value(plait_value** result, const Make& make) noexcept {
  return give(result, [&] { return new plait_value{make()}; });
}

inline const Value& value_of(const plait_value* handle) {
  return required(handle, "a value")->value;
}

std::vector<Value> values_of(const plait_value* const* handles, std::size_t count);

}  // namespace plait::capi
