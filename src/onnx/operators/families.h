#pragma once

// Each file of this folder defines one family of operators, as array code.

#include "onnx/operator.h"

namespace plait::onnx {

using Family = std::span<const Operator>;

Family attention_operators();
Family control_operators();
Family detection_operators();
Family elementwise_operators();
Family fused_operators();
Family indexing_operators();
Family norm_operators();
Family packing_operators();
Family product_operators();
Family quantized_operators();
Family random_operators();
Family recurrent_operators();
Family reduction_operators();
Family resampling_operators();
Family sequence_operators();
Family shape_operators();
Family signal_operators();
Family window_operators();

}  // namespace plait::onnx
