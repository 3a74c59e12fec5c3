#pragma once

#include <string>
#include <string_view>

#include "io/raw.h"

namespace plait::io {

/// Reads versions 1 to 3, in either byte order and either memory order.
Array decode_npy(std::string_view file);

/// The two parts of a version 1 file.
struct EncodedNpy {
  explicit EncodedNpy(const Array& array);

  std::string header;
  RowMajorBytes elements;
};

}  // namespace plait::io
