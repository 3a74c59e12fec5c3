#include "ops/record.h"

#include <algorithm>

#include "core/destroy.h"
#include "ops/apply.h"
#include "ops/gradient_mode.h"

namespace plait {
namespace {

struct LinkSlot final : detail::GradientSlot, memory::Pooled {
  Links links;
};

std::atomic<std::uint64_t> next_node_serial{0};

void copy_links(const Array& from, const Array& to) {
  for (const Link& link : links_of(from)) set_link(to, {link.id, link.edge});
}

/// A copy that stores each repeated element once.
Array compact_copy(const Array& x) {
  ArrayType distinct = x.type();
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (x.layout().strides[axis] == 0)
      distinct.layout.shape[axis] = std::min<std::int64_t>(x.shape()[axis], 1);
  }
  const Array source = make_array(distinct, x.body().storage);
  Array copy = evaluate(primitive::Copy{x.dtype(), x.layout().memory_order()}, {&source});
  copy.body().type.layout = copy.layout().broadcast(x.shape());
  return copy;
}

}  // namespace

std::span<const Link> links_of(const Array& x) {
  const auto* slot = x.is_null() ? nullptr : static_cast<const LinkSlot*>(x.body().gradients.get());
  return slot ? slot->links : std::span<const Link>();
}

const Link* find_link(const Array& x, const BackpropId& id) {
  for (const Link& link : links_of(x)) {
    if (link.id == id) return &link;
  }
  return nullptr;
}

Edge edge_of(const Array& x, const BackpropId& id) {
  const Array current = x.is_null() ? x : resolved(x);
  const Link* link = find_link(current, id);
  return link ? link->edge : Edge();
}

void set_link(const Array& x, Link link) {
  std::unique_ptr<detail::GradientSlot>& slot = x.body().gradients;
  if (!slot) slot = std::make_unique<LinkSlot>();
  Links& links = static_cast<LinkSlot&>(*slot).links;
  for (std::size_t i = links.size(); i-- > 0;) {
    if (links[i].id == link.id || links[i].id.is_released()) links.erase(&links[i]);
  }
  if (link.edge.node) links.push_back(std::move(link));
}

Edge make_leaf(const Array& x, const BackpropId& id, std::shared_ptr<GradientCell> cell) {
  auto* leaf = new LeafNode;
  Edge edge{RecordRef(leaf)};
  leaf->add_lane(id, {&x});
  leaf->cell = cell;
  set_link(x, {id, edge, true, std::move(cell)});
  return edge;
}

SmallVector<BackpropId, 2> recording_ids(const Inputs& inputs) {
  SmallVector<BackpropId, 2> ids;
  for (const Array* input : inputs) {
    for (const Link& link : links_of(*input)) {
      if (std::find(ids.begin(), ids.end(), link.id) == ids.end() && is_recording(link.id))
        ids.push_back(link.id);
    }
  }
  return ids;
}

std::vector<bool> RecordNode::Lane::tracked_inputs() const {
  std::vector<bool> is_tracked;
  for (const Edge& input : inputs) is_tracked.push_back(static_cast<bool>(input.node));
  return is_tracked;
}

RecordNode::RecordNode() : serial_(next_node_serial.fetch_add(1, std::memory_order_relaxed)) {}

void RecordNode::destroy(RecordNode* node) {
  destroy_in_a_loop<&RecordNode::next_to_destroy_>(node, [](RecordNode* dying) { delete dying; });
}

void RecordNode::add_lane(const BackpropId& id, const Inputs& inputs) {
  Lane& added = lanes_.push_back({id, {}});
  for (const Array* input : inputs) {
    const Link* link = find_link(*input, id);
    added.inputs.push_back(link ? link->edge : Edge());
  }
}

const RecordNode::Lane* RecordNode::lane(const BackpropId& id) const {
  const Lane* found =
      std::find_if(lanes_.begin(), lanes_.end(), [&](const Lane& lane) { return lane.id == id; });
  return found == lanes_.end() ? nullptr : found;
}

void RecordNode::free_lane(const BackpropId& id) {
  for (std::size_t i = lanes_.size(); i-- > 0;) {
    if (lanes_[i].id == id || lanes_[i].id.is_released()) lanes_.erase(&lanes_[i]);
  }
  if (lanes_.empty()) drop_saved_values();
}

Array bare_alias(const Array& x) {
  Array alias = make_array(x.type(), x.body().storage);
  alias.body().trace = x.body().trace;
  alias.body().node = x.body().node;
  return alias;
}

Saved::Saved(const Array& x) {
  const Storage* storage = x.body().storage.get();
  // Other code could change these bytes and leave no sign. A traced value never changes.
  const bool is_exposed = storage && storage->has_outside_alias();
  value_ = is_exposed ? compact_copy(x) : bare_alias(x);
  if (storage && !is_exposed) keepsake_ = storage->keepsake();
  copy_links(x, value_);
}

Array Saved::get(std::string_view op) const {
  if (!keepsake_ || keepsake_->version == value_.body().storage->version()) return value_;
  if (!keepsake_->copy) {
    fail<GradientError>(
        "backward: the gradient of {} needs a {} array that has since been overwritten. Write to a "
        "copy of it",
        op, value_.type());
  }
  Array kept = make_array(value_.type(), keepsake_->copy);
  copy_links(value_, kept);
  return kept;
}

Array Saved::get_output(std::string_view op, const RecordRef& node, std::uint32_t output) const {
  if (value_.is_null()) return {};
  Array result = bare_alias(get(op));
  for (const RecordNode::Lane& lane : node->lanes()) set_link(result, {lane.id, {node, output}});
  return result;
}

}  // namespace plait
