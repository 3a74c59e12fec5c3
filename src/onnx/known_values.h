#pragma once

#include <unordered_map>

#include "core/function_ref.h"
#include "onnx/operator.h"

namespace plait::onnx {

/// The values that are computed while a model is traced. Each layer of a model repeats the same
/// shape arithmetic, so equal small values become one array, and each distinct step is computed
/// once.
class KnownValues {
 public:
  /// Makes `x` immutable, which a trace takes as a constant. Gives any equal small array in its
  /// place.
  Array adopt(const Array& x);

  /// The adopted results of `compute`, which runs outside the trace, unless a step of this kind has
  /// already seen these inputs, or their shapes if it reads no more.
  Results find(std::int64_t kind, bool reads_shape_only, std::span<const Array* const> inputs,
               FunctionRef<Results()> compute);

 private:
  struct Hash {
    std::size_t operator()(const Dims& key) const;
  };

  std::unordered_map<Dims, Array, Hash> by_content_;
  std::unordered_map<Dims, Results, Hash> by_inputs_;
};

}  // namespace plait::onnx
