#include <hwy/highway.h>

#include <cstdlib>

#include "backend/cpu/simd/loops.h"
#include "core/fail.h"
#include "plait/core/runtime.h"

namespace plait {
namespace {

std::string name_of(std::int64_t target) {
  if (target == HWY_AVX3) return "avx512";
  if (target == HWY_AVX2) return "avx2";
  return target == HWY_SCALAR || target == HWY_EMU128 ? "baseline" : "neon";
}

/// Read once, before any is disabled.
const std::vector<std::int64_t>& available_targets() {
  static const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

std::int64_t apply_setting() {
  const char* setting = std::getenv("PLAIT_SIMD");
  if (!setting || !*setting) return available_targets().front();
  for (const std::int64_t target : available_targets()) {
    if (name_of(target) != setting) continue;
    hwy::DisableTargets(target - 1);  // The lower bits are the better targets.
    return target;
  }
  fail<ValueError>(R"(PLAIT_SIMD is "{}", but this machine has only {})", setting,
                   listed(available_targets(), name_of));
}

std::int64_t chosen_target() {
  static const std::int64_t target = apply_setting();
  return target;
}

}  // namespace

void cpu_backend::choose_target() { chosen_target(); }

std::vector<std::string> simd_targets() {
  std::vector<std::string> names;
  for (const std::int64_t target : available_targets()) names.push_back(name_of(target));
  return names;
}

std::string simd_target() { return name_of(chosen_target()); }

}  // namespace plait
