#pragma once

#include <vector>

#include "onnx/known_values.h"

namespace plait::onnx {

/// A model's graph with its names resolved, ready to be traced again for each new shape.
///
/// Known values are those that shapes and constants alone decide. They are computed while tracing,
/// and so cost a run nothing. An input is known too if some shape depends on its values.
class Program {
 public:
  explicit Program(ModelProto model);

  const std::vector<TensorInfo>& inputs() const { return model_.inputs; }
  const std::vector<TensorInfo>& outputs() const { return model_.outputs; }
  const NamedArrays& parameters() const { return parameters_; }
  bool is_known_input(std::size_t i) const { return is_known_[input_slots_[i]]; }

  /// Applies the operators in order. A known input must have elements, and belongs to this call.
  std::vector<Array> evaluate(std::vector<Array> inputs) const;

 private:
  /// A value's number, or -1 for one that is left out.
  using Slot = std::int32_t;
  struct Step {
    const NodeProto* node;
    const Operator* op;
    SmallVector<Slot, 4> inputs;
    SmallVector<Slot, 1> outputs;
    bool is_known = false;
    /// Known steps that do the same to their inputs have the same number here.
    std::int64_t kind = 0;
  };

  void refuse_unsupported() const;
  void resolve_names();
  void find_known_values();
  void number_kinds();
  void run(const Step& step, std::vector<Array>& values, KnownValues& known) const;

  ModelProto model_;
  std::vector<Step> steps_;
  /// For each slot: its initializer or constant, if it is one, and whether it is known.
  std::vector<Array> stored_;
  std::vector<bool> is_known_;
  std::vector<Slot> input_slots_;
  std::vector<Slot> output_slots_;
  NamedArrays parameters_;
};

}  // namespace plait::onnx
