#pragma once

#include <utility>

namespace plait {

/// Destroys an object whose destructor may drop more of its kind. Those queue up through their
/// `Next` member and wait for the outermost call, so a chain of any length costs no stack.
template <auto Next, class T, class Destroy>
void destroy_in_a_loop(T* object, Destroy destroy) {
  thread_local T* queue = nullptr;
  thread_local bool is_draining = false;
  object->*Next = std::exchange(queue, object);
  if (std::exchange(is_draining, true)) return;
  while (queue) destroy(std::exchange(queue, queue->*Next));
  is_draining = false;
}

}  // namespace plait
