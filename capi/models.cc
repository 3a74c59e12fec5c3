#include "boundary.h"
#include "core/parallel.h"
#include "plait/onnx/model.h"
#include "plait/ops/gradients.h"
#include "plait/optim/optimizer.h"

using namespace plait;
using namespace plait::capi;

namespace plait::capi {

/// What a model declares about its inputs or its outputs, as C wants it.
struct Declared {
  explicit Declared(const std::vector<onnx::TensorInfo>& all) : infos(all) {
    for (const onnx::TensorInfo& info : infos) {
      Shape& shape = shapes.emplace_back();
      for (const onnx::Dimension& axis : info.shape.value_or(std::vector<onnx::Dimension>()))
        shape.push_back(axis.size.value_or(-1));
    }
  }

  plait_tensor_info at(std::size_t index) const {
    if (index >= infos.size())
      fail<IndexError>("index {} is out of range: the model has {}", index, infos.size());
    const onnx::TensorInfo& info = infos[index];
    return {info.name.c_str(), static_cast<plait_dtype>(info.dtype),
            info.shape ? static_cast<int>(info.shape->size()) : -1, shapes[index].data()};
  }

  std::string name(const char* const* given, std::size_t index) const {
    return given ? required(given[index], "a name") : at(index).name;
  }

  onnx::NamedValues named(const char* const* names, const std::vector<Value>& values) const {
    onnx::NamedValues pairs;
    for (const Value& value : values) pairs.emplace_back(name(names, pairs.size()), value);
    return pairs;
  }

  const std::vector<onnx::TensorInfo>& infos;
  std::vector<Shape> shapes;
};

}  // namespace plait::capi

namespace {

void check_target(const std::string& name, const Value& target, const Value& result) {
  const ArrayType& room = target.get<Array>().type();
  const ArrayType& type = result.get<Array>().type();
  if (room.dtype != type.dtype)
    fail<TypeError>(R"(output "{}" is {}, but its array is {})", name, type, room);
  if (room.shape() != type.shape())
    fail<ShapeError>(R"(output "{}" is {}, but its array is {})", name, type, room);
}

std::vector<Array> weights_of(const onnx::Model& model) {
  std::vector<Array> weights;
  for (const auto& entry : model.parameters()) weights.push_back(entry.second);
  return weights;
}

/// An output's value, and its gradient for each weight. That is null for one that it does not use.
std::pair<double, std::vector<Array>> loss_and_gradients(const onnx::Model& model,
                                                         const onnx::NamedValues& inputs,
                                                         const std::string& name) {
  const BackpropScope id("sgd_step");
  const auto recording = force_grad(id.id());
  const std::vector<Array> weights = weights_of(model);
  for (const Array& weight : weights) weight.require_grad(id);
  const Array loss = model.run_values(inputs, {name})[0].second.get<Array>();
  if (!is_kind(loss.dtype(), Kind::floating))
    fail<TypeError>(R"(the loss "{}" must be one float, got {})", name, loss.type());
  if (loss.size() != 1)
    fail<ShapeError>(R"(the loss "{}" must be one float, got {})", name, loss.type());
  loss.backward(id);
  std::vector<Array> gradients;
  for (const Array& weight : weights) {
    gradients.push_back(weight.get_grad(id).value_or(Array()));
    weight.release_grad(id);
  }
  return {loss.item<double>(), gradients};
}

}  // namespace

struct plait_model {
  /// `source` is a path or bytes.
  plait_model(const auto& source, int thread_count)
      : threads(thread_count == 0 ? std::nullopt : std::optional(thread_count)),
        model(onnx::load(source, {threads})) {}

  std::optional<int> threads;
  onnx::Model model;
  Declared inputs{model.inputs()};
  Declared outputs{model.outputs()};
  /// Made by the first training step, and kept for its plan.
  std::optional<optim::SGD> optimizer;
};

plait_status plait_model_load(const char* path, int threads, plait_model** result) {
  return give(result, [&] { return new plait_model(required(path, "path"), threads); });
}

plait_status plait_model_load_bytes(const void* bytes, size_t size, int threads,
                                    plait_model** result) {
  return give(result, [&] {
    return new plait_model(
        std::span(static_cast<const std::byte*>(required(bytes, "bytes", size)), size), threads);
  });
}

void plait_model_free(plait_model* model) { delete model; }

size_t plait_model_input_count(const plait_model* model) {
  return model ? model->inputs.infos.size() : 0;
}

size_t plait_model_output_count(const plait_model* model) {
  return model ? model->outputs.infos.size() : 0;
}

plait_status plait_model_input(const plait_model* model, size_t index, plait_tensor_info* result) {
  return give(result, [&] { return required(model, "model")->inputs.at(index); });
}

plait_status plait_model_output(const plait_model* model, size_t index, plait_tensor_info* result) {
  return give(result, [&] { return required(model, "model")->outputs.at(index); });
}

plait_status plait_model_run(const plait_model* model, const char* const* input_names,
                             const plait_value* const* inputs, size_t input_count,
                             const char* const* output_names, plait_value** outputs,
                             size_t output_count) {
  return guarded([&] {
    required(model, "model");
    required(outputs, "outputs");
    const onnx::NamedValues given =
        model->inputs.named(input_names, values_of(inputs, input_count));
    std::vector<std::string> wanted;
    while (wanted.size() < output_count)
      wanted.push_back(model->outputs.name(output_names, wanted.size()));
    const onnx::NamedValues results = model->model.run_values(given, wanted);

    // Whatever can fail comes before the first change.
    std::vector<std::unique_ptr<plait_value>> made(output_count);
    for (std::size_t i = 0; i < output_count; ++i) {
      if (outputs[i]) check_target(wanted[i], outputs[i]->value, results[i].second);
      if (!outputs[i]) made[i] = std::make_unique<plait_value>(plait_value{results[i].second});
    }
    for (std::size_t i = 0; i < output_count; ++i) {
      if (outputs[i]) outputs[i]->value.get<Array>().assign(results[i].second.get<Array>());
    }
    for (std::size_t i = 0; i < output_count; ++i)
      outputs[i] = made[i] ? made[i].release() : outputs[i];
  });
}

plait_status plait_model_sgd_step(plait_model* model, const char* const* input_names,
                                  const plait_value* const* inputs, size_t input_count,
                                  const char* loss_name, double learning_rate, double* loss) {
  return give(loss, [&] {
    const ThreadLimit limit(required(model, "model")->threads);
    if (!model->optimizer) model->optimizer.emplace(weights_of(model->model));
    model->optimizer->set_lr(learning_rate);
    const auto [value, gradients] = loss_and_gradients(
        model->model, model->inputs.named(input_names, values_of(inputs, input_count)),
        loss_name ? loss_name : model->outputs.at(0).name);
    model->optimizer->step(gradients);
    return value;
  });
}

plait_status plait_model_save(const plait_model* model, const char* path) {
  return guarded([&] { required(model, "model")->model.save(required(path, "path")); });
}
