#pragma once

// How a primitive does the work of many calls at once. A batched array has one of them, a lane, at
// each index of a new first axis. An array that is not batched is the same in every lane.

#include "ir/evaluate.h"

namespace plait {

/// Applies `op` to each lane. `types` are those of the inputs in one lane, so an input is batched
/// if it has one axis more. The result is batched if it can differ between lanes.
Array apply_to_lanes(const Op& op, const Inputs& inputs, InputTypes types, std::int64_t lanes);

/// `x` as a batched array, whose lanes have `rank` axes.
Array with_lanes(const Array& x, int rank, std::int64_t lanes);

}  // namespace plait
