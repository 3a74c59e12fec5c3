#include "ops/apply.h"

#include "ir/type_rules.h"
#include "ops/derivative_rules.h"
#include "ops/gradient_mode.h"
#include "ops/record.h"
#include "ops/tracer.h"
#include "ops/write.h"
#include "plait/ops/gradients.h"

namespace plait {
namespace {

/// The record of one primitive.
class OpNode final : public RecordNode {
 public:
  OpNode(Op op, const Inputs& inputs, const Array& result, std::span<const BackpropId> ids)
      : op_(std::move(op)) {
    unsigned needed = 0;
    for (const BackpropId& id : ids) add_lane(id, inputs);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      input_types_.push_back(inputs[i]->type());
      for (const Lane& lane : lanes()) needed |= lane.inputs[i].node ? needed_values(op_, i) : 0;
    }
    for (std::size_t i = 0; i < std::min(inputs.size(), result_value); ++i) {
      if (needed & 1U << i) saved_[i] = Saved(*inputs[i]);
    }
    if (needed & 1U << result_value) saved_[result_value] = Saved(result);
  }

  Gradients pull_back(const RecordRef& self, const Lane& lane, const Gradients& outputs) override {
    std::array<Array, result_value + 1> values;
    for (std::size_t i = 0; i < result_value; ++i) values[i] = saved_[i].get(op_.name());
    values[result_value] = saved_[result_value].get_output(op_.name(), self, 0);
    Gradients gradients(lane.inputs.size());
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (lane.inputs[i].node)
        gradients[i] = plait::pull_back(op_, {outputs[0], i, input_types_, values});
    }
    return gradients;
  }

 private:
  void drop_saved_values() override { saved_ = {}; }

  Op op_;
  SmallVector<ArrayType, 2> input_types_;
  std::array<Saved, result_value + 1> saved_;
};

void record(const Op& op, const Inputs& inputs, const Array& result) {
  if (!is_kind(result.dtype(), Kind::inexact)) return;
  const auto ids = recording_ids(inputs);
  if (ids.empty()) return;
  const RecordRef node(new OpNode(op, inputs, result, ids));
  for (const BackpropId& id : ids)
    set_link(result, {id, {node}, op.is_view() && find_link(*inputs[0], id)->is_leaf_memory});
}

void link_to_base(const Array& view, const Array& source) {
  detail::Body& body = view.body();
  body.base = source.body().base ? source.body().base : source.handle();
  body.revision = body.base->revision;
  body.cut = source.body().cut;

  // What surrounds a trace is no part of its graph.
  const GradientScopes& scopes = gradient_scopes();
  const Tracer* tracer = Tracer::current();
  if (scopes.size() <= (tracer ? tracer->scope_depth() : 0) || scopes.back().is_enabled) return;
  body.cut =
      body.cut && body.cut != scopes.back() ? GradientScope{std::nullopt, false} : scopes.back();
}

/// A view of an array that has elements.
Array make_view(const ArrayType& type, const Array& source) {
  Array view = make_array(type, {});
  view.body().borrows_storage = true;
  view.body().storage = StorageRef(source.body().storage.get());
  link_to_base(view, source);
  return view;
}

bool is_stale(const detail::Body& body) {
  return body.base && body.base->revision != body.revision;
}

Array derived_again(const Array& view) {
  const Array base(view.body().base);
  std::optional<GradientMode> mode;
  if (view.body().cut) mode.emplace(*view.body().cut);
  const Array value = apply(primitive::Restride{{}, view.layout()}, span_of(base));

  Array fresh = bare_alias(view);
  fresh.body().node = value.body().node;
  link_to_base(fresh, view);
  for (const Link& link : links_of(value)) set_link(fresh, link);
  for (const Link& link : links_of(view)) {
    if (link.cell) set_link(fresh, link);
  }
  return fresh;
}

}  // namespace

Array adopted(const Array& x) {
  Tracer* tracer = Tracer::current();
  if (x.is_traced() && !(tracer && tracer->owns(x))) {
    fail<TraceError>(
        "a traced array was used outside the compiled call that made it. Return it from that call, "
        "or write it into an "
        "array that exists outside");
  }
  return tracer ? tracer->adopt(x) : x;
}

Array resolved(const Array& x) {
  Array array = adopted(x);
  return is_stale(array.body()) ? derived_again(array) : array;
}

const Array& readable_now(const Array& x) {
  if (x.is_traced() || (Tracer::current() && !x.body().storage->is_immutable())) {
    fail<TraceError>(
        "the size of this result depends on an array's values, so it cannot be traced. Use "
        "`where`, or do this outside the compiled function");
  }
  return x;
}

Array whole_view(const Array& x) {
  Array view = apply(primitive::Permute{{}, all_axes(x.ndim())}, x);
  view.body().is_weak = x.body().is_weak;
  return view;
}

Array apply(const Op& op, Inputs inputs) {
  Tracer* tracer = Tracer::current();
  SmallVector<Array, 4> stand_ins;
  bool is_tracked = false;
  for (const Array*& input : inputs) {
    if ((tracer ? !tracer->owns(*input) : input->is_traced()) || is_stale(input->body())) {
      stand_ins.reserve(inputs.size());  // So that none moves.
      input = &stand_ins.push_back(resolved(*input));
    }
    is_tracked |= input->body().gradients != nullptr;
  }

  ArrayType type = infer_type(op, types_of(inputs));
  const bool is_view = op.is_view();
  Array result = tracer    ? tracer->add(op, inputs, std::move(type))
                 : is_view ? make_view(type, *inputs[0])
                           : evaluate(op, inputs, type);
  if (is_view && tracer) link_to_base(result, *inputs[0]);
  if (is_tracked) record(op, inputs, result);
  return result;
}

Array stop_gradient(const Array& x, const std::optional<BackpropId>& id) {
  const Array current = resolved(x);
  const auto scope = no_grad(id);
  return whole_view(current);
}

bool is_watched(const Array& x) {
  return x.is_traced() || x.body().gradients || is_stale(x.body()) || Tracer::current();
}

ViewChain::ViewChain(const Array& source)
    : is_watched_(is_watched(source)),
      view_(is_watched_ ? source : make_view(source.type(), source)) {}

void ViewChain::step(const Op& op) {
  if (!is_watched_) return change_layout(op, view_.body().type.layout);
  view_ = apply(op, view_);
}

}  // namespace plait
