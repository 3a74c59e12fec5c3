#pragma once

// NumPy's files, and safetensors. A save is atomic: if it fails, any old file is left whole.

#include "plait/core/named_arrays.h"
#include "plait/core/path.h"

namespace plait {

/// Reads a `.npy` file.
PLAIT_API Array load(const Path& path);
/// Reads a `.safetensors` file, or else a `.npz` one, compressed or not.
PLAIT_API NamedArrays load_all(const Path& path);

/// The path must end in `.npy`.
PLAIT_API void save(const Path& path, const Array& array);
/// The path must end in `.npz` or `.safetensors`.
PLAIT_API void save(const Path& path, const NamedArrays& arrays);

}  // namespace plait
