#pragma once

// Between arrays and the bytes of files.

#include <string_view>

#include "plait/core/array.h"

namespace plait::io {

/// Takes the next `count` bytes, or throws that the file is cut off in that part.
std::string_view take(std::string_view& rest, std::size_t count, std::string_view part);

/// A new array with a dense layout and a copy of the bytes, which are as many as it needs.
Array array_of_bytes(std::string_view bytes, const ArrayType& type);

/// An array's elements in row-major order. They are copied only if they are not in it already.
class RowMajorBytes {
 public:
  explicit RowMajorBytes(const Array& array);
  std::string_view bytes() const;

 private:
  Array array_;
};

}  // namespace plait::io
