#pragma once

// All of Plait.

#include "plait/core/array.h"
#include "plait/core/error.h"
#include "plait/core/named_arrays.h"
#include "plait/core/runtime.h"
#include "plait/core/value.h"
#include "plait/io/files.h"
#include "plait/nn/functions.h"
#include "plait/onnx/model.h"
#include "plait/ops/creation.h"
#include "plait/ops/gradients.h"
#include "plait/ops/matmul.h"
#include "plait/ops/movement.h"
#include "plait/ops/pointwise.h"
#include "plait/ops/reduction.h"
#include "plait/optim/adam.h"
#include "plait/transforms/compile.h"
#include "plait/transforms/grad.h"
#include "plait/transforms/trace.h"
