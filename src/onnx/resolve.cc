// From names to slots: scopes, captures and functions.

#include <algorithm>
#include <unordered_map>

#include "core/meter.h"
#include "onnx/program.h"
#include "plait/core/memory.h"
#include "plait/core/registry.h"

namespace plait::onnx {
namespace {

constexpr std::int64_t oldest_opset = 7;
constexpr std::int64_t newest_opset = 29;
/// Functions that call functions can make a small file stand for any number of copies of a node.
constexpr std::int64_t max_node_bytes = std::int64_t{1} << 30;

constexpr std::int64_t value_bytes = sizeof(ValueInfoProto);

/// Before the oldest opset, some operators broadcast or took their settings in other ways.
bool has_opset(std::string_view name, std::int64_t opset) {
  static const std::set<std::string_view> changed{"Add",     "And",          "BatchNormalization",
                                                  "Cast",    "Concat",       "Div",
                                                  "Dropout", "Equal",        "GRU",
                                                  "Gemm",    "GlobalLpPool", "Greater",
                                                  "LSTM",    "Less",         "LpPool",
                                                  "Mul",     "Or",           "PRelu",
                                                  "Pad",     "Pow",          "RNN",
                                                  "Reshape", "Selu",         "Split",
                                                  "Sub",     "Tile",         "Upsample",
                                                  "Xor"};
  return opset >= (changed.contains(name) ? oldest_opset : 1) && opset <= newest_opset;
}

/// About the memory that a copy takes. Arrays and subgraphs are shared.
template <class T>
std::int64_t bytes_of(const T& value) {
  std::int64_t bytes = sizeof value;
  if constexpr (std::is_same_v<T, NodeProto>) {
    for (const std::string* text :
         {&value.op_type, &value.name, &value.domain, &value.overload, &value.rest})
      bytes += std::ssize(*text);
    bytes += bytes_of(value.inputs) + bytes_of(value.outputs) + bytes_of(value.attributes);
  } else if constexpr (std::is_same_v<T, Attributes::value_type>) {
    bytes += std::ssize(value.first) +
             std::visit([](const auto& held) { return bytes_of(held); }, value.second);
  } else if constexpr (std::is_same_v<T, Encoded>) {
    bytes += std::ssize(value.bytes) + std::ssize(value.reference);
  } else if constexpr (requires { value.data()[0], value.begin(); }) {
    if (std::is_arithmetic_v<std::remove_cvref_t<decltype(value[0])>>)
      return std::ssize(value) * sizeof value[0];
    for (const auto& item : value) bytes += bytes_of(item);
  }
  return bytes;
}

/// The names that the nodes of one graph, or of one call of a function, can see.
struct Scope {
  Slot add(Value stored) const {
    program.facts.push_back({std::move(stored)});
    return static_cast<Slot>(program.facts.size() - 1);
  }

  Slot define(const std::string& name, Slot slot) {
    if (!slots.emplace(name, slot).second)
      fail<FormatError>(R"(value "{}" is defined twice)", name);
    return slot;
  }

  Slot look_up(const std::string& name) {
    if (name.empty()) return -1;
    if (const auto found = slots.find(name); found != slots.end()) return found->second;
    if (!outer) fail<FormatError>(R"(value "{}" is used before anything defines it)", name);
    const Slot source = outer->look_up(name);
    if (source < 0) return -1;
    // A weight stays a weight, so that it is packed once.
    const Slot slot = define(name, add(outer->program.facts[source].stored));
    if (program.facts[slot].stored.is_none()) {
      program.inputs.push_back(slot);
      captures.push_back(source);
    }
    return slot;
  }

  Slot look_up_output(const std::string& name) {
    const Slot slot = look_up(name);
    if (slot < 0) fail<FormatError>(R"(output "{}" of a graph has no value)", name);
    return slot;
  }

  Program& program;
  const Opsets& opsets;
  /// Those that the enclosing function was called with.
  const Attributes& attributes;
  int depth = 0;
  /// For a subgraph, the scope around it, and which slots of that one it uses.
  Scope* outer = nullptr;
  std::vector<Slot> captures{};
  std::unordered_map<std::string, Slot> slots{};
};

/// The node with each reference replaced by what it stands for, or else dropped.
NodeProto bound(NodeProto node, const Attributes& given) {
  Attributes attributes;
  for (auto& [name, value] : node.attributes) {
    const auto* encoded = std::get_if<Encoded>(&value);
    if (!encoded || encoded->reference.empty()) {
      attributes.emplace_back(name, std::move(value));
      continue;
    }
    const auto found = std::ranges::find(given, encoded->reference, &Attributes::value_type::first);
    if (found != given.end()) attributes.emplace_back(name, found->second);
  }
  node.attributes = std::move(attributes);
  return node;
}

class Resolver {
 public:
  explicit Resolver(const ModelProto& model) : model_(model) {
    result_.unsupported = model.unsupported;
    for (const FunctionProto& function : model.functions)
      functions_[{function.domain, function.name, function.overload}] = &function;
  }

  Resolved run() && {
    const Attributes none;
    Scope scope{result_.program, model_.opsets, none};
    add_initializers(model_.graph, scope, true);
    for (const ValueInfoProto& input : model_.graph.inputs) {
      // Old files list their initializers among the inputs.
      const auto found = scope.slots.find(input.info.name);
      if (found != scope.slots.end() && found->second < std::ssize(model_.graph.initializers))
        continue;
      scope.program.inputs.push_back(scope.define(input.info.name, scope.add({})));
      result_.inputs.push_back(input.info);
    }
    if (!model_.unsupported.contains("sparse initializers")) add_nodes(model_.graph, scope);
    return std::move(result_);
  }

