#include "transforms/signature.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"

namespace plait {
namespace {

// Each kind of value starts with its own word, so different values never give the same words.
enum Marker : std::int8_t {
  none_marker = -1,
  number_marker = -2,
  text_marker = -3,
  tuple_marker = -4
};

}  // namespace

void Signature::add(const Array& array) {
  if (array.is_null()) return add(none_marker);
  const auto& [dtype, device, layout] = array.type();
  add(layout.rank() | static_cast<int>(dtype) << 8 | static_cast<int>(device.kind) << 14 |
      device.index << 16 | int{array.body().is_weak} << 24);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    add(layout.shape[axis]);
    if (layout.shape[axis] > 1) add(layout.strides[axis]);
  }
}

void Signature::add(std::string_view text) {
  add(std::ssize(text));
  for (std::size_t start = 0; start < text.size(); start += sizeof(std::int64_t)) {
    std::int64_t word = 0;
    std::memcpy(&word, text.data() + start, std::min(sizeof word, text.size() - start));
    add(word);
  }
}

void Signature::add(const Value& value, std::vector<Array>& arrays, int depth) {
  if (const auto* array = value.get_if<Array>()) {
    add(arrays.emplace_back(*array));
  } else if (const auto* tuple = value.get_if<Tuple>()) {
    detail::check_nesting(depth);
    add(tuple_marker);
    add(tuple->tag());
    add(std::ssize(*tuple));
    for (const Value& field : *tuple) add(field, arrays, depth + 1);
  } else if (const auto* number = value.get_if<Scalar>()) {
    add(number_marker);
    add(static_cast<std::int64_t>(number->dtype()));
    add(number->bits());
    if (number->dtype() == complex128) add(number->imaginary_bits());
  } else if (const auto* text = value.get_if<std::string>()) {
    add(text_marker);
    add(std::string_view(*text));
  } else if (value.is_none()) {
    add(none_marker);
  } else {
    fail<TypeError>(
        "a compiled function cannot take a function as an argument. Capture it instead");
  }
}

}  // namespace plait
