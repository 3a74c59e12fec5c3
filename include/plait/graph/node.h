#pragma once

#include <any>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "plait/core/value.h"

namespace plait {

class Graph;
namespace detail {
struct GraphState;
}

/// A function from arrays to arrays.
using ArrayFunction = std::function<std::vector<Array>(const std::vector<Array>&)>;

/// A handle to a node of a `Graph`. Values alternate with functions and blocks: a value's input is
/// the node that makes it, and its outputs are its users, one entry for each use. Any use of a node
/// that has left its graph throws.
class PLAIT_API GraphNode {
 public:
  enum class Kind : std::uint8_t { value, function, block };
  using Id = std::int32_t;

  /// No other node ever has it, and it stays when the node moves into a block.
  Id id() const { return id_; }
  Kind kind() const;
  /// Unique in its graph.
  const std::string& name() const;
  void rename(const std::string& name) const;
  std::vector<GraphNode> inputs() const;
  std::vector<GraphNode> outputs() const;
  bool operator==(const GraphNode&) const = default;

  /// A value's dtype, shape and device.
  const ArrayType& type() const;
  /// The array that a value stands for, if it is a constant or was captured. Otherwise null.
  Array array() const;

  /// A function's op, such as "matmul". It is empty for the other kinds.
  std::string op() const;
  /// Its settings, such as the "axes" of a "sum".
  std::map<std::string, Value> op_attributes() const;

  /// What a block holds. Its inputs and outputs are the block's, in order.
  Graph subgraph() const;
  /// Has a block computed by `runner`, which gets arrays with elements on each run. Derivatives and
  /// `vmap` still go by the subgraph.
  void set_runner(ArrayFunction runner) const;

  /// Attributes that passes attach. `get` throws if there is none, or if it is not a `T`.
  template <class T>
  void set(const std::string& key, T value) const {
    attributes()[key] = std::move(value);
  }
  template <class T>
  const T& get(const std::string& key) const {
    const auto found = attributes().find(key);
    const T* value = found == attributes().end() ? nullptr : std::any_cast<T>(&found->second);
    if (!value) fail_attribute(key);
    return *value;
  }
  bool has(const std::string& key) const;
  std::map<std::string, std::any>& attributes() const;

 private:
  friend struct detail::GraphState;
  GraphNode(std::shared_ptr<detail::GraphState> graph, Id id) : graph_(std::move(graph)), id_(id) {}
  [[noreturn]] void fail_attribute(const std::string& key) const;

  std::shared_ptr<detail::GraphState> graph_;
  Id id_;
};

}  // namespace plait
