#pragma once

// The record of what was computed from arrays that require gradients. An op makes one node, however
// many backprop ids it is recorded on.

#include <functional>
#include <memory>
#include <span>

#include "core/storage.h"
#include "ir/evaluate.h"
#include "ir/operator.h"

namespace plait {

class RecordNode;
using RecordRef = detail::Ref<RecordNode>;

/// One output of a node.
struct Edge {
  RecordRef node;
  std::uint32_t output = 0;
};

/// Holds the gradient of an array on which `require_grad` was called.
struct GradientCell {
  Array& get() {
    if (load) value = std::exchange(load, {})();
    return value;
  }

  Array value;
  /// Under a trace, brings in the real array's gradient when it is first wanted.
  std::function<Array()> load;
};

/// An array's place in the graph of one id.
struct Link {
  BackpropId id;
  Edge edge;
  /// Set for an array that `require_grad` or `grad` starts from, and for its views.
  bool is_leaf_memory = false;
  /// Only the array itself owns this. The record does not, or a recorded gradient would keep itself
  /// alive.
  std::shared_ptr<GradientCell> cell{};
};

using Links = SmallVector<Link, 1>;

/// A null array has none.
std::span<const Link> links_of(const Array& x);
const Link* find_link(const Array& x, const BackpropId& id);
/// Where the present value of `x` came from. It has no node if `x` is null or not tracked.
Edge edge_of(const Array& x, const BackpropId& id);
/// Replaces any link on the same id, or removes it if `link` has no node. Drops those on released
/// ids.
void set_link(const Array& x, Link link);
/// Makes `x` a start of the graph of `id`. What it was computed from still gets its gradient.
Edge make_leaf(const Array& x, const BackpropId& id, std::shared_ptr<GradientCell> cell);

/// The ids that an op on these arrays is to be recorded on.
SmallVector<BackpropId, 2> recording_ids(const Inputs& inputs);

class RecordNode : public detail::Counted, public memory::Pooled {
 public:
  /// Where one id's gradients go next. An input that is not tracked has no node.
  struct Lane {
    std::vector<bool> tracked_inputs() const;

    BackpropId id;
    SmallVector<Edge, 2> inputs;
  };
  using Derivatives = SmallVector<Array, 2>;

  RecordNode();
  virtual ~RecordNode() = default;
  static void destroy(RecordNode* node);

  /// The gradients of the lane's inputs from those of the outputs, or the tangents of the outputs
  /// from those of the inputs. A null or missing one is zero.
  virtual Derivatives derive(Direction direction, const RecordRef& self, const Lane& lane,
                             const Derivatives& seeds) = 0;
  /// Drops a lane that is done with. The last one takes the saved values with it.
  virtual void free_lane(const BackpropId& id);

  void add_lane(const BackpropId& id, const Inputs& inputs);
  /// Null once it is freed.
  const Lane* lane(const BackpropId& id) const;
  std::span<const Lane> lanes() const { return lanes_; }
  /// Counts up in the order of computation.
  std::uint64_t serial() const { return serial_; }

 protected:
  virtual void drop_saved_values() {}

 private:
  SmallVector<Lane, 1> lanes_;
  std::uint64_t serial_;
  RecordNode* next_to_destroy_ = nullptr;
};

/// Where a backward pass leaves a gradient.
class LeafNode final : public RecordNode {
 public:
  Derivatives derive(Direction, const RecordRef&, const Lane&, const Derivatives& seeds) override {
    return seeds;
  }
  void free_lane(const BackpropId&) override {}

  std::weak_ptr<GradientCell> cell;
};

/// A value that a backward pass will need.
class Saved {
 public:
  Saved() = default;
  /// Keeps `x` as it is now, with its links. Save a node's own output before linking it.
  explicit Saved(const Array& x);

  /// Null if nothing was saved. Throws if it was overwritten, and names `op` then.
  Array get(std::string_view op) const;
  /// The same for an output of `node`, which it is linked to again.
  Array get_output(std::string_view op, const RecordRef& node, std::uint32_t output) const;

 private:
  Array value_;
  std::shared_ptr<Storage::Keepsake> keepsake_;
};

/// A new handle to the same elements or traced value, with no base and no links.
Array bare_alias(const Array& x);

}  // namespace plait
