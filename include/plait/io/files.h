#pragma once

// NumPy's files, and safetensors. A save is atomic: if it fails, any old file is left whole.

#include <filesystem>

#include "plait/core/named_arrays.h"

namespace plait {

/// Reads a `.npy` file.
PLAIT_API Array load(const std::filesystem::path& path);
/// Reads a `.safetensors` file, or else a `.npz` one, compressed or not.
PLAIT_API NamedArrays load_all(const std::filesystem::path& path);

/// The path must end in `.npy`.
PLAIT_API void save(const std::filesystem::path& path, const Array& array);
/// The path must end in `.npz` or `.safetensors`.
PLAIT_API void save(const std::filesystem::path& path, const NamedArrays& arrays);

}  // namespace plait
