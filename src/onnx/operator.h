#pragma once

#include <span>
#include <string_view>

#include "core/fail.h"
#include "onnx/file/proto.h"

namespace plait::onnx {

struct Step;
struct Body;

/// What an operator returns: one value, or several. A sequence is a "list", and an empty optional
/// is none.
struct Results : SmallVector<Value, 1> {
  using SmallVector::SmallVector;
  Results(Array only) { push_back(std::move(only)); }
};

/// One node, as its operator sees it.
class Call {
 public:
  /// `inputs` are the node's own, null where one is left out, and then what its subgraphs capture.
  Call(const Step& step, std::span<const Value* const> inputs);

  const Step& step() const { return step_; }
  const std::string& op_type() const { return node_.op_type; }
  std::int64_t opset() const;
  std::size_t input_count() const { return node_.inputs.size(); }
  std::size_t output_count() const { return node_.outputs.size(); }
  bool wants(std::size_t i) const { return i < output_count() && !node_.outputs[i].empty(); }

  bool has_input(std::size_t i) const { return i < input_count() && inputs_[i]; }
  /// These throw if it was left out.
  const Value& value(std::size_t i) const;
  const Array& operator[](std::size_t i) const;
  /// Throws unless it has that many axes too.
  const Array& of_rank(std::size_t i, int rank) const;
  /// Null if it was left out.
  Array optional(std::size_t i) const { return has_input(i) ? (*this)[i] : Array(); }
  std::vector<Array> arrays_from(std::size_t first) const;

  /// The elements of an input that the operator lists as known.
  const Array& known(std::size_t i) const;
  Dims integers(std::size_t i) const;
  std::int64_t number(std::size_t i) const { return known(i).item<std::int64_t>(); }
  /// Those of an input that older opsets have as an attribute.
  std::optional<Dims> integers(std::size_t i, std::string_view attribute) const;

  /// Null if there is none. Throws if it is of another kind.
  template <class T>
  const T* find(std::string_view name) const {
    const Attribute* value = attribute(name);
    if (value && !std::holds_alternative<T>(*value))
      fail<FormatError>(R"(attribute "{}" is of the wrong kind)", name);
    return std::get_if<T>(value);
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
  std::int64_t integer(std::string_view name, std::int64_t otherwise) const;
  double real(std::string_view name, float otherwise) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  /// An integer that must be 1 or more.
  std::int64_t count(std::string_view name, std::optional<std::int64_t> otherwise = {}) const;
  /// A list that must have `size` entries.
  Dims list(std::string_view name, std::size_t size, std::int64_t otherwise) const;
  /// A string that must be one of `choices`. The first is the default.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  DType dtype(std::string_view name, std::optional<DType> otherwise = {}) const;
  /// The attribute "axis", checked and counted from the start.
  int axis(std::int64_t otherwise, int rank) const;

  /// The subgraph in an attribute, and its outputs for some inputs.
  const Body& body(std::string_view name) const;
  std::vector<Value> run(const Body& body, std::vector<Value> arguments) const;

 private:
  const Attribute* attribute(std::string_view name) const;

  const Step& step_;
  const NodeProto& node_;
  std::span<const Value* const> inputs_;
};

/// What decides an operator's results, and so when it can run.
enum class Nature : std::uint8_t {
  plain,
  /// It looks only at its input's shape, so its result is known while tracing.
  reads_shape,
  /// It reads elements on the host, as the shapes of its results depend on them. It runs between
  /// plans.
  reads_data,
  /// Its results differ from run to run.
  random,
  /// It is plain, but the floats that it takes are settings and not weights to train.
  has_no_weights,
};

/// An ONNX operator, as a function on the public ops.
struct Operator {
  static constexpr unsigned all_but_first = ~1U;

  /// As `NodeProto::full_type` gives it.
  std::string_view name;
  Results (*run)(const Call& call);
  /// The inputs whose values it needs while it is traced, one bit each.
  unsigned known_inputs = 0;
  Nature nature = Nature::plain;
};

/// Null if Plait has none of that name.
const Operator* find_operator(std::string_view name);

/// Calls the registered function of a step.
extern const Operator custom_operator;

}  // namespace plait::onnx
