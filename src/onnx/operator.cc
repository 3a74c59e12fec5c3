#include "onnx/operator.h"

#include <algorithm>
#include <unordered_map>

#include "onnx/operators/families.h"
#include "onnx/program.h"
#include "plait/transforms/convert.h"

namespace plait::onnx {
namespace {

const std::unordered_map<std::string_view, const Operator*>& operators_by_name() {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> table;
    for (const Family family :
         {attention_operators(), control_operators(), detection_operators(),
          elementwise_operators(), fused_operators(), indexing_operators(), norm_operators(),
          packing_operators(), product_operators(), quantized_operators(), random_operators(),
          recurrent_operators(), reduction_operators(), resampling_operators(),
          sequence_operators(), shape_operators(), signal_operators(), window_operators()}) {
      for (const Operator& op : family) table.emplace(op.name, &op);
    }
    return table;
  }();
  return by_name;
}

Value attribute_value(const Attribute& attribute) {
  return std::visit(
      []<class T>(const T& value) -> Value {
        if constexpr (std::is_same_v<T, Encoded> || std::is_same_v<T, Subgraph>) {
          return {};
        } else if constexpr (std::is_same_v<T, Dims>) {
          return to_value(std::vector(value.begin(), value.end()));
        } else {
          return to_value(value);
        }
      },
      attribute);
}

Results call_registered(const Call& call) {
  std::vector<Value> arguments;
  for (std::size_t i = 0; i < call.input_count(); ++i)
    arguments.push_back(call.has_input(i) ? call.value(i) : Value());
  std::map<std::string, Value> attributes;
  for (const auto& [name, value] : call.step().node.attributes)
    attributes[name] = attribute_value(value);
  arguments.push_back(to_value(attributes));

  const Value result = call.step().function(Tuple("tuple", arguments));
  const auto* several = result.get_if<Tuple>();
  return several && several->tag() == "tuple" ? Results(several->begin(), several->end())
                                              : Results{result};
}

}  // namespace

const Operator custom_operator{"", call_registered, 0, Nature::reads_data};

const Operator* find_operator(std::string_view name) {
  const auto found = operators_by_name().find(name);
  return found != operators_by_name().end() ? found->second : nullptr;
}

std::vector<std::string> supported_operators() {
  std::vector<std::string> names;
  for (const auto& entry : operators_by_name()) names.emplace_back(entry.first);
  std::ranges::sort(names);
  return names;
}

}  // namespace plait::onnx
