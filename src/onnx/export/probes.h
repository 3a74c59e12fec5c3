#pragma once

#include <vector>

#include "core/function_ref.h"
#include "plait/core/layout.h"

namespace plait::onnx {

/// The sizes to trace a function at, each with an entry for every free axis. They are near the
/// example's and vary apart, with a few far ones to expose any limit. `works` says whether the
/// function takes some sizes at all. An axis that works at too few keeps the example's size.
std::vector<Dims> choose_probes(const Dims& example, FunctionRef<bool(const Dims&)> works);

/// Sizes whose traces may differ from the others: each axis at 1, all of them at 1, and the
/// example.
std::vector<Dims> unit_probes(const Dims& example);

}  // namespace plait::onnx
