#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "plait/core/export.h"

namespace plait {

/// Where an array lives and its ops run. The default is the CPU.
struct PLAIT_API Device {
  enum class Kind : std::uint8_t { cpu, cuda };

  /// Reads "cpu", "cuda" or "cuda:N".
  static Device parse(std::string_view name);
  bool operator==(const Device&) const = default;

  Kind kind = Kind::cpu;
  std::uint8_t index = 0;
};

inline constexpr Device cpu{};

PLAIT_API std::string to_string(Device device);

}  // namespace plait
