#include "plait/compiler/profiler.h"

#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/system.h"

namespace plait {
namespace {

thread_local Profiler* current_profiler = nullptr;

}  // namespace

Profiler::Profiler()
    : outer_(std::exchange(current_profiler, this)), start_(system::steady_seconds()) {}

Profiler::~Profiler() { current_profiler = outer_; }

Profiler* Profiler::current() { return current_profiler; }

double Profiler::now() const { return system::steady_seconds() - start_; }

std::string Profiler::to_trace() const {
  using Json = nlohmann::json;
  Json list = Json::array();
  for (const auto& [block, start, duration] : events) {
    const std::string ops = listed(block->ops, std::identity());
    list.push_back({{"name", block->name.empty() ? ops : block->name},
                    {"ph", "X"},
                    {"ts", start * 1e6},
                    {"dur", duration * 1e6},
                    {"pid", 1},
                    {"tid", 1},
                    {"args",
                     {{"ops", ops},
                      {"result", to_string(block->result)},
                      {"operations", block->operations},
                      {"bytes", block->bytes}}}});
  }
  return Json{{"traceEvents", list}}.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace plait
