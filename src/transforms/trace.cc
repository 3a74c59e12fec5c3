#include "plait/transforms/trace.h"

#include "transforms/traced_call.h"

namespace plait {

Graph::Graph(const Function& f, const Tuple& arguments)
    : graph_(std::make_shared<ir::Graph>(TracedCall(f, arguments).graph())) {}

std::vector<std::string> Graph::op_names() const {
  std::vector<std::string> names;
  const std::vector<bool> live = graph_->live_nodes();
  for (NodeId id = 0; id < graph_->size(); ++id) {
    const Op& op = (*graph_)[id].op;
    if (live[id] && !op.is<primitive::Input>()) names.emplace_back(op.name());
  }
  return names;
}

std::size_t Graph::kernel_count() const { return Plan(*graph_).step_count(); }

std::string Graph::to_dot() const { return graph_->to_dot(); }

}  // namespace plait
