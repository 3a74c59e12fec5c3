#pragma once

#include <span>
#include <string>
#include <vector>

#include "plait/core/printing.h"

namespace plait {

/// Formats elements of one dtype as NumPy does: each with the fewest digits that identify it, and
/// all with one width.
std::vector<std::string> format_numbers(std::span<const Scalar> numbers, DType dtype,
                                        const PrintOptions& options);

}  // namespace plait
