#pragma once

#include <memory>
#include <optional>

#include "compiler/plan.h"
#include "transforms/graph_derivative.h"
#include "transforms/recent_cache.h"

namespace plait {

/// A graph that is applied as one op: it runs as a plan, and is recorded as one node. Its
/// derivatives are further such functions, made when they are first needed.
class GraphFunction {
 public:
  explicit GraphFunction(ir::Graph graph);
  const ir::Graph& graph() const { return graph_; }

  /// Gives nothing, and does nothing, if a pure graph cannot stand for this call: a written input
  /// overlaps another, or a write would have to be recorded.
  ///
  /// The results cannot be differentiated on `spent_ids`, nor on the ids of any input that is
  /// written.
  std::optional<std::vector<Array>> call(std::span<const Array> inputs,
                                         std::span<const BackpropId> spent_ids = {}) const;

 private:
  struct Forward;
  struct Derived;
  class CallNode;

  const Plan& plan() const;
  bool writes_overlap(std::span<const Array> inputs) const;
  bool is_recorded(const ir::Graph::Write& write, const BackpropId& id) const;
  std::shared_ptr<const Forward> forward_for(std::span<const Array> inputs,
                                             std::span<const BackpropId> ids) const;

  ir::Graph graph_;
  mutable std::once_flag planned_;
  mutable std::optional<Plan> plan_;
  mutable RecentCache<Forward> forwards_{8};
};

}  // namespace plait
