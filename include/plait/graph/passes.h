#pragma once

#include "plait/core/path.h"
#include "plait/graph/graph.h"

namespace plait {

/// Runs named passes in order, and verifies the graph after each.
class PLAIT_API PassManager {
 public:
  /// It edits the graph, or assigns another to it.
  using Pass = std::function<void(Graph&)>;
  struct Timing {
    std::string name;
    double seconds;
  };

  PassManager& add(std::string name, Pass pass);
  /// One of Plait's own: "remove_unused", "simplify" or "fuse".
  PassManager& add(const std::string& name);

  /// With a folder, writes the graph there after each pass, as "1-name.dot" and so on.
  std::vector<Timing> run(Graph& graph, const std::optional<Path>& dump_folder = {}) const;

 private:
  std::vector<std::pair<std::string, Pass>> passes_;
};

}  // namespace plait
