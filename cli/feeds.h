#pragma once

// Inputs for a model, made from its declarations and the `--shape` arguments.

#include <plait/onnx/model.h>

namespace plait::cli {

/// Floats are standard normal. Integers are 0 or 1, which is valid as an index or a mask.
NamedArrays random_feed(const std::vector<onnx::TensorInfo>& inputs,
                        const std::vector<std::string>& shapes, unsigned seed = 0);

}  // namespace plait::cli
