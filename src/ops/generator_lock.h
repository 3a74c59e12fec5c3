#pragma once

#include <mutex>

#include "plait/core/array.h"

namespace plait::random {

/// Whether `array` is the default generator's state.
bool is_default_key(const Array& array);

/// Keeps every other thread from drawing with the default generator.
std::unique_lock<std::mutex> lock_default_key();

}  // namespace plait::random
