#include "plait/onnx/model.h"

#include <algorithm>
#include <mutex>

#include "core/accelerator.h"
#include "core/parallel.h"
#include "core/storage.h"
#include "io/disk.h"
#include "onnx/schedule.h"
#include "plait/ops/movement.h"

namespace plait::onnx {
namespace {

void check_array(const TensorInfo& expected, const Value& value) {
  const auto* given = value.get_if<Array>();
  if (!given) fail<TypeError>(R"(input "{}" needs {})", expected.name, to_string(expected));
  const auto fits = [](const Dimension& dimension, std::int64_t size) {
    return dimension.size.value_or(size) == size;
  };
  // Files often declare one shape for the arrays of a sequence, and do not mean it.
  const bool has_shape = !expected.shape || expected.is_sequence ||
                         std::ranges::equal(*expected.shape, given->shape(), fits);
  if (has_shape && given->dtype() == expected.dtype) return;
  const std::string message =
      text(R"(input "{}" needs {}, got {})", expected.name, to_string(expected), given->type());
  if (given->dtype() != expected.dtype) throw TypeError(message);
  throw ShapeError(message);
}

Value checked_input(const TensorInfo& expected, const Value& value) {
  if (expected.is_optional && value.is_none()) return value;
  if (!expected.is_sequence) {
    check_array(expected, value);
    return value;
  }
  const auto* items = value.get_if<Tuple>();
  if (!items) fail<TypeError>(R"(input "{}" needs {})", expected.name, to_string(expected));
  for (const Value& item : *items) check_array(expected, item);
  return Tuple("list", *items);
}

Value on_device(const std::string& name, const Value& input, Device device) {
  return map_arrays(input, [&](const Array& x) {
    if (x.device() != cpu && x.device() != device)
      fail<DeviceError>(R"(input "{}" is on {}, but the model is on {})", name, x.device(), device);
    return x.to_device(device);
  });
}

/// Files do not always mean it when they give two axes one name, so this is only asked once a run
/// has failed. It is then the likely cause.
void blame_unequal_sizes(const std::vector<TensorInfo>& expected, std::span<const Value> given) {
  std::map<std::string, std::pair<std::int64_t, std::string>> first_seen;
  for (std::size_t i = 0; i < given.size(); ++i) {
    const TensorInfo& input = expected[i];
    const auto* array = given[i].get_if<Array>();
    for (std::size_t axis = 0; array && input.shape && axis < input.shape->size(); ++axis) {
      const std::string& name = (*input.shape)[axis].name;
      const std::int64_t size = array->shape()[axis];
      const auto& [first_size, first_input] =
          first_seen.try_emplace(name, size, input.name).first->second;
      if (!name.empty() && size != first_size) {
        fail<ShapeError>(R"({} is {} in input "{}", but {} in input "{}")", name, first_size,
                         first_input, size, input.name);
      }
    }
  }
}

std::string names_of(const std::vector<TensorInfo>& infos) {
  return listed(infos, [](const TensorInfo& info) { return info.name; });
}

std::size_t index_of(const std::vector<TensorInfo>& infos, const std::string& name,
                     const char* kind) {
  const auto found = std::ranges::find(infos, name, &TensorInfo::name);
  if (found == infos.end())
    fail<ValueError>(R"(there is no {0} "{1}". The {0}s are: {2})", kind, name, names_of(infos));
  return found - infos.begin();
}

}  // namespace

struct Model::State {
  /// Reads `bytes`, or else `file`.
  State(std::optional<std::string_view> bytes, std::filesystem::path file,
        const LoadOptions& options)
      : path(std::move(file)), threads(options.threads), device(options.device) {
    accelerator_of(device);  // It must be available, even for a model with no weights.
    const DeviceScope scope(device);
    const ThreadLimit limit(threads);
    const Tracer::Pause pause;
    proto = bytes ? read_model(*bytes) : read_model_file(path);
    Resolved resolved = resolve(proto);
    if (!resolved.unsupported.empty()) {
      fail<UnsupportedError>("the model needs what Plait does not support: {}",
                             listed(resolved.unsupported, std::identity()));
    }
    program = std::move(resolved.program);
    inputs = std::move(resolved.inputs);
    analyze(program, std::vector<bool>(inputs.size(), true));
    for (const ValueInfoProto& output : proto.graph.outputs) outputs.push_back(output.info);
    for (const auto& initializer : proto.graph.initializers) {
      if (!initializer.second.is_read_only()) parameters.push_back(initializer);
      initializer.second.body().storage->loosen();
    }
    whole.emplace(program, program.outputs);
  }

