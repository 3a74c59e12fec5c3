#include "transforms/branch.h"

#include <algorithm>
#include <map>

#include "compiler/control_kernels.h"
#include "core/fail.h"
#include "ops/apply.h"
#include "ops/tracer.h"
#include "plait/ops/reduction.h"

namespace plait {
namespace {

Arrays apply_arms(const Array& condition, const std::vector<Arm>& arms, bool may_be_batched);

/// `where`, by a vector with a bool for each lane, on arrays whose lanes have `rank` axes.
Array by_lane(const Array& flags, const Array& a, const Array& b, int rank) {
  Shape shape = flags.shape();
  shape.resize(rank + 1, 1);
  return where(reshape(flags, shape), a, b);
}

/// Runs one of two graphs, by its last input, or else the only one. All have the same inputs and
/// outputs.
class Branch final : public Operator {
 public:
  Branch(std::vector<ir::Graph> arms, const Arrays& examples) : arms_(std::move(arms)) {
    name = arms_.size() == 1 ? "checkpoint" : "cond";
    for (const Array& example : examples) result_types.push_back(example.type());
    saved_inputs = arms_[0].inputs.size();
  }

  Arrays evaluate(const Arrays& inputs) const override {
    return replay(arms_[arms_.size() == 1 || inputs.back().item<bool>() ? 0 : 1], inputs);
  }

  std::unique_ptr<Kernel> prepare(InputTypes inputs,
                                  const std::vector<bool>& is_wanted) const override {
    std::vector<ArrayType> types;
    for (const ArrayType* type : inputs) types.push_back(*type);
    std::vector<Plan> plans;
    for (const ir::Graph& arm : arms_) plans.push_back(plan_for(arm, types, is_wanted));
    return make_branch_kernel(std::move(plans), inputs);
  }

  Arrays derive(const Derivative& derivative) const override {
    return for_each_arm(derivative.inputs, false,
                        [&](const ir::Graph& arm) { return derive_graph(arm, derivative); });
  }

  Arrays batch(const Arrays& inputs, const std::vector<bool>& is_batched,
               std::int64_t lanes) const override {
    if (arms_.size() == 1 || !is_batched.back())
      return for_each_arm(inputs, true,
                          [&](const ir::Graph& arm) { return replay(arm, inputs, lanes); });
    const Array& flags = inputs.back();
    Arrays results = on_some_lanes(arms_[0], flags, inputs, is_batched);
    const Arrays others = on_some_lanes(arms_[1], !flags, inputs, is_batched);
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = by_lane(flags, results[i], others[i], result_types[i].layout.rank());
    return results;
  }

  std::span<const ir::Graph> bodies() const override { return arms_; }

 private:
  /// The same choice, between what `f` makes of each graph.
  template <class F>
  Arrays for_each_arm(const Arrays& inputs, bool may_be_batched, F f) const {
    const auto first = [&] { return f(arms_[0]); };
    const auto second = [&] { return f(arms_[1]); };
    return arms_.size() == 1 ? apply_arms({}, {first}, may_be_batched)
                             : apply_arms(inputs.back(), {first, second}, may_be_batched);
  }

  /// Runs a graph for the active lanes. The idle ones repeat the work of an active one, so they can
  /// make no NaN, bad index or endless loop of their own, and with no active one nothing runs.
  static Arrays on_some_lanes(const ir::Graph& arm, const Array& is_active, const Arrays& inputs,
                              const std::vector<bool>& is_batched) {
    const std::int64_t lanes = is_active.size();
    const auto only_moves = [](const Node& node) {
      return node.inputs.empty() || node.op.is_view() || node.op.is<primitive::Copy>();
    };
    if (lanes == 0 || std::ranges::all_of(arm.nodes, only_moves)) return replay(arm, inputs, lanes);
    const auto run = [&] {
      const Array donor = argmax(is_active, 0, keepdims);
      Arrays safe = inputs;
      for (std::size_t i = 0; i < safe.size(); ++i) {
        if (is_batched[i])
          safe[i] = by_lane(is_active, inputs[i], take(stop_gradient(inputs[i]), donor, 0),
                            inputs[i].ndim() - 1);
      }
      return replay(arm, safe, lanes);
    };
    const auto skip = [&] { return Arrays(arm.outputs.size()); };
    return apply_arms(any(is_active), {run, skip}, true);
  }

