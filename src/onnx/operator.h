#pragma once

#include <span>
#include <string_view>

#include "core/fail.h"
#include "onnx/proto.h"

namespace plait::onnx {

/// One node, as its operator sees it while the model is traced.
class Call {
 public:
  Call(const NodeProto& node, std::int64_t opset, std::span<const Array* const> inputs)
      : node_(node), opset_(opset), inputs_(inputs) {}

  std::int64_t opset() const { return opset_; }
  std::size_t output_count() const { return node_.outputs.size(); }

  bool has_input(std::size_t i) const { return i < inputs_.size() && inputs_[i]; }
  /// Throws if it was left out.
  const Array& operator[](std::size_t i) const;
  /// Null if it was left out.
  Array optional(std::size_t i) const { return has_input(i) ? *inputs_[i] : Array(); }
  std::vector<Array> all_inputs() const;

  /// The values of an input that the operator lists as known.
  Dims integers(std::size_t i) const;
  /// Those of an input that older opsets have as an attribute.
  std::optional<Dims> integers(std::size_t i, std::string_view attribute) const;

  /// Null if there is none. Throws if it is of another kind.
  template <class T>
  const T* find(std::string_view name) const {
    for (const auto& [key, value] : node_.attributes) {
      if (key != name) continue;
      if (const T* found = std::get_if<T>(&value)) return found;
      fail<FormatError>(R"(attribute "{}" is of the wrong kind)", name);
    }
    return nullptr;
  }
  template <class T>
  const T& required(std::string_view name) const {
    if (const T* found = find<T>(name)) return *found;
    fail<FormatError>(R"(attribute "{}" is missing)", name);
  }
  template <class T>
  T get(std::string_view name, T otherwise) const {
    const T* found = find<T>(name);
    return found ? *found : otherwise;
  }
  std::int64_t integer(std::string_view name, std::int64_t otherwise) const {
    return get(name, otherwise);
  }
  /// The attribute "axis", checked and counted from the start.
  int axis(std::int64_t otherwise, int rank) const;

 private:
  const NodeProto& node_;
  std::int64_t opset_;
  std::span<const Array* const> inputs_;
};

/// What an operator returns: one array, or several.
struct Results : SmallVector<Array, 1> {
  using SmallVector::SmallVector;
  Results(Array only) { push_back(std::move(only)); }
};

/// An ONNX operator, as a function on the public ops.
struct Operator {
  static constexpr unsigned all_but_first = ~1U;

  std::string_view name;
  Results (*run)(const Call& call);
  /// The inputs whose values decide shapes, one bit each. They are computed while tracing.
  unsigned known_inputs = 0;
  /// How many of the outputs that ONNX defines it can give.
  std::size_t max_outputs = 1;
  /// Whether it looks at its input's shape alone, so that its result is always known.
  bool reads_shape_only = false;
};

std::span<const Operator> math_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> network_operators();

/// Null if the node's operator is not supported.
const Operator* find_operator(const NodeProto& node);

}  // namespace plait::onnx