  const Schedule& schedule_for(const std::vector<std::string>& wanted) const {
    if (wanted.empty()) return *whole;
    std::vector<Slot> slots;
    for (const std::string& name : wanted)
      slots.push_back(program.outputs[index_of(outputs, name, "output")]);
    const std::lock_guard lock(mutex);
    return partial.try_emplace(slots, program, slots).first->second;
  }

  /// `Named` holds arrays or values.
  template <class Named>
  Named run(const Named& given, const std::vector<std::string>& wanted) const try {
    SmallVector<Value, 4> arguments(inputs.size());
    SmallVector<bool, 32> is_given(inputs.size());
    for (const auto& [name, value] : given) {
      const std::size_t i = index_of(inputs, name, "input");
      if (std::exchange(is_given[i], true)) fail<ValueError>(R"(input "{}" is given twice)", name);
      arguments[i] = on_device(name, checked_input(inputs[i], to_value(value)), device);
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!is_given[i] && !inputs[i].is_optional)
        fail<ValueError>(R"(input "{}" is missing. The inputs are: {})", inputs[i].name,
                         names_of(inputs));
    }

    Named named;
    for (const Value& result : evaluate(schedule_for(wanted), arguments)) {
      const std::string& name = wanted.empty() ? outputs[named.size()].name : wanted[named.size()];
      if (std::is_same_v<Named, NamedArrays> && !result.get_if<Array>())
        fail<TypeError>(R"(output "{}" is not an array. Use `run_values`)", name);
      named.emplace_back(name, from_value<typename Named::value_type::second_type>(result));
    }
    return named;
  } catch (Error& error) {
    if (!path.empty()) error.add_context(path.string());
    throw;
  }

  std::vector<Value> evaluate(const Schedule& schedule, std::span<const Value> arguments) const
      try {
    const ThreadLimit limit(threads);
    const DeviceScope scope(device);
    std::vector<Value> results = schedule.run(arguments);
    for (Value& result : results) {
      if (is_tracing()) result = map_arrays(result, [](const Array& x) { return copy(x); });
    }
    return results;
  } catch (const ShapeError&) {
    blame_unequal_sizes(inputs, arguments);
    throw;
  }

  std::filesystem::path path;
  std::optional<int> threads;
  Device device;
  ModelProto proto;
  Program program;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  NamedArrays parameters;
  std::optional<Schedule> whole;
  mutable std::mutex mutex;
  mutable std::map<std::vector<Slot>, Schedule> partial;
};

std::string to_string(const TensorInfo& info) {
  const std::string kind = text("{}{}{}", info.is_optional ? "optional " : "",
                                info.is_sequence ? "sequence of " : "", info.dtype);
  if (!info.shape) return kind + " of any shape";
  const std::string sizes = listed(*info.shape, [](const Dimension& dimension) {
    return dimension.size           ? std::to_string(*dimension.size)
           : dimension.name.empty() ? "?"
                                    : dimension.name;
  });
  return text("{} ({}{})", kind, sizes, info.shape->size() == 1 ? "," : "");
}

Model::Model(const Path& path, const LoadOptions& options)
    : state_(io::naming_file(
          path, [&] { return std::make_shared<const State>(std::nullopt, path, options); })) {}

Model::Model(std::span<const std::byte> bytes, const LoadOptions& options)
    : state_(std::make_shared<const State>(
          std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()), "",
          options)) {}

const std::vector<TensorInfo>& Model::inputs() const { return state_->inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return state_->outputs; }
const NamedArrays& Model::parameters() const { return state_->parameters; }

NamedArrays Model::run(const NamedArrays& inputs, const std::vector<std::string>& outputs) const {
  return state_->run(inputs, outputs);
}

NamedValues Model::run_values(const NamedValues& inputs,
                              const std::vector<std::string>& outputs) const {
  return state_->run(inputs, outputs);
}

void Model::save(const Path& path) const {
  io::naming_file(path, [&] { write_model(path, state_->proto); });
}

}  // namespace plait::onnx
