#pragma once

#include "plait/core/array.h"

namespace plait {

/// The matrix product over the last two axes, with the others broadcast. A vector is taken as one
/// row on the left and as one column on the right.
PLAIT_API Array matmul(const Array& a, const Array& b);

}  // namespace plait
