#pragma once

#include <gtest/gtest.h>
#include <plait/plait.h>

namespace pt = plait;
using pt::Array;

using Numbers = std::vector<double>;

inline Numbers numbers(const Array& x) { return x.to_vector<double>(); }

/// The message of the `E` that `f` throws.
template <class E, class F>
std::string message_of(F f) {
  try {
    f();
  } catch (const E& error) {
    return error.what();
  }
  return "nothing was thrown";
}
