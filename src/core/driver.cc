#include "core/driver.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "core/allocator.h"
#include "core/fail.h"
#include "core/system.h"

namespace plait {
namespace {

class Host final : public Accelerator {
 public:
  std::byte* allocate(std::int64_t bytes) override {
    return static_cast<std::byte*>(memory::allocate(bytes));
  }
  void release(std::byte* block, std::int64_t bytes) noexcept override {
    memory::release(block, bytes);
  }
  void release_cached() override {}

  void upload(std::byte* to, const std::byte* from, std::int64_t bytes) override {
    copy(to, from, bytes);
  }
  void download(std::byte* to, const std::byte* from, std::int64_t bytes) override {
    copy(to, from, bytes);
  }
  void copy(std::byte* to, const std::byte* from, std::int64_t bytes) override {
    std::copy_n(from, bytes, to);
  }
  void clear(std::byte* bytes, std::int64_t count) override {
    std::fill_n(bytes, count, std::byte{0});
  }

  void wait(Work) override {}
  void report_faults() override {}
  std::intptr_t queue() const override { return 0; }
  void hand_over(std::intptr_t) override {}
  std::unique_ptr<Replayer> make_replayer(Replayer::Job) override { return nullptr; }
};

/// By index. Null until one is opened.
std::array<std::atomic<const Driver::Parts*>, 256> gpus;

const Driver& load_driver() {
  const char* const chosen = std::getenv("PLAIT_CUDA_LIBRARY");
  const std::filesystem::path path = chosen ? chosen : system::component_path("cuda");
  if (!chosen && !std::filesystem::exists(path))
    fail<DeviceError>("the CUDA toolkit was not found when Plait was built");
  try {
    return *reinterpret_cast<const Driver* (*)()>(system::load_function(path, "plait_driver"))();
  } catch (const FileError& error) {
    fail<DeviceError>("a library of the CUDA toolkit or of cuDNN is missing: {}", error.what());
  }
}

const Driver& driver() {
  static const Driver& loaded = load_driver();
  return loaded;
}

Driver::Parts open_gpu(Device gpu) try {
  const int count = driver().device_count();
  if (count == 0) fail<DeviceError>("no NVIDIA GPU was found");
  if (gpu.index >= count) fail<DeviceError>("the last GPU is cuda:{}", count - 1);
  return driver().open(gpu.index);
} catch (DeviceError& error) {
  error.add_context(text("{} is not available", gpu));
  throw;
}

}  // namespace

const Driver::Parts& parts_of(Device gpu) {
  std::atomic<const Driver::Parts*>& parts = gpus[gpu.index];
  if (parts) return *parts;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!parts) parts = new Driver::Parts(open_gpu(gpu));
  return *parts;
}

Accelerator& accelerator_of(Device device) {
  static auto& host = *new Host;
  return device == cpu ? host : *parts_of(device).accelerator;
}

void release_cached_on_gpus() {
  for (const Driver::Parts* parts : gpus) {
    if (parts) parts->accelerator->release_cached();
  }
}

std::vector<Device> devices() {
  std::vector<Device> all{cpu};
  try {
    for (int i = 0, count = driver().device_count(); i < count; ++i)
      all.push_back({Device::Kind::cuda, static_cast<std::uint8_t>(i)});
  } catch (const DeviceError&) {  // Asking for a GPU says why there is none.
  }
  return all;
}

void synchronize(Device device) { accelerator_of(device).wait(Accelerator::Work::own); }

std::intptr_t stream_of(Device device) { return accelerator_of(device).queue(); }

}  // namespace plait
