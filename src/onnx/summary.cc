#include <unordered_map>

#include "graph/dot.h"
#include "io/disk.h"
#include "onnx/program.h"

namespace plait::onnx {
namespace {

std::string dot_of(const GraphProto& graph, const std::vector<TensorInfo>& inputs) {
  Dot dot;
  std::unordered_map<std::string, std::string> sources;
  for (const TensorInfo& input : inputs)
    dot.add_end(sources[input.name] = text("input{}", sources.size()),
                input.name + "\n" + to_string(input));
  const auto connect = [&](const std::string& value, const std::string& target) {
    if (!value.empty() && sources.contains(value)) dot.add_edge(sources[value], target, value);
  };
  for (std::size_t i = 0; const NodeProto& node : graph.nodes) {
    if (node.op_type == "Constant") continue;
    const std::string id = text("n{}", i++);
    dot.add_box(id, node.full_type() + "\n" + node.name);
    for (const std::string& input : node.inputs) connect(input, id);
    for (const std::string& output : node.outputs) sources[output] = id;
  }
  for (std::size_t i = 0; const ValueInfoProto& output : graph.outputs) {
    const std::string id = text("output{}", i++);
    dot.add_end(id, output.info.name + "\n" + to_string(output.info));
    connect(output.info.name, id);
  }
  return dot.finish();
}

}  // namespace

Summary summarize(const Path& path) {
  return io::naming_file(path, [&] {
    const ModelProto model = read_model_file(path);
    const Resolved resolved = resolve(model);
    Summary summary;
    summary.inputs = resolved.inputs;
    for (const ValueInfoProto& output : model.graph.outputs) summary.outputs.push_back(output.info);
    summary.opsets = model.opsets;
    summary.operators = resolved.operator_counts;
    for (const auto& [name, array] : model.graph.initializers) {
      summary.parameter_count += array.is_null() ? 0 : array.size();
      summary.parameter_bytes += array.is_null() ? 0 : array.nbytes();
    }
    summary.unsupported.assign(resolved.unsupported.begin(), resolved.unsupported.end());
    summary.dot = dot_of(model.graph, resolved.inputs);
    return summary;
  });
}

}  // namespace plait::onnx
