#include "plait/onnx/model.h"

#include <algorithm>
#include <map>

#include "io/disk.h"
#include "io/raw.h"
#include "onnx/program.h"
#include "ops/tracer.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"
#include "plait/transforms/compile.h"

namespace plait::onnx {
namespace {

/// An input whose values decide shapes is part of a plan's key, so it must be small.
constexpr std::int64_t max_known_input_size = 4096;

void check_input(const TensorInfo& expected, const Array& given) {
  const auto fits = [](const Dimension& dimension, std::int64_t size) {
    return dimension.size.value_or(size) == size;
  };
  const bool has_shape =
      !expected.shape || std::equal(expected.shape->begin(), expected.shape->end(),
                                    given.shape().begin(), given.shape().end(), fits);
  if (has_shape && given.dtype() == expected.dtype) return;
  const std::string message =
      text(R"(input "{}" needs {}, got {})", expected.name, to_string(expected), given.type());
  if (given.dtype() != expected.dtype) throw TypeError(message);
  throw ShapeError(message);
}

/// Files do not always mean it when they give two axes one name, so this is only asked once a run
/// has failed. It is then the likely cause.
void blame_unequal_sizes(const std::vector<TensorInfo>& expected, const NamedArrays& given) {
  std::map<std::string, std::pair<std::int64_t, std::string>> first_seen;
  for (const TensorInfo& input : expected) {
    for (std::size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      const std::string& name = (*input.shape)[axis].name;
      const std::int64_t size = given.at(input.name).shape()[axis];
      const auto& [first_size, first_input] =
          first_seen.try_emplace(name, size, input.name).first->second;
      if (!name.empty() && size != first_size) {
        fail<ShapeError>(R"({} is {} in input "{}", but {} in input "{}")", name, first_size,
                         first_input, size, input.name);
      }
    }
  }
}

/// A known input as plain values, which a plan's key takes whole.
Value spelled_out(const TensorInfo& info, const Array& input) {
  if (input.is_traced() || input.size() > max_known_input_size) {
    fail<UnsupportedError>(
        R"(shapes depend on the values of input "{}", so it must not be traced, nor have over {} elements)",
        info.name, max_known_input_size);
  }
  const std::string bytes(io::RowMajorBytes(input).bytes());
  return Tuple("known", {bytes, to_value(std::vector(input.shape().begin(), input.shape().end()))});
}

Array read_back(const TensorInfo& info, const Tuple& known) {
  const Tracer::Pause pause;
  const auto shape = from_value<std::vector<std::int64_t>>(known[1]);
  return from_bytes(std::as_bytes(std::span(known[0].get<std::string>())),
                    {shape.begin(), shape.end()}, info.dtype);
}

}  // namespace

struct Model::State {
  explicit State(const std::filesystem::path& file) : path(file), program(read_model(file)) {}

  Tuple arguments_from(const NamedArrays& given) const {
    const std::vector<TensorInfo>& inputs = program.inputs();
    const auto names = [&] {
      return listed(inputs, [](const TensorInfo& input) { return input.name; });
    };
    for (const auto& item : given) {
      if (std::none_of(inputs.begin(), inputs.end(),
                       [&](const TensorInfo& input) { return input.name == item.first; })) {
        fail<ValueError>(R"(there is no input "{}". The inputs are: {})", item.first, names());
      }
      if (given.find(item.first) != &item.second)
        fail<ValueError>(R"(input "{}" is given twice)", item.first);
    }
    SmallVector<Value, 4> arguments;
    for (const TensorInfo& input : inputs) {
      const Array* array = given.find(input.name);
      if (!array)
        fail<ValueError>(R"(input "{}" is missing. The inputs are: {})", input.name, names());
      check_input(input, *array);
      arguments.push_back(program.is_known_input(arguments.size()) ? spelled_out(input, *array)
                                                                   : Value(*array));
    }
    return {"tuple", arguments};
  }

  Value evaluate(const Tuple& arguments) const {
    std::vector<Array> inputs;
    for (const Value& argument : arguments) {
      const auto* known = argument.get_if<Tuple>();
      inputs.push_back(known ? read_back(program.inputs()[inputs.size()], *known)
                             : argument.get<Array>());
    }
    std::vector<Array> outputs = program.evaluate(std::move(inputs));
    for (Array& output : outputs) output = copy(output);  // Row-major, as other runtimes give them.
    return to_value(outputs);
  }

  std::filesystem::path path;
  Program program;
  PlanCache plans;
};

std::string to_string(const TensorInfo& info) {
  if (!info.shape) return text("{} of any shape", info.dtype);
  const std::string sizes = listed(*info.shape, [](const Dimension& dimension) {
    return dimension.size           ? std::to_string(*dimension.size)
           : dimension.name.empty() ? "?"
                                    : dimension.name;
  });
  return text("{} ({}{})", info.dtype, sizes, info.shape->size() == 1 ? "," : "");
}

Model::Model(const std::filesystem::path& path)
    : state_(io::naming_file(path, [&] { return std::make_shared<const State>(path); })) {}

const std::vector<TensorInfo>& Model::inputs() const { return state_->program.inputs(); }
const std::vector<TensorInfo>& Model::outputs() const { return state_->program.outputs(); }
const NamedArrays& Model::parameters() const { return state_->program.parameters(); }

NamedArrays Model::run(const NamedArrays& inputs) const {
  return io::naming_file(state_->path, [&] {
    const Tuple arguments = state_->arguments_from(inputs);
    Value results;
    try {
      results = state_->plans.call([&](const Tuple& traced) { return state_->evaluate(traced); },
                                   arguments);
    } catch (const ShapeError&) {
      blame_unequal_sizes(this->inputs(), inputs);
      throw;
    }
    NamedArrays named;
    for (const Value& result : results.get<Tuple>())
      named.emplace_back(outputs()[named.size()].name, result.get<Array>());
    return named;
  });
}

}  // namespace plait::onnx
