#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "core/function_ref.h"
#include "plait/core/error.h"

namespace plait::io {

/// A whole file in memory. Once it is made, changes to the file do no harm.
class FileContents {
 public:
  explicit FileContents(const std::filesystem::path& path);

  std::string_view bytes() const { return {data_.get(), data_.get() + data_.get_deleter().size}; }
  /// Frees some of `bytes()` that will not be read again.
  void discard(std::string_view part) const;

 private:
  struct Unmap {
    void operator()(char* data) const;
    std::int64_t size;
  };
  std::unique_ptr<char, Unmap> data_;
};

/// Has `write` fill a file beside `path`, and renames that to `path` only once it is whole.
void write_atomically(const std::filesystem::path& path,
                      FunctionRef<void(const std::filesystem::path&)> write);

/// Writes a new file from pieces.
void write_file(const std::filesystem::path& path, const std::vector<std::string_view>& pieces);

/// Calls `f`, and puts the file's name before the message of any error.
template <class F>
auto naming_file(const std::filesystem::path& path, F f) {
  try {
    return f();
  } catch (Error& error) {
    error.add_context(path.string());
    throw;
  }
}

}  // namespace plait::io
