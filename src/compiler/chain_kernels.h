#pragma once

// Kernels that run several steps on a few rows at a time. The steps' buffers are places among the
// kernel's own, which hidden ones follow. Only those few rows of a hidden buffer ever exist.

#include "compiler/lower.h"

namespace plait {

/// Each step needs only its own rows of the results before it.
std::shared_ptr<const Kernel> make_row_chain(std::vector<Step> steps, Dims hidden_row_bytes,
                                             Kernel::Rows rows);

/// The result of a convolution of images, as lines of pixels.
struct LineStage {
  std::int64_t lines;
  std::int64_t pixels;
  std::int64_t line_bytes;
  /// How it goes down the lines of the stage before.
  WindowAxis window;
};

/// Each step is a convolution of the result before it, and each result but the last is hidden.
std::shared_ptr<const Kernel> make_line_chain(std::vector<Step> steps,
                                              std::vector<LineStage> stages, std::int64_t images);

}  // namespace plait
