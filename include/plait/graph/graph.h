#pragma once

#include "plait/graph/node.h"
#include "plait/transforms/compile.h"

namespace plait {

/// What a function does, as primitives, to read, rewrite and run. Every edit keeps the links
/// consistent and the graph acyclic. Copies are the same graph. Many threads may read or run one
/// that nothing is editing.
class PLAIT_API Graph {
 public:
  using Nodes = std::vector<GraphNode>;
  enum class Towards : std::uint8_t { outputs, inputs };

  /// Traces a call. The graph's inputs are the arrays among the arguments.
  Graph(const Function& f, const Tuple& arguments);

  Nodes inputs() const;
  Nodes outputs() const;
  /// These throw if there is none.
  GraphNode node(GraphNode::Id id) const;
  GraphNode node(const std::string& name) const;
  bool contains(const GraphNode& node) const;

  /// Every node, each after its inputs.
  Nodes topological_order() const;
  /// Only its functions, or those of one op. Replacing one of these deletes no other.
  Nodes functions(std::string_view op = {}) const;
  /// The nodes that links lead to from `starts`, each once, in the order of first visit.
  Nodes depth_first(const Nodes& starts, Towards towards = Towards::outputs) const;
  Nodes breadth_first(const Nodes& starts, Towards towards = Towards::outputs) const;
  /// The ops of the functions in order, inside blocks too.
  std::vector<std::string> op_names() const;

  /// Traces `f` on some values, adds its nodes, and gives the values of its results.
  Nodes add(const ArrayFunction& f, const Nodes& values);
  /// Replaces a function or block by `f` of its inputs, or each use of a value by `f` of that
  /// value. The results must have the same dtypes and shapes. Gives them.
  Nodes replace(const GraphNode& node, const ArrayFunction& f);
  /// Makes the users of one value read another, except for users that the other is computed from.
  void replace_uses(const GraphNode& old_value, const GraphNode& new_value);
  /// Deletes a function or block with its outputs, or a constant. Throws if anything uses it.
  void erase(const GraphNode& node);
  /// Deletes whatever no output depends on.
  void remove_unused();
  void set_outputs(const Nodes& values);

  /// Moves the functions that `is_wanted` picks into blocks of connected ones, and gives the
  /// blocks.
  Nodes partition(const std::function<bool(const GraphNode&)>& is_wanted);

  /// New graphs, with new ids. The first has constants folded and duplicates merged. The second
  /// also has a block for each kernel that it runs as.
  Graph simplified() const;
  Graph fused() const;

  /// Throws if a link is one-sided, or a value's type is not what its op gives.
  void verify() const;

  /// Computes the outputs, as a compiled function does. The inputs have the traced dtypes and
  /// shapes.
  std::vector<Array> run(const std::vector<Array>& inputs) const;

  struct Cost {
    std::size_t kernels = 0;
    /// A multiply-add is two.
    double operations = 0;
    /// What one run holds at its peak, besides its inputs and captured arrays.
    std::int64_t working_bytes = 0;
  };
  Cost cost() const;
  std::size_t kernel_count() const { return cost().kernels; }

  /// Graphviz source, with types on the edges and blocks as clusters.
  std::string to_dot() const;

 private:
  friend struct detail::GraphState;
  explicit Graph(std::shared_ptr<detail::GraphState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::GraphState> state_;
};

/// Traces `f(arguments...)`. Nothing is computed, and no array changes.
template <class F, class... Args>
Graph trace(F f, const Args&... arguments) {
  return {detail::on_values<detail::AsInput<Args>...>(f),
          Tuple("tuple", {to_value(detail::pass_as<detail::AsInput<Args>>(arguments))...})};
}

}  // namespace plait
