#pragma once

#include <string>
#include <string_view>
#include <type_traits>

namespace plait {

/// A parameter that names a file: UTF-8 text, or a `std::filesystem::path`. It spares each program
/// that header, which is the slowest of all to compile.
class Path {
 public:
  template <class Text>
  requires std::is_convertible_v<const Text&, std::string_view> Path(const Text& text) {
    for (const char byte : std::string_view(text)) text_ += static_cast<char8_t>(byte);
  }
  template <class Standard, auto = Standard::preferred_separator>
  Path(const Standard& path) : text_(path.u8string()) {}

  template <class Standard, auto = Standard::preferred_separator>
  operator Standard() const {
    return Standard(text_);
  }

 private:
  std::u8string text_;
};

}  // namespace plait
