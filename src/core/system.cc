#include "core/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <fstream>
#include <system_error>

#include "core/arithmetic.h"
#include "core/cpu_quota.h"
#include "core/fail.h"

namespace plait::system {

namespace fs = std::filesystem;

void* map_pages(std::size_t bytes) {
  // A huge page must be aligned, so map more than is needed and trim both ends.
  void* mapped = mmap(nullptr, bytes + huge_page_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(mapped) % huge_page_bytes;
  std::byte* pages = static_cast<std::byte*>(mapped) + head;
  if (head != 0) munmap(mapped, head);
  munmap(pages + bytes, huge_page_bytes - head);
  madvise(pages, bytes, MADV_HUGEPAGE);
  return pages;
}

void unmap_pages(void* pages, std::size_t bytes) { munmap(pages, bytes); }

void discard_pages(const void* first, std::size_t bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(first) % page;
  if (bytes >= head + page)
    madvise(static_cast<std::byte*>(const_cast<void*>(first)) + head, (bytes - head) / page * page,
            MADV_DONTNEED);
}

int usable_cpus() {
  cpu_set_t allowed;
  const bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return within_quota(
      is_known ? CPU_COUNT(&allowed) : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)), "/");
}

std::int64_t last_cache_bytes() {
  // sysconf would add up the caches of a whole socket, of which a core may reach only one.
  static const std::int64_t kibibytes = [] {
    std::int64_t size = 32 << 10;
    std::ifstream("/sys/devices/system/cpu/cpu0/cache/index3/size") >> size;
    return size;
  }();
  return kibibytes << 10;
}

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

InputFile::InputFile(const fs::path& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category());
}

InputFile::~InputFile() { close(descriptor_); }

bool InputFile::read(std::int64_t offset, std::int64_t bytes, char* target) const {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor_, target + done, bytes - done, offset + done);
    if (count == 0) return false;
    if (count < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category());
    done += std::max<ssize_t>(count, 0);
  }
  return true;
}

void flush_to_disk(const fs::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = file < 0 || fsync(file) != 0 ? errno : 0;
  if (file >= 0) close(file);
  if (error != 0) fail<FileError>("{}", std::generic_category().message(error));
}

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Found as the library loads, since its path may be relative to a folder that the process leaves.
static const fs::path own_folder = [] {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(&component_path), &found);
  std::error_code ignored;
  return fs::absolute(found.dli_fname ? found.dli_fname : "", ignored).parent_path();
}();

fs::path component_path(std::string_view name) { return own_folder / text("libplait_{}.so", name); }

void* load_function(const fs::path& library, const char* name) {
  void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const function = handle ? dlsym(handle, name) : nullptr;
  if (!function) fail<FileError>("{}", dlerror());
  return function;
}

}  // namespace plait::system
