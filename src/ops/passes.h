#pragma once

// The two walks over the record of one backprop id. Other ids go on recording during them.

#include <span>
#include <vector>

#include "ops/record.h"

namespace plait {

/// An output of a node, with its gradient or its tangent.
struct Seed {
  Edge edge;
  Array value;
};

/// What a walk leaves of the record.
enum class Aftermath : std::uint8_t {
  freed,
  kept,
  /// It is kept, and the walk itself is recorded on it.
  extended,
};

/// Goes backward from the seeds, and gives the gradient of each leaf that it reaches. With
/// `overtakes`, the inner ids that it meets can no longer be gone backward on.
std::vector<Seed> run_backward(std::span<const Seed> seeds, const BackpropId& id,
                               Aftermath aftermath, bool overtakes = false);

/// Goes forward from the tangents of some leaves, and gives those of `outputs`. A null one is zero.
Arrays run_forward(std::span<const Seed> seeds, std::span<const Edge> outputs, const BackpropId& id,
                   Aftermath aftermath);

/// Goes backward as `Array::backward` does, and adds to the gradient that each leaf holds.
void accumulate_gradients(std::span<const Seed> seeds, const BackpropId& id, Aftermath aftermath);

/// An array of the same values that nothing else can see. Rules pass arrays on and broadcast them,
/// but users write to the derivatives that they are given.
Array unshared(const Array& x);

}  // namespace plait
