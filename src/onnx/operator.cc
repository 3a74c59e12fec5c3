#include "onnx/operator.h"

#include <unordered_map>

#include "core/axes.h"

namespace plait::onnx {

const Array& Call::operator[](std::size_t i) const {
  if (!has_input(i)) fail<FormatError>("input {} is missing", i);
  return *inputs_[i];
}

std::vector<Array> Call::all_inputs() const {
  std::vector<Array> arrays{(*this)[0]};
  arrays.reserve(inputs_.size());
  for (std::size_t i = 1; i < inputs_.size(); ++i) arrays.push_back((*this)[i]);
  return arrays;
}

Dims Call::integers(std::size_t i) const {
  const Array& input = (*this)[i];
  if (!is_kind(input.dtype(), Kind::integer))
    fail<TypeError>("input {} must hold integers, got {}", i, input.type());
  const std::vector<std::int64_t> values = input.to_vector<std::int64_t>();
  return {values.begin(), values.end()};
}

std::optional<Dims> Call::integers(std::size_t i, std::string_view attribute) const {
  if (has_input(i)) return integers(i);
  const Dims* found = find<Dims>(attribute);
  return found ? std::optional(*found) : std::nullopt;
}

int Call::axis(std::int64_t otherwise, int rank) const {
  return normalize_axis(node_.op_type, integer("axis", otherwise), rank);
}

const Operator* find_operator(const NodeProto& node) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> table;
    for (const auto family : {math_operators(), shape_operators(), network_operators()}) {
      for (const Operator& op : family) table.emplace(op.name, &op);
    }
    return table;
  }();
  const auto found = by_name.find(node.op_type);
  return is_default_domain(node.domain) && found != by_name.end() ? found->second : nullptr;
}

}  // namespace plait::onnx
