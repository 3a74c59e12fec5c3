#include "io/disk.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <random>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/meter.h"
#include "core/parallel.h"
#include "core/system.h"

namespace plait::io {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_with(std::error_code code) {
  if (code == std::errc::no_such_file_or_directory) fail<FileNotFoundError>("{}", code.message());
  fail<FileError>("{}", code.message());
}

[[noreturn]] void fail_with_errno() {
  fail_with({errno != 0 ? errno : EIO, std::generic_category()});
}

std::size_t mapped_size(std::int64_t bytes) { return round_up(bytes + 1, 1 << 16); }

}  // namespace

FileContents::FileContents(const fs::path& path) try {
  std::error_code code;
  const auto size = static_cast<std::int64_t>(fs::file_size(path, code));
  if (code == std::errc::not_supported) fail<FileError>("not a regular file");
  if (code) fail_with(code);
  const system::InputFile file(path);

  // Not from the allocator, which would keep a model's worth of memory after the load.
  Meter::take_memory(size);
  Meter::return_memory(size);  // It turns into arrays, which count.
  data_ = {static_cast<char*>(system::map_pages(mapped_size(size))), {size}};
  if (!data_) fail<MemoryError>("out of memory: the file has {} bytes", size);
  // Most of the time goes to fresh pages, so each thread takes whole ones.
  constexpr auto page = static_cast<std::int64_t>(system::huge_page_bytes);
  parallel_for(divide_up(size, page), size / 2, [&](std::int64_t begin, std::int64_t end) {
    const std::int64_t offset = begin * page;
    if (!file.read(offset, std::min(end * page, size) - offset, data_.get() + offset))
      fail<FileError>("it became shorter than its {} bytes while it was read", size);
  });
} catch (const std::system_error& error) {
  fail_with(error.code());
}

void FileContents::discard(std::string_view part) const {
  system::discard_pages(part.data(), part.size());
}

void FileContents::Unmap::operator()(char* data) const {
  system::unmap_pages(data, mapped_size(size));
}

void write_atomically(const fs::path& path, FunctionRef<void(const fs::path&)> write) {
  std::error_code code;
  // Through a link, it is the linked file that must be replaced.
  fs::path target = fs::weakly_canonical(path, code);
  for (std::error_code absent;
       !code && fs::is_symlink(target, absent);)  // It leads to no file yet.
    target = fs::weakly_canonical(target.parent_path() / fs::read_symlink(target, absent), code);
  if (code) fail_with(code);
  const fs::file_status old = fs::status(target, code);
  if (fs::is_other(old)) fail<FileError>("not a regular file");
  const fs::path partial =
      target.parent_path() / text(".plait-{:08x}.partial", std::random_device()());
  try {
    write_file(partial, {});
    // A private file's new contents are private while they are written too.
    if (fs::is_regular_file(old))
      fs::permissions(partial, old.permissions() | fs::perms::owner_read | fs::perms::owner_write,
                      code);
    write(partial);
    system::flush_to_disk(partial);
    if (fs::is_regular_file(old)) fs::permissions(partial, old.permissions(), code);
    fs::rename(partial, target, code);
    if (code) fail_with(code);
  } catch (...) {
    fs::remove(partial, code);
    throw;
  }
}

void write_file(const fs::path& path, const std::vector<std::string_view>& pieces) {
  errno = 0;
  std::ofstream file(path, std::ios::binary);
  for (const std::string_view piece : pieces) file << piece;
  file.close();
  if (!file) fail_with_errno();
}

}  // namespace plait::io
