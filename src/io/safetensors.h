#pragma once

#include <filesystem>
#include <map>
#include <string_view>

#include "plait/core/named_arrays.h"

namespace plait::io {

/// A safetensors file is the length of a JSON header, the header, and then row-major, little-endian
/// data. The arrays come in the order of their data.
NamedArrays decode_safetensors(std::string_view file);

using Metadata = std::map<std::string, std::string>;

Metadata safetensors_metadata(std::string_view file);
void write_safetensors(const std::filesystem::path& path, const NamedArrays& arrays,
                       const Metadata& metadata = {});

}  // namespace plait::io
