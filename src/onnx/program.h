#pragma once

#include <vector>

#include "onnx/operator.h"

namespace plait::onnx {

/// A value's number, or -1 for one that is left out.
using Slot = std::int32_t;

/// When a step runs. Odd stages are compiled. Even ones run op by op between those, and a program's
/// inputs are there at stage 0.
using Stage = std::int32_t;
/// The stage of what weights and constants alone decide. Each stage that needs it computes it.
inline constexpr Stage any_stage = -1;

struct Program;
class Schedule;

/// The subgraph in one attribute of a node.
struct Body {
  std::string name;
  /// Its inputs are its own, and then those of the step from `first_capture` on.
  std::shared_ptr<Program> program;
  std::size_t own_inputs;
  std::size_t first_capture;
  std::vector<ValueInfoProto> declared_outputs;
  std::shared_ptr<const Schedule> schedule{};
  /// Whether it can be part of a plan, whatever its own inputs hold.
  bool is_traceable = false;
};

struct Step {
  NodeProto node;
  const Operator* op = nullptr;
  std::int64_t opset = 0;
  SmallVector<Slot, 4> inputs{};
  SmallVector<Slot, 1> outputs{};
  std::vector<Body> bodies{};
  /// For a custom operator.
  Function function{};

  // What `analyze` finds.
  Stage stage = any_stage;
  /// For each input, whether its elements must be there when the step is traced.
  SmallVector<bool, 8> reads{};
  /// Whether some shape depends on its results, which are therefore computed while tracing.
  bool is_known = false;
  /// Known steps that do the same to their inputs have the same number here.
  std::int64_t kind = 0;
};

/// A graph with its names resolved and its functions expanded.
struct Program {
  struct Fact {
    /// Its initializer, or what was folded into it. Otherwise none.
    Value stored{};
    std::int32_t producer = -1;
    Stage stage = any_stage;
    /// Whether it depends on the elements of an input, and not only on weights and shapes.
    bool is_data = false;
    /// Whether some shape depends on its elements.
    bool is_read = false;
  };

  std::vector<Step> steps;
  /// One for each slot.
  std::vector<Fact> facts;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
};

struct Resolved {
  Program program;
  /// The inputs that no initializer stands in for.
  std::vector<TensorInfo> inputs;
  std::map<std::string, std::int64_t> operator_counts;
  /// If there is any, the program cannot be analysed or run.
  std::set<std::string> unsupported;
};

Resolved resolve(const ModelProto& model);

/// Gives each step its stage, finds what must be known while tracing, and folds constants.
/// `is_data` has an entry for each input.
void analyze(Program& program, const std::vector<bool>& is_data);

}  // namespace plait::onnx