  std::vector<ir::Graph> arms_;
};

/// Arms that were traced apart, brought to the same inputs and results.
class Arms {
 public:
  Arms(std::string_view name, const std::vector<Arm>& arms) {
    for (const Arm& arm : arms) {
      const Closure& closure =
          closures_.emplace_back(name, Arrays(), [&](const Arrays&) { return arm(); });
      std::vector<std::size_t>& places = places_.emplace_back();
      for (const Array& array : closure.captured) {
        const auto found =
            std::ranges::find_if(inputs, [&](const Array& x) { return x.is(array); });
        places.push_back(found - inputs.begin());
        if (found == inputs.end()) inputs.push_back(array);
      }
    }
    for (std::size_t i = 0; i < arms.size(); ++i) {
      for (const ir::Graph::Write& write : closures_[i].graph.writes) {
        check_unaliased(name, inputs, places_[i][write.input]);
        writes_.try_emplace(places_[i][write.input], &closures_[i].graph, write);
      }
    }
  }

  /// An example of each result, which is null where both arms give null.
  Arrays examples(bool may_be_batched) const {
    Arrays common;
    for (const Array& a : closures_[0].results) {
      const Array& b = closures_.back().results[common.size()];
      const std::optional<Array> example = common_example(a, b, may_be_batched);
      if (!example)
        fail<TypeError>("cond: result {} is {} in one branch and {} in the other", common.size(),
                        a.type(), b.type());
      common.push_back(*example);
    }
    return common;
  }

  /// The results that are not null, and then each input that any arm writes.
  Arrays run(std::size_t arm, Arrays arguments, const Arrays& examples) const {
    Arrays own;
    for (const std::size_t place : places_[arm]) own.push_back(arguments[place]);
    Parts values(closures_[arm].replay(own));
    Arrays outputs = pack_results(values, examples);
    for (const ir::Graph::Write& write : closures_[arm].graph.writes)
      arguments[places_[arm][write.input]] = values.next();
    for (const auto& [place, write] : writes_) outputs.push_back(arguments[place]);
    return outputs;
  }

  void write(Parts& values) const {
    for (const auto& [place, write] : writes_)
      write_back(*write.first, write.second, inputs[place], values.next());
  }

  Arrays inputs;

 private:
  std::vector<Closure> closures_;
  /// For each arm, where the arrays that it captured are among the inputs.
  std::vector<std::vector<std::size_t>> places_;
  std::map<std::size_t, std::pair<const ir::Graph*, ir::Graph::Write>> writes_;
};

Arrays apply_arms(const Array& condition, const std::vector<Arm>& functions, bool may_be_batched) {
  const Arms arms(condition.is_null() ? "checkpoint" : "cond", functions);
  const Arrays examples = arms.examples(may_be_batched);
  Arrays inputs = arms.inputs;
  if (!condition.is_null()) inputs.push_back(condition);

  std::vector<ir::Graph> graphs;
  Arrays outputs;
  for (std::size_t arm = 0; arm < functions.size(); ++arm) {
    graphs.push_back(closed_graph(examples_of(inputs), [&](const Arrays& arguments) {
      return outputs = arms.run(arm, arguments, examples);
    }));
  }
  Parts values(
      apply_operator(std::make_shared<Branch>(std::move(graphs), examples_of(outputs)), inputs));
  Arrays results = unpack_results(values, examples);
  arms.write(values);
  return results;
}

}  // namespace

Arrays branch(const Array& condition, Arm if_true, Arm if_false, bool may_be_batched) {
  if (!Tracer::current()) return condition.item<bool>() ? if_true() : if_false();
  return apply_arms(condition, {if_true, if_false}, may_be_batched);
}

Arrays recomputed(Arm arm) { return apply_arms({}, {arm}, false); }

}  // namespace plait
