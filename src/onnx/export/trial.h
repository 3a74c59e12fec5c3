#pragma once

#include "onnx/file/proto.h"

namespace plait::onnx {

/// Whether a model that is yet to be written gives these outputs, to rounding.
bool gives(const ModelProto& model, const std::vector<Array>& inputs,
           const std::vector<Array>& expected);

}  // namespace plait::onnx
