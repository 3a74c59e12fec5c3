#pragma once

// Kernels that run other plans. They read their conditions on the host.

#include <memory>
#include <optional>

#include "compiler/plan.h"

namespace plait {

/// Runs the first plan if the last input is true, and otherwise the second. With one plan there is
/// no condition. Each takes all the inputs, and gives the results row-major.
std::unique_ptr<Kernel> make_branch_kernel(std::vector<Plan> arms, InputTypes inputs);

/// How a loop goes. Its inputs are the carries, then arrays with a slice for each step, and then
/// constants. Its results are the last carries, and then stacks of what else each step gave.
struct LoopCourse {
  /// Absent if only the flag ends the loop.
  std::optional<std::int64_t> length;
  /// Whether the first carry is a bool that must be true for a step to run. The stacks hold zeros
  /// for the steps that do not.
  bool has_flag = false;
  bool is_reversed = false;
  std::size_t carries = 0;
  std::size_t sliced = 0;
};

/// `step` takes and gives row-major carries, and gives a slice of each of `stacks` after them.
std::unique_ptr<Kernel> make_loop_kernel(const LoopCourse& course, Plan step, InputTypes inputs,
                                         const std::vector<bool>& is_carry_wanted,
                                         const std::vector<ArrayType>& stacks);

}  // namespace plait
