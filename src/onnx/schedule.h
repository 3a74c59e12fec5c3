#pragma once

#include "onnx/known_values.h"
#include "onnx/program.h"
#include "plait/transforms/compile.h"

namespace plait::onnx {

/// The steps of an analysed program that some outputs need, as a chain of segments: one for each
/// stage. Most models have just one. Under a trace, they all join the outer graph.
class Schedule {
 public:
  /// It borrows the program.
  Schedule(const Program& program, std::vector<Slot> outputs);

  bool is_one_plan() const {
    return segments_.empty() || (segments_.size() == 1 && segments_[0].stage == 1);
  }

  /// Outside a trace, each array that it gives is row-major, and shares memory with nothing.
  std::vector<Value> run(std::span<const Value> inputs) const;

 private:
  struct Input {
    Slot slot;
    /// Whether its elements decide shapes, and so are part of a plan's key.
    bool is_key;
  };
  struct Segment {
    Stage stage;
    std::vector<std::int32_t> steps{};
    std::vector<Input> inputs{};
    std::vector<Slot> outputs{};
    PlanCache plans{};
  };
  /// One for each slot.
  using Values = SmallVector<Value, 16>;

  void add_shared_steps(Segment& segment) const;
  void connect();
  void run_steps(const Segment& segment, Values& values) const;
  Value trace(const Segment& segment, const Tuple& arguments) const;
  /// False if the values that decide its shapes are too many for a key.
  bool run_compiled(const Segment& segment, Values& values) const;

  const Program& program_;
  std::vector<Slot> outputs_;
  std::vector<bool> is_output_;
  std::vector<Segment> segments_;
};

/// Gives a value for each output that the node names. An error says which node it is about.
Results run_operator(const Step& step, std::span<const Value* const> inputs);

}  // namespace plait::onnx
