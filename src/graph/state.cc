#include "graph/state.h"

#include <algorithm>

#include "core/storage.h"

namespace plait::detail {

Graph::Nodes GraphState::handles(const Ids& ids) {
  Graph::Nodes nodes;
  for (const Id id : ids) nodes.push_back(handle(id));
  return nodes;
}

GraphState::Entry& GraphState::at(Id id) {
  const auto found = entries.find(id);
  if (found == entries.end())
    fail<ValueError>("the graph has no node {}. It may have been deleted, or moved into a block",
                     id);
  return found->second;
}

GraphState::Entry& GraphState::at(Id id, Kind kind) {
  constexpr std::array names{"value", "function", "block"};
  Entry& entry = at(id);
  if (entry.kind != kind) {
    fail<TypeError>(R"(node "{}" is a {}, not a {})", entry.name,
                    names[static_cast<int>(entry.kind)], names[static_cast<int>(kind)]);
  }
  return entry;
}

GraphState::Id GraphState::id_of(const GraphNode& node) {
  if (&of(node) != this) fail<ValueError>(R"(node "{}" belongs to another graph)", node.name());
  at(node.id());
  return node.id();
}

GraphState::Ids GraphState::value_ids(const Graph::Nodes& values) {
  Ids ids;
  for (const GraphNode& value : values) at(ids.emplace_back(id_of(value)), Kind::value);
  return ids;
}

GraphState::Id GraphState::insert(Entry entry) {
  const Id id = family->next_id++;
  while (!by_name.emplace(entry.name, id).second) entry.name += text("_{}", id);
  for (const Id input : entry.inputs) at(input).outputs.push_back(id);
  entries.emplace_hint(entries.end(), id, std::move(entry));
  return id;
}

GraphState::Entry GraphState::extract(Id id) {
  Entry entry = std::move(entries.extract(id).mapped());
  by_name.erase(entry.name);
  return entry;
}

void GraphState::relink() {
  for (auto& [id, entry] : entries) {
    if (entry.kind == Kind::value) entry.outputs.clear();
  }
  for (const auto& [id, entry] : entries) {
    if (entry.kind == Kind::value) continue;
    for (const Id input : entry.inputs) at(input).outputs.push_back(id);
  }
}

GraphState::Ids GraphState::results() const {
  Ids ids = outputs;
  for (const Write& write : writes) ids.insert(ids.end(), {write.target, write.value});
  return ids;
}

void GraphState::note_edit() {
  ++family->revision;
  plans.clear();
}

Arrays GraphState::examples(const Ids& values) {
  Arrays arrays;
  for (const Id id : values)
    arrays.emplace_back(make_array(at(id).type, {})).body().is_weak = at(id).is_weak;
  return arrays;
}

void check_same_type(std::string_view what, const ArrayType& expected, const ArrayType& given) {
  if (expected.dtype != given.dtype)
    fail<TypeError>("{} must be {}, got {}", what, expected, given);
  if (expected.shape() != given.shape())
    fail<ShapeError>("{} must be {}, got {}", what, expected, given);
  if (expected.device != given.device)
    fail<DeviceError>("{} must be on {}, not {}", what, expected.device, given.device);
}

}  // namespace plait::detail
