#include "ops/apply.h"

#include <algorithm>

#include "ir/type_rules.h"
#include "ops/derivative_rules.h"
#include "ops/gradient_mode.h"
#include "ops/nan_check.h"
#include "ops/record.h"
#include "ops/tracer.h"
#include "ops/write.h"
#include "plait/ops/gradients.h"
#include "plait/ops/movement.h"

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
      for (const Lane& lane : lanes())
        needed |= lane.inputs[i].node ? needed_values(op_, i, inputs[i]->dtype()) : 0;
    }
    for (std::size_t i = 0; i < std::min(inputs.size(), result_value); ++i) {
      if (needed & 1U << i) saved_[i] = Saved(*inputs[i]);
    }
    if (needed & 1U << result_value) saved_[result_value] = Saved(result);
  }

  Derivatives derive(Direction direction, const RecordRef& self, const Lane& lane,
                     const Derivatives& seeds) override try {
    std::array<Array, result_value + 1> values;
    for (std::size_t i = 0; i < result_value; ++i) values[i] = saved_[i].get(op_.name());
    values[result_value] = saved_[result_value].get_output(op_.name(), self, 0);
    const Point at{input_types_, values};
    if (direction == Direction::forward) return {push_forward(op_, at, seeds)};
    Derivatives gradients(lane.inputs.size());
    for (std::size_t i = 0; i < gradients.size(); ++i) {
      if (lane.inputs[i].node) gradients[i] = pull_back(op_, at, i, seeds[0]);
    }
    return gradients;
  } catch (NanError& error) {
    error.add_context(text("the derivative of {}", op_.name()));
    throw;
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
  body.base = owning_body(source);
  body.revision = body.base->revision;
  body.cuts = source.body().cuts;

  // What surrounds a trace is no part of its graph.
  const GradientScopes& scopes = gradient_scopes();
  if (scopes.empty()) return;
  const Tracer* tracer = Tracer::current();
  for (std::size_t i = scopes.size();
       i-- > (tracer ? tracer->scope_depth() : 0) && !scopes[i].is_enabled;) {
    const std::uint64_t serial = scopes[i].id.value_or(detail::Body::all_ids);
    if (std::find(body.cuts.begin(), body.cuts.end(), serial) == body.cuts.end())
      body.cuts.push_back(serial);
  }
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
  const ScopeSwap cuts(view.body());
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
  if (x.is_traced() && !(tracer && tracer->can_see(x))) {
    fail<TraceError>(
        "a traced array was used outside the compiled call that made it. Return it from that call, "
        "or write it into an array that exists outside");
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
  if (!tracer && !is_view && is_checking_nans()) check_nans(op, inputs, result);
  if (is_tracked) record(op, inputs, result);
  return result;
}

Array apply_again(const Op& op, Inputs inputs) {
  const auto* reshaping = op.get_if<primitive::Reshape>();
  return reshaping ? reshape(*inputs[0], reshaping->shape) : apply(op, std::move(inputs));
}

Array stop_gradient(const Array& x) {
  const Array current = resolved(x);
  const auto scope = no_grad();
  return whole_view(current);
}

Array stop_gradient(const Array& x, const std::vector<BackpropId>& ids) {
  const Array current = resolved(x);
  GradientScopes scopes;
  for (const BackpropId& id : ids) {
    check_live("stop_gradient", id);
    scopes.push_back({id.serial(), false});
  }
  const ScopeSwap entered(gradient_scopes().size(), scopes);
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
