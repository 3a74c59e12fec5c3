#include "plait/core/named_arrays.h"

#include "core/fail.h"

namespace plait {

const Array* NamedArrays::find(std::string_view name) const {
  for (const auto& [key, array] : *this) {
    if (key == name) return &array;
  }
  return nullptr;
}

Array NamedArrays::at(std::string_view name) const {
  if (const Array* array = find(name)) return *array;
  fail<ValueError>(R"(no array is named "{}". The names are: {})", name,
                   listed(*this, [](const auto& item) { return item.first; }));
}

}  // namespace plait
