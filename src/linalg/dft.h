#pragma once

#include "ir/routine.h"

namespace plait::fft {

/// The forward transform, not normalised, along the last axis of a complex64 or complex128 array.
extern const Routine dft;

}  // namespace plait::fft
