#pragma once

#include <memory>
#include <string>
#include <vector>

#include "plait/transforms/compile.h"

namespace plait {

namespace ir {
struct Graph;
}

/// What a function does, as primitives. Its inputs are the arrays among the arguments, and then
/// those that it captured.
class PLAIT_API Graph {
 public:
  Graph(const Function& f, const Tuple& arguments);

  /// The primitives that the results depend on, in order.
  std::vector<std::string> op_names() const;
  /// How many kernels it runs as once it is compiled.
  std::size_t kernel_count() const;
  /// Graphviz source.
  std::string to_dot() const;

 private:
  std::shared_ptr<const ir::Graph> graph_;
};

/// Traces `f(arguments...)`. Nothing is computed, and no array changes.
template <class F, class... Args>
Graph trace(F f, const Args&... arguments) {
  return {detail::on_values<detail::AsInput<Args>...>(f),
          Tuple("tuple", {to_value(detail::pass_as<detail::AsInput<Args>>(arguments))...})};
}

}  // namespace plait
