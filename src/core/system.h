#pragma once

// Every call to the operating system that the standard library does not cover.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>

#include "plait/core/export.h"

namespace plait::system {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// Fresh memory on huge pages where the system gives them, or null. `bytes` is a multiple of 4096.
void* map_pages(std::size_t bytes);
void unmap_pages(void* pages, std::size_t bytes);
/// Gives back the memory of the pages that lie wholly in a mapped range. They then read as zeros.
void discard_pages(const void* first, std::size_t bytes);

/// The CPUs that this process may use, after affinity and cgroup quotas.
int usable_cpus();

/// The size of the largest cache.
std::int64_t last_cache_bytes();

/// Registers handlers that run around each `fork`. Any may be null.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

/// An open file, which many threads may read at once.
class InputFile {
 public:
  /// Throws `std::system_error`, as `read` does.
  explicit InputFile(const std::filesystem::path& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  /// Gives false if the file ends first.
  bool read(std::int64_t offset, std::int64_t bytes, char* target) const;

 private:
  int descriptor_;
};

/// Waits until a file's contents are on its disk.
void flush_to_disk(const std::filesystem::path& path);

/// On a clock that never goes back.
double steady_seconds();

/// Where the library of an optional part, such as "cuda", would be: beside this one.
PLAIT_API std::filesystem::path component_path(std::string_view name);
/// A C function of a shared library, which then stays loaded. Throws `FileError` with the cause.
PLAIT_API void* load_function(const std::filesystem::path& library, const char* name);

}  // namespace plait::system
