#pragma once

#include <filesystem>
#include <string_view>

#include "plait/core/named_arrays.h"

namespace plait::io {

/// A `.npz` file is a ZIP archive of `.npy` files.
NamedArrays decode_npz(std::string_view file);
void write_npz(const std::filesystem::path& path, const NamedArrays& arrays);

}  // namespace plait::io
