#include "plait/graph/passes.h"

#include <algorithm>

#include "core/fail.h"
#include "core/system.h"
#include "io/disk.h"

namespace plait {
namespace {

void dump(const Graph& graph, const std::filesystem::path& folder, std::size_t number,
          std::string name) {
  // A name must not lead out of the folder.
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  const std::filesystem::path path = folder / text("{}-{}.dot", number, name);
  std::error_code ignored;  // Writing reports it.
  std::filesystem::create_directories(folder, ignored);
  io::naming_file(path, [&] { io::write_file(path, {graph.to_dot()}); });
}

}  // namespace

PassManager& PassManager::add(std::string name, Pass pass) {
  passes_.emplace_back(std::move(name), std::move(pass));
  return *this;
}

PassManager& PassManager::add(const std::string& name) {
  if (name == "remove_unused") return add(name, [](Graph& graph) { graph.remove_unused(); });
  if (name == "simplify") return add(name, [](Graph& graph) { graph = graph.simplified(); });
  if (name == "fuse") return add(name, [](Graph& graph) { graph = graph.fused(); });
  fail<ValueError>(R"(there is no pass "{}". Plait's own are: remove_unused, simplify, fuse)",
                   name);
}

std::vector<PassManager::Timing> PassManager::run(Graph& graph,
                                                  const std::optional<Path>& dump_folder) const {
  std::vector<Timing> timings;
  for (const auto& [name, pass] : passes_) {
    try {
      const double start = system::steady_seconds();
      pass(graph);
      timings.push_back({name, system::steady_seconds() - start});
      if (dump_folder) dump(graph, *dump_folder, timings.size(), name);
      graph.verify();
    } catch (Error& error) {
      error.add_context(text(R"(pass "{}")", name));
      throw;
    }
  }
  return timings;
}

}  // namespace plait
