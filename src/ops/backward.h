#pragma once

#include <span>
#include <vector>

#include "ops/record.h"
#include "plait/ops/gradients.h"

namespace plait {

/// An array, and the gradient that a backward pass starts it with.
struct Seed {
  Array output;
  Array gradient;
};

/// Goes backward from the seeds on one id, and adds to the gradient of each leaf that it reaches.
/// Other ids go on recording. Unless `keep_graph`, it frees the graph as it goes.
void run_backward(std::span<const Seed> seeds, const BackpropId& id, bool keep_graph);

/// Marks arrays as leaves on a fresh id, and later collects their gradients.
class Watch {
 public:
  explicit Watch(std::string name) : scope_(std::move(name)) {}

  const BackpropId& id() const { return scope_.id(); }
  /// Marks `x`, which only the caller holds.
  void add(const Array& x);
  /// The gradient of each marked array, or null where none arrived.
  std::vector<Array> gradients(std::span<const Seed> seeds) const;

 private:
  BackpropScope scope_;
  std::vector<std::shared_ptr<GradientCell>> cells_;
};

}  // namespace plait
