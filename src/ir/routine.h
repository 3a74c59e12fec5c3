#pragma once

#include <cstddef>
#include <span>

#include "plait/core/array_body.h"

namespace plait {

/// An op that brings its own kernel for the host, such as a call to LAPACK.
///
/// It must take any leading axes that all its inputs and its result share as a batch. If gradients
/// reach it, it must be a symmetric linear map of one input, as the Fourier transform is. Any other
/// is applied inside `with_rules`.
struct Routine {
  /// Every array is row-major, whatever the strides in its type say.
  struct Call {
    template <class T>
    const T* input(std::size_t i) const {
      return reinterpret_cast<const T*>(input_data[i]);
    }
    template <class T>
    T* result() const {
      return reinterpret_cast<T*>(result_data);
    }

    std::span<const ArrayType> input_types;
    std::span<const std::byte* const> input_data;
    std::byte* result_data;
    const Dims& arguments;
  };

  const char* name;
  /// It is not called for an empty result.
  void (*run)(const Call& call);
};

}  // namespace plait
