#pragma once

#include <unordered_map>

#include "core/function_ref.h"
#include "onnx/operator.h"
#include "ops/tracer.h"

namespace plait::onnx {

/// Whether each array in a value has elements that can never change.
bool is_constant(const Value& value);
/// Whether its elements can be used now: it is constant, or nothing is being traced.
inline bool is_readable(const Value& value) { return !Tracer::current() || is_constant(value); }

/// The values that are computed while a model is traced. Each layer of a model repeats the same
/// shape arithmetic, so equal small values become one array, and each distinct step is computed
/// once.
class KnownValues {
 public:
  /// Makes its arrays immutable, which a trace takes as constants. Gives any equal small array in
  /// the place of each.
  Value adopt(const Value& value);

  /// The adopted results of `compute`, which runs outside the trace, unless a step of this kind has
  /// already seen these inputs, or their shapes if it reads no more.
  Results find(std::int64_t kind, bool reads_shape_only, std::span<const Value* const> inputs,
               FunctionRef<Results()> compute);

 private:
  struct Hash {
    std::size_t operator()(const Dims& key) const;
  };

  Array adopt_array(const Array& x);

  std::unordered_map<Dims, Array, Hash> by_content_;
  std::unordered_map<Dims, Results, Hash> by_inputs_;
};

}  // namespace plait::onnx
