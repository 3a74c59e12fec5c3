#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/allocator.h"
#include "ir/primitives.h"

namespace plait {

/// A node's place in `Graph::nodes`.
using NodeId = std::int32_t;

/// Nested scopes, outermost first.
using GradientScopes = std::vector<GradientScope>;

struct Node {
  bool has_effect() const;

  Op op;
  SmallVector<NodeId, 3> inputs;
  ArrayType type;
  /// The node that owns the elements which `type` lays out: this one, unless it is a view.
  NodeId root = 0;
  /// The entry of `Graph::scopes` that the node was traced under.
  std::int32_t scopes = 0;
};

namespace ir {

/// A pure function on arrays. Each node comes after its inputs.
struct Graph {
  struct Input {
    NodeId node;
    /// Whether calls tend to pass the same unchanged array, as with captured weights.
    bool is_steady = false;
  };
  /// A hidden output, which replaces the elements of an input once the call is over.
  struct Write {
    std::size_t input;
    NodeId value;
  };

  /// Appends a node whose type is known.
  NodeId add(Op op, SmallVector<NodeId, 3> node_inputs, ArrayType type,
             std::int32_t node_scopes = 0);
  /// Appends a dense copy of `node`, with its axes nested as in `order`.
  NodeId add_copy(NodeId node, const Dims& order);

  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
  const Node& operator[](NodeId id) const { return nodes[id]; }
  SmallVector<const ArrayType*, 4> input_types(const Node& node) const;
  /// Marks the nodes that the outputs, writes and effects depend on.
  std::vector<bool> live_nodes() const;
  /// For each node, how many inputs of live nodes, outputs and writes are that node.
  std::vector<int> use_counts() const;
  /// Empty unless the tracer kept names.
  std::string_view name_of(NodeId node) const;

  memory::Vector<Node> nodes;
  /// An input's lowest element has offset 0, so a graph serves arrays at any offset.
  std::vector<Input> inputs;
  std::vector<NodeId> outputs;
  std::vector<Write> writes;
  /// The gradient scopes that the traced function entered. Entry 0 is none.
  std::vector<GradientScopes> scopes{1};
  /// Each is the name of the nodes from that one on, up to the next.
  std::map<NodeId, std::string> names;
};

}  // namespace ir
}  // namespace plait
