#pragma once

#include <cstdint>
#include <vector>

#include "core/arithmetic.h"
#include "plait/core/value.h"

namespace plait {

/// The key of a plan or a derivative: whatever it depends on, as a list of words.
class Signature {
 public:
  void add(std::int64_t word) {
    words_.push_back(word);
    hash_ = mix_hash(hash_, word);
  }
  /// Everything but the offset. A null array counts too.
  void add(const Array& array);
  /// The nesting, each number and string, and each array as above. Appends the arrays to `arrays`.
  void add(const Value& value, std::vector<Array>& arrays, int depth = 0);

  bool operator==(const Signature&) const = default;

 private:
  void add(std::string_view text);

  std::uint64_t hash_ = 0;  // First, so that a comparison usually ends here.
  SmallVector<std::int64_t, 32> words_;
};

}  // namespace plait
