#pragma once

#include "ir/graph.h"

namespace plait::onnx {

/// The ONNX operator for a pointwise function, or else empty.
std::string_view pointwise_operator(std::string_view function);

/// The same function of the same inputs, with each op that ONNX lacks spelled out in ones that it
/// has, where that can be done.
ir::Graph expanded(const ir::Graph& graph);

}  // namespace plait::onnx
