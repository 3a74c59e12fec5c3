#include "onnx/program.h"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace plait::onnx {
namespace {

constexpr std::int64_t oldest_opset = 7;

}  // namespace

Program::Program(ModelProto model) : model_(std::move(model)) {
  refuse_unsupported();
  resolve_names();
  find_known_values();
  number_kinds();

  KnownValues known;
  for (std::size_t slot = 0; slot < model_.initializers.size(); ++slot) {
    if (!is_known_[slot]) parameters_.push_back(model_.initializers[slot]);
    if (is_known_[slot]) stored_[slot] = known.adopt(stored_[slot]);
  }
  const auto has_no_inputs = [](const Step& step) { return step.inputs.empty(); };
  for (const Step& step : steps_) {
    if (has_no_inputs(step)) run(step, stored_, known);
  }
  std::erase_if(steps_, has_no_inputs);
}

void Program::refuse_unsupported() const {
  std::set<std::string> missing(model_.unsupported.begin(), model_.unsupported.end());
  for (const NodeProto& node : model_.nodes) {
    const Operator* op = find_operator(node);
    if (!op) {
      missing.insert(is_default_domain(node.domain) ? node.op_type
                                                    : node.domain + "." + node.op_type);
      continue;
    }
    if (model_.opset < oldest_opset)
      missing.insert(text("opset {} (the oldest is {})", model_.opset, oldest_opset));
    for (std::size_t i = op->max_outputs; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) missing.insert(text("output {} of {}", i, node.op_type));
    }
  }
  if (!missing.empty())
    fail<UnsupportedError>("the model needs what Plait does not support: {}",
                           listed(missing, std::identity()));
}

void Program::resolve_names() {
  std::unordered_map<std::string, Slot> slots;
  const auto define = [&](const std::string& name, Array stored) {
    if (!slots.emplace(name, static_cast<Slot>(stored_.size())).second)
      fail<FormatError>(R"(value "{}" is defined twice)", name);
    stored_.push_back(std::move(stored));
    return static_cast<Slot>(stored_.size() - 1);
  };
  const auto look_up = [&](const std::string& name) {
    const auto found = slots.find(name);
    if (found == slots.end())
      fail<FormatError>(R"(value "{}" is used before anything defines it)", name);
    return found->second;
  };

  for (const auto& [name, array] : model_.initializers) define(name, array);
  // Old files list their initializers among the inputs.
  std::erase_if(model_.inputs, [&](const TensorInfo& input) { return slots.contains(input.name); });
  for (const TensorInfo& input : model_.inputs) input_slots_.push_back(define(input.name, {}));
  for (const NodeProto& node : model_.nodes) {
    if (node.outputs.empty()) fail<FormatError>("a {} node has no outputs", node.op_type);
    Step step{&node, find_operator(node), {}, {}};
    for (const std::string& name : node.inputs)
      step.inputs.push_back(name.empty() ? -1 : look_up(name));
    for (const std::string& name : node.outputs)
      step.outputs.push_back(name.empty() ? -1 : define(name, {}));
    steps_.push_back(std::move(step));
  }
  for (const TensorInfo& output : model_.outputs) output_slots_.push_back(look_up(output.name));
}

void Program::find_known_values() {
  is_known_.resize(stored_.size());
  const auto is_marked = [&](Slot slot) { return slot >= 0 && is_known_[slot]; };
  // Backward: what some shape depends on.
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    const bool is_needed = !step->op->reads_shape_only &&
                           std::any_of(step->outputs.begin(), step->outputs.end(), is_marked);
    for (std::size_t i = 0; i < step->inputs.size(); ++i) {
      const bool decides_shape = i < 32 && (step->op->known_inputs >> i & 1) != 0;
      if (step->inputs[i] >= 0 && (is_needed || decides_shape)) is_known_[step->inputs[i]] = true;
    }
  }
  // Forward: what depends on no weight and no other input.
  for (std::size_t slot = 0; slot < model_.initializers.size(); ++slot) {
    if (!is_kind(stored_[slot].dtype(), Kind::floating) || stored_[slot].ndim() == 0)
      is_known_[slot] = true;
  }
  for (Step& step : steps_) {
    step.is_known = step.op->reads_shape_only ||
                    std::all_of(step.inputs.begin(), step.inputs.end(),
                                [&](Slot slot) { return slot < 0 || is_known_[slot]; });
    for (const Slot slot : step.outputs) {
      if (slot >= 0) is_known_[slot] = step.is_known;
    }
  }
}

void Program::number_kinds() {
  const auto is_same = [](const auto& a, const auto& b) {
    if (a.first != b.first || a.second.index() != b.second.index()) return false;
    const auto* integer = std::get_if<std::int64_t>(&a.second);
    const auto* integers = std::get_if<Dims>(&a.second);
    return (integer && *integer == std::get<std::int64_t>(b.second)) ||
           (integers && *integers == std::get<Dims>(b.second));
  };
  // Shape arithmetic has only a few kinds, so a bounded search finds them.
  constexpr std::size_t max_searched = 64;
  std::vector<const Step*> examples;
  for (Step& step : steps_) {
    step.kind = &step - steps_.data();
    if (!step.is_known || step.inputs.empty()) continue;
    const auto found = std::find_if(examples.begin(), examples.end(), [&](const Step* other) {
      return other->op == step.op && other->outputs.size() == step.outputs.size() &&
             std::ranges::equal(other->node->attributes, step.node->attributes, is_same);
    });
    if (found != examples.end()) step.kind = (*found)->kind;
    if (found == examples.end() && examples.size() < max_searched) examples.push_back(&step);
  }
}

void Program::run(const Step& step, std::vector<Array>& values, KnownValues& known) const {
  SmallVector<const Array*, 8> inputs;
  for (const Slot slot : step.inputs) {
    inputs.push_back(slot < 0 ? nullptr : stored_[slot].is_null() ? &values[slot] : &stored_[slot]);
  }
  const auto compute = [&] { return step.op->run({*step.node, model_.opset, inputs}); };
  try {
    Results results = step.is_known
                          ? known.find(step.kind, step.op->reads_shape_only, inputs, compute)
                          : compute();
    for (std::size_t i = 0; i < step.outputs.size(); ++i) {
      if (step.outputs[i] >= 0) values[step.outputs[i]] = std::move(results[i]);
    }
  } catch (Error& error) {
    error.add_context(text(R"({} node "{}")", step.node->op_type,
                           step.node->name.empty() ? step.node->outputs[0] : step.node->name));
    throw;
  }
}

std::vector<Array> Program::evaluate(std::vector<Array> inputs) const {
  std::vector<Array> values(stored_.size());
  KnownValues known;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    values[input_slots_[i]] = is_known_input(i) ? known.adopt(inputs[i]) : std::move(inputs[i]);
  }
  for (const Step& step : steps_) run(step, values, known);
  std::vector<Array> outputs;
  for (const Slot slot : output_slots_)
    outputs.push_back(stored_[slot].is_null() ? values[slot] : stored_[slot]);
  return outputs;
}

}  // namespace plait::onnx
