#include "graph/state.h"

namespace plait {
namespace {

using namespace primitive;
using Settings = std::map<std::string, Value>;

Value list_of(const Dims& dims) { return Tuple("tuple", dims); }

Settings settings_of(const auto&) { return {}; }
Settings settings_of(const Full& op) { return {{"value", op.value}}; }
Settings settings_of(const Iota& op) { return {{"start", op.start}, {"step", op.step}}; }
Settings settings_of(const Permute& op) { return {{"axes", list_of(op.axes)}}; }
Settings settings_of(const primitive::Slice& op) {
  return {{"axis", op.axis}, {"start", op.start}, {"step", op.step}, {"count", op.count}};
}
Settings settings_of(const Scatter& op) { return {{"axis", op.axis}, {"adds", op.adds}}; }
Settings settings_of(const Scan& op) {
  return {{"axis", op.axis}, {"combine", std::string(info(op.combine).name)}};
}
Settings settings_of(const Sort& op) {
  return {{"axis", op.axis}, {"descending", op.is_descending}, {"gives_indices", op.gives_indices}};
}

template <is_one_of<Concat, Gather, ArgReduce> P>
Settings settings_of(const P& op) {
  return {{"axis", op.axis}};
}

template <is_one_of<Restride, Update> P>
Settings settings_of(const P& op) {
  return {{"shape", list_of(op.region.shape)},
          {"strides", list_of(op.region.strides)},
          {"offset", op.region.offset}};
}

Settings settings_of(const Reduce& op) {
  Dims axes;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (has_axis(op.axes, axis)) axes.push_back(axis);
  }
  return {{"axes", list_of(axes)}};
}

Settings with_window(const Window& window, Settings settings) {
  const auto each = [&](std::int32_t WindowAxis::*member) {
    Dims values;
    for (const WindowAxis& axis : window) values.push_back(axis.*member);
    return list_of(values);
  };
  settings.insert({{"size", each(&WindowAxis::size)},
                   {"stride", each(&WindowAxis::stride)},
                   {"dilation", each(&WindowAxis::dilation)},
                   {"pad_before", each(&WindowAxis::pad_before)},
                   {"pad_after", each(&WindowAxis::pad_after)}});
  return settings;
}

Settings settings_of(const Convolution& op) {
  constexpr std::array roles{"input", "weight", "output"};
  return with_window(op.window,
                     {{"groups", op.groups}, {"result", roles[static_cast<int>(op.result)]}});
}

Settings settings_of(const Pool& op) {
  return with_window(op.window, {{"transposed", op.is_transposed}});
}

}  // namespace

GraphNode::Kind GraphNode::kind() const { return graph_->at(id_).kind; }

const std::string& GraphNode::name() const { return graph_->at(id_).name; }

void GraphNode::rename(const std::string& name) const {
  std::string& current = graph_->at(id_).name;
  if (name == current) return;
  if (!graph_->by_name.emplace(name, id_).second)
    fail<ValueError>(R"(a node is already named "{}")", name);
  graph_->by_name.erase(std::exchange(current, name));
}

std::vector<GraphNode> GraphNode::inputs() const { return graph_->handles(graph_->at(id_).inputs); }

std::vector<GraphNode> GraphNode::outputs() const {
  return graph_->handles(graph_->at(id_).outputs);
}

const ArrayType& GraphNode::type() const { return graph_->at(id_, Kind::value).type; }

Array GraphNode::array() const { return graph_->at(id_, Kind::value).array; }

std::string GraphNode::op() const {
  const std::optional<Op>& op = graph_->at(id_).op;
  return op ? std::string(op->name()) : "";
}

std::map<std::string, Value> GraphNode::op_attributes() const {
  return graph_->at(id_, Kind::function).op->visit([](const auto& op) { return settings_of(op); });
}

Graph GraphNode::subgraph() const { return graph_->at(id_, Kind::block).subgraph->handle(); }

void GraphNode::set_runner(ArrayFunction runner) const {
  graph_->at(id_, Kind::block).runner = std::move(runner);
  graph_->note_edit();
}

bool GraphNode::has(const std::string& key) const { return attributes().contains(key); }

std::map<std::string, std::any>& GraphNode::attributes() const {
  return graph_->at(id_).attributes;
}

void GraphNode::fail_attribute(const std::string& key) const {
  if (!has(key)) fail<ValueError>(R"(node "{}" has no attribute "{}")", name(), key);
  fail<TypeError>(R"(attribute "{}" of node "{}" is of another type)", key, name());
}

}  // namespace plait
