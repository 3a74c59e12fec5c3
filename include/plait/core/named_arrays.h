#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/core/array.h"

namespace plait {

/// Arrays with names, in a fixed order: a model's inputs or outputs, or the contents of a file.
class PLAIT_API NamedArrays : public std::vector<std::pair<std::string, Array>> {
 public:
  using vector::vector;

  /// Null if no array has that name.
  const Array* find(std::string_view name) const;
  /// Throws if no array has that name.
  Array at(std::string_view name) const;
};

}  // namespace plait