 private:
  void count_copy(std::int64_t bytes) {
    Meter::spend(100 * bytes);
    if ((node_bytes_ += bytes) > max_node_bytes)
      fail<FormatError>("the model's nodes take over {} bytes", max_node_bytes);
  }

  static void add_initializers(const GraphProto& graph, Scope& scope, bool has_parameters) {
    for (const auto& [name, array] : graph.initializers) {
      scope.define(name, scope.add(array));
      if (array.is_null()) continue;
      if (!has_parameters || !is_kind(array.dtype(), Kind::floating) || array.ndim() == 0)
        detail::freeze(array);
    }
  }

  void add_nodes(const GraphProto& graph, Scope& scope) {
    for (const NodeProto& node : graph.nodes) add_node(node, scope);
    for (const ValueInfoProto& output : graph.outputs)
      scope.program.outputs.push_back(scope.look_up_output(output.info.name));
  }

  void add_node(const NodeProto& source, Scope& scope) {
    if (++node_count_ > max_nodes) fail<FormatError>("the model has over {} nodes", max_nodes);
    if (scope.depth > max_nesting)
      fail<FormatError>("functions and graphs are nested over {} deep", max_nesting);
    if (source.outputs.empty()) fail<FormatError>("a {} node has no outputs", source.op_type);
    Step step{bound(source, scope.attributes)};
    const NodeProto& node = step.node;
    count_copy(bytes_of(node));
    for (const std::string& name : node.inputs) step.inputs.push_back(scope.look_up(name));
    const auto function = functions_.find({node.domain, node.op_type, node.overload});
    if (function != functions_.end()) return expand(*function->second, step, scope);

    choose_operator(step, scope);
    for (const auto& [name, value] : node.attributes) {
      if (const auto* graph = std::get_if<Subgraph>(&value)) add_body(name, **graph, step, scope);
    }
    const auto* constant = node.op_type == "Constant" && node.attributes.size() == 1
                               ? std::get_if<Array>(&node.attributes[0].second)
                               : nullptr;
    if (constant && !constant->is_null() && step.op != &custom_operator) {
      detail::freeze(*constant);
      scope.define(node.outputs[0], scope.add(*constant));
      return;
    }
    for (const std::string& name : node.outputs)
      step.outputs.push_back(name.empty() ? -1 : scope.define(name, scope.add({})));
    scope.program.steps.push_back(std::move(step));
  }

  void choose_operator(Step& step, const Scope& scope) {
    const std::string name = step.node.full_type();
    ++result_.operator_counts[name];
    const Opsets& opsets = scope.opsets.contains(step.node.domain) ? scope.opsets : model_.opsets;
    if (const auto found = opsets.find(step.node.domain); found != opsets.end())
      step.opset = found->second;
    step.function = find_function(name);
    step.op = step.function ? &custom_operator : find_operator(name);
    if (!step.op) {
      result_.unsupported.insert(name);
    } else if (step.node.domain.empty() && !has_opset(name, step.opset)) {
      result_.unsupported.insert(
          text("opset {} (Plait has {} to {})", step.opset, oldest_opset, newest_opset));
    }
  }

  void add_body(const std::string& name, const GraphProto& graph, Step& step, Scope& outer) {
    count_copy(value_bytes * (std::ssize(graph.initializers) + std::ssize(graph.inputs) +
                              std::ssize(graph.outputs)));
    const auto program = std::make_shared<Program>();
    Scope scope{*program, outer.opsets, outer.attributes, outer.depth + 1, &outer};
    add_initializers(graph, scope, false);
    for (const ValueInfoProto& input : graph.inputs)
      program->inputs.push_back(scope.define(input.info.name, scope.add({})));
    add_nodes(graph, scope);
    step.bodies.push_back({name, program, graph.inputs.size(), step.inputs.size(), graph.outputs});
    step.inputs.append(scope.captures.begin(), scope.captures.end());
  }

  void expand(const FunctionProto& function, const Step& call, Scope& caller) {
    if (call.inputs.size() > function.inputs.size() ||
        call.node.outputs.size() > function.outputs.size())
      fail<FormatError>(R"(function "{}" is called with too many inputs or outputs)",
                        function.name);
    Attributes attributes = call.node.attributes;
    count_copy(bytes_of(function.defaults) + bytes_of(function.inputs));
    attributes.insert(attributes.end(), function.defaults.begin(), function.defaults.end());
    Scope scope{caller.program, function.opsets, attributes, caller.depth + 1};
    for (std::size_t i = 0; i < function.inputs.size(); ++i)
      scope.define(function.inputs[i], i < call.inputs.size() ? call.inputs[i] : -1);
    for (const NodeProto& node : function.nodes) add_node(node, scope);
    for (std::size_t i = 0; i < call.node.outputs.size(); ++i) {
      if (!call.node.outputs[i].empty())
        caller.define(call.node.outputs[i], scope.look_up(function.outputs[i]));
    }
  }

  const ModelProto& model_;
  std::map<std::array<std::string_view, 3>, const FunctionProto*> functions_;
  Resolved result_;
  std::int64_t node_count_ = 0;
  std::int64_t node_bytes_ = 0;
};

}  // namespace

Resolved resolve(const ModelProto& model) { return Resolver(model).run(); }

}  // namespace plait::onnx
