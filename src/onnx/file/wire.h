#pragma once

// What protozero leaves to its user.

#include <protozero/pbf_reader.hpp>
#include <string_view>

#include "core/fail.h"

namespace plait::onnx {

using Reader = protozero::pbf_reader;

// A case label for each wire type. Switching on both the number and the type means that a field of
// the wrong type is skipped, where protozero would misread it.
constexpr std::uint32_t varint_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}
constexpr std::uint32_t fixed32_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::fixed32);
}
constexpr std::uint32_t fixed64_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::fixed64);
}
constexpr std::uint32_t bytes_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}

inline std::string_view get_text(Reader& reader) {
  const protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

/// Appends one occurrence of a repeated field, which a writer may have packed or not.
template <class Container>
void append_repeated(Reader& reader, Container& values) {
  using T = typename Container::value_type;
  const auto append = [&](auto one, auto packed) {
    if (reader.wire_type() != protozero::pbf_wire_type::length_delimited) {
      values.push_back((reader.*one)());
    } else {
      for (const T value : (reader.*packed)()) values.push_back(value);
    }
  };
  if constexpr (std::is_same_v<T, float>) append(&Reader::get_float, &Reader::get_packed_float);
  if constexpr (std::is_same_v<T, double>) append(&Reader::get_double, &Reader::get_packed_double);
  if constexpr (std::is_same_v<T, std::int64_t>)
    append(&Reader::get_int64, &Reader::get_packed_int64);
}

}  // namespace plait::onnx
