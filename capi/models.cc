#include "boundary.h"
#include "plait/onnx/model.h"

using namespace plait;
using namespace plait::capi;

namespace {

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

  const std::vector<onnx::TensorInfo>& infos;
  std::vector<Shape> shapes;
};

onnx::LoadOptions options_for(int threads) {
  return {threads == 0 ? std::nullopt : std::optional(threads)};
}

void check_target(const std::string& name, const Value& target, const Value& result) {
  const ArrayType& room = target.get<Array>().type();
  const ArrayType& type = result.get<Array>().type();
  if (room.dtype != type.dtype)
    fail<TypeError>(R"(output "{}" is {}, but its array is {})", name, type, room);
  if (room.shape() != type.shape())
    fail<ShapeError>(R"(output "{}" is {}, but its array is {})", name, type, room);
}

}  // namespace

struct plait_model {
  onnx::Model model;
  Declared inputs{model.inputs()};
  Declared outputs{model.outputs()};
};

plait_status plait_model_load(const char* path, int threads, plait_model** result) {
  return give(result, [&] {
    return new plait_model{onnx::load(required(path, "path"), options_for(threads))};
  });
}

plait_status plait_model_load_bytes(const void* bytes, size_t size, int threads,
                                    plait_model** result) {
  return give(result, [&] {
    return new plait_model{
        onnx::load(std::span(static_cast<const std::byte*>(required(bytes, "bytes", size)), size),
                   options_for(threads))};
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
    onnx::NamedValues given;
    for (const Value& input : values_of(inputs, input_count))
      given.emplace_back(model->inputs.name(input_names, given.size()), input);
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
