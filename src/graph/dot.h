#pragma once

#include <string>
#include <string_view>

namespace plait {

/// Writes Graphviz source. Ids are the caller's own words. A label may be any bytes, and is shown
/// as plain text.
class Dot {
 public:
  void add_box(std::string_view id, std::string_view label);
  /// An input, an output or a weight.
  void add_end(std::string_view id, std::string_view label);
  void add_edge(std::string_view from, std::string_view to, std::string_view label);
  void open_cluster(std::string_view id, std::string_view label);
  void close_cluster() { nodes_ += "  }\n"; }

  std::string finish() const {
    return "digraph {\n  node [shape=box];\n" + nodes_ + edges_ + "}\n";
  }

 private:
  std::string nodes_;
  /// They come last, since an edge inside a cluster would pull both of its ends in.
  std::string edges_;
};

}  // namespace plait
