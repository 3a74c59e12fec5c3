#include <algorithm>

#include "core/axes.h"
#include "onnx/schedule.h"

namespace plait::onnx {

Call::Call(const Step& step, std::span<const Value* const> inputs)
    : step_(step), node_(step.node), inputs_(inputs) {}

std::int64_t Call::opset() const { return step_.opset; }

const Value& Call::value(std::size_t i) const {
  if (!has_input(i)) fail<FormatError>("input {} is missing", i);
  return *inputs_[i];
}

const Array& Call::operator[](std::size_t i) const {
  if (const auto* array = value(i).get_if<Array>()) return *array;
  fail<TypeError>("input {} must be a tensor, got {}", i,
                  value(i).is_none() ? "none" : "a sequence");
}

const Array& Call::of_rank(std::size_t i, int rank) const {
  const Array& input = (*this)[i];
  if (input.ndim() != rank)
    fail<ShapeError>("input {} needs {} axes, got {}", i, rank, input.shape());
  return input;
}

std::vector<Array> Call::arrays_from(std::size_t first) const {
  std::vector<Array> arrays;
  for (std::size_t i = first; i < input_count(); ++i) arrays.push_back((*this)[i]);
  return arrays;
}

const Array& Call::known(std::size_t i) const {
  if (!is_readable(value(i))) {
    fail<TraceError>(
        "a shape depends on the values of its input {}, so this model cannot be traced. Call it "
        "outside `compile` and `vmap`",
        i);
  }
  return (*this)[i];
}

Dims Call::integers(std::size_t i) const {
  const Array& input = known(i);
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

const Attribute* Call::attribute(std::string_view name) const {
  for (const auto& [key, value] : node_.attributes) {
    if (key == name) return &value;
  }
  return nullptr;
}

std::int64_t Call::integer(std::string_view name, std::int64_t otherwise) const {
  return get(name, otherwise);
}

double Call::real(std::string_view name, float otherwise) const { return get(name, otherwise); }

bool Call::flag(std::string_view name, bool otherwise) const {
  return integer(name, otherwise) != 0;
}

std::int64_t Call::count(std::string_view name, std::optional<std::int64_t> otherwise) const {
  const std::int64_t value = otherwise ? integer(name, *otherwise) : required<std::int64_t>(name);
  if (value < 1) fail<FormatError>(R"(attribute "{}" must be 1 or more, got {})", name, value);
  return value;
}

Dims Call::list(std::string_view name, std::size_t size, std::int64_t otherwise) const {
  const Dims* found = find<Dims>(name);
  if (!found || found->empty()) return Dims(size, otherwise);
  if (found->size() != size)
    fail<ShapeError>(R"(attribute "{}" needs {} entries, got {})", name, size, *found);
  return *found;
}

std::string_view Call::choice(std::string_view name,
                              std::initializer_list<std::string_view> choices) const {
  const std::string* given = find<std::string>(name);
  if (!given || given->empty()) return *choices.begin();
  if (std::ranges::find(choices, *given) != choices.end()) return *given;
  fail<UnsupportedError>(R"(attribute "{}" is "{}", and not one of: {})", name, *given,
                         listed(choices, std::identity()));
}

DType Call::dtype(std::string_view name, std::optional<DType> otherwise) const {
  if (otherwise && integer(name, 0) == 0) return *otherwise;
  const std::int64_t code = required<std::int64_t>(name);
  if (const std::optional<DType> found = dtype_from_onnx(code)) return *found;
  fail<UnsupportedError>("ONNX data type {} is not supported", code);
}

int Call::axis(std::int64_t otherwise, int rank) const {
  return normalize_axis(node_.op_type, integer("axis", otherwise), rank);
}

const Body& Call::body(std::string_view name) const {
  for (const Body& body : step_.bodies) {
    if (body.name == name) return body;
  }
  fail<FormatError>(R"(attribute "{}" is missing)", name);
}

std::vector<Value> Call::run(const Body& body, std::vector<Value> arguments) const {
  if (arguments.size() != body.own_inputs)
    fail<FormatError>("its {} has {} inputs, but is given {}", body.name, body.own_inputs,
                      arguments.size());
  for (const Value* captured :
       inputs_.subspan(body.first_capture, body.program->inputs.size() - body.own_inputs))
    arguments.push_back(*captured);
  return body.schedule->run(arguments);
}

}  // namespace plait::onnx
