#pragma once

#include "plait/core/error.h"
#include "plait/transforms/compile.h"

namespace plait {

/// A function that is written once as array code. An eager call runs the cached plan of `body`, and
/// under a trace the body joins the outer graph. The body captures nothing: each has its own cache.
template <class Body, class... Args>
auto composite(const char* name, Body body, const Args&... arguments) {
  static_assert(std::is_empty_v<Body>);
  static const auto& compiled = *new Compiled<Body>(body);  // Outlives the callers' static objects.
  try {
    return compiled(arguments...);
  } catch (Error& error) {
    if (!std::string_view(error.what()).starts_with(name)) error.add_context(name);
    throw;
  }
}

}  // namespace plait
