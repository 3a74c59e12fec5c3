#include "graph/dot.h"

#include <nlohmann/json.hpp>

#include "core/fail.h"

namespace plait {
namespace {

/// Graphviz gives a meaning to quotes, backslashes and HTML entities, and needs valid UTF-8.
std::string quoted(std::string_view label) {
  using Json = nlohmann::json;
  const std::string valid =
      Json::parse(Json(label).dump(-1, ' ', false, Json::error_handler_t::replace));
  std::string result = "\"";
  for (const char c : valid) {
    switch (c) {
      case '"': result += "\\\""; break;
      case '\\': result += "\\\\"; break;
      case '&': result += "&amp;"; break;
      case '\n': result += "\\n"; break;
      default: result += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return result + '"';
}

}  // namespace

void Dot::add_box(std::string_view id, std::string_view label) {
  nodes_ += text("  {} [label={}];\n", id, quoted(label));
}

void Dot::add_end(std::string_view id, std::string_view label) {
  nodes_ += text("  {} [label={}, shape=ellipse];\n", id, quoted(label));
}

void Dot::add_edge(std::string_view from, std::string_view to, std::string_view label) {
  edges_ += text("  {} -> {} [label={}];\n", from, to, quoted(label));
}

void Dot::open_cluster(std::string_view id, std::string_view label) {
  nodes_ += text("  subgraph cluster_{} {{\n  label={};\n", id, quoted(label));
}

}  // namespace plait
