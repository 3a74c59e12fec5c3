#pragma once

// The parts of onnx.proto that running a model needs, decoded.

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include "plait/onnx/model.h"

namespace plait::onnx {

/// The first alternative stands for the kinds that no supported operator has, such as graphs.
using Attribute =
    std::variant<std::monostate, std::int64_t, float, std::string, Array, Dims, std::vector<float>>;

struct NodeProto {
  std::string name;
  std::string op_type;
  std::string domain;
  /// An empty name is an optional input or output that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::pair<std::string, Attribute>> attributes;
};

struct ModelProto {
  /// Of the default domain.
  std::int64_t opset = 0;
  std::vector<NodeProto> nodes;
  NamedArrays initializers;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// The values that Plait cannot hold, described. They are reported with any unsupported
  /// operators.
  std::vector<std::string> unsupported;
};

ModelProto read_model(const std::filesystem::path& path);

inline bool is_default_domain(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

}  // namespace plait::onnx
