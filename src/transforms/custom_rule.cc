#include "transforms/custom_rule.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/apply.h"
#include "ops/batching_rules.h"
#include "plait/ops/reduction.h"
#include "transforms/arrays.h"
#include "transforms/lanes.h"

namespace plait {
namespace {

Arrays filled(Arrays seeds, const Arrays& like) {
  seeds.resize(like.size());
  std::ranges::transform(seeds, like, seeds.begin(), conformed);
  return seeds;
}

/// The ids of the tapes that are recording a rule in order to transpose it.
class Transposing {
 public:
  Transposing(std::string_view name, const Arrays& seeds) : depth_(ids().size()) {
    if (depth_ > 100)
      fail<GradientError>("{}: the rule cannot be transposed, as it applies itself to its seeds",
                          name);
    ids().emplace_back();
    for (const Array& seed : seeds) {
      if (!links_of(seed).empty()) ids().back() = links_of(seed).back().id;
    }
  }
  Transposing(const Transposing&) = delete;
  Transposing& operator=(const Transposing&) = delete;
  ~Transposing() { ids().resize(depth_); }

  static bool tracks(const Array& x) {
    return !ids().empty() && ids().back() && edge_of(x, *ids().back()).node;
  }

 private:
  static std::vector<std::optional<BackpropId>>& ids() {
    thread_local std::vector<std::optional<BackpropId>> open;
    return open;
  }

  std::size_t depth_;
};

/// Its inputs are those of a function, and then the values that were computed from them with
/// gradients stopped.
class Ruled final : public Operator {
 public:
  static Arrays apply(std::string_view name, const Rules& rules, const Arrays& inputs,
                      const Arrays& values) {
    const auto op = std::make_shared<Ruled>();
    op->name = name;
    op->rules_ = rules;
    for (const Array& value : values)
      op->result_types.push_back({value.dtype(), value.device(),
                                  Layout::dense(value.shape(), value.layout().memory_order())});
    op->passes_on = true;
    op->saved_inputs = inputs.size();
    op->saved_results = values.size();
    return apply_operator(op, joined(inputs, values));
  }

  Arrays evaluate(const Arrays& inputs) const override {
    return joined(std::span(inputs).last(saved_results));
  }
  std::unique_ptr<Kernel> prepare(InputTypes, const std::vector<bool>&) const override {
    return nullptr;
  }

  Arrays derive(const Derivative& derivative) const override {
    const Arrays inputs = Parts(derivative.inputs).take(saved_inputs);
    if (derivative.direction == Direction::reverse)
      return joined(through_rule(derivative, inputs, derivative.seeds), derivative.seeds);
    Parts seeds(derivative.seeds);
    Arrays tangents = through_rule(derivative, inputs, seeds.take(saved_inputs));
    for (Array& tangent : tangents) tangent = sum_of(tangent, seeds.next());
    return tangents;
  }

  Arrays batch(const Arrays& operands, const std::vector<bool>& is_batched,
               std::int64_t lanes) const override {
    Parts parts(operands);
    const Arrays inputs = parts.take(saved_inputs);
    if (std::ranges::count(is_batched, true) == 0) return apply(name, rules_, inputs, parts.rest());
    Arrays values;
    for (const ArrayType& type : result_types)
      values.push_back(with_lanes(parts.next(), type.layout.rank(), lanes));
    return apply(name,
                 {batched(Direction::forward, is_batched, lanes),
                  batched(Direction::reverse, is_batched, lanes)},
                 inputs, values);
  }

 private:
  const LinearRule& rule_for(Direction direction) const {
    return direction == Direction::forward ? rules_.forward : rules_.reverse;
  }

  LinearRule batched(Direction direction, const std::vector<bool>& is_batched,
                     std::int64_t lanes) const {
    if (!rule_for(direction)) return {};
    // The rule's arguments are the inputs, the results, and seeds like one or the other.
    std::vector<bool> varies = is_batched;
    std::fill(varies.begin() + static_cast<std::ptrdiff_t>(saved_inputs), varies.end(), true);
    for (std::size_t i = 0; i < (direction == Direction::forward ? saved_inputs : saved_results);
         ++i)
      varies.push_back(direction == Direction::reverse || is_batched[i]);
    return [=, rule = rule_for(direction)](const Arrays& inputs, const Arrays& results,
                                           const Arrays& seeds) {
      Arrays found =
          map_lanes(joined(inputs, results, seeds), varies, lanes, [&](const Arrays& lane) {
            Parts parts(lane);
            const std::array given{parts.take(inputs.size()), parts.take(results.size()),
                                   parts.rest()};
            return rule(given[0], given[1], given[2]);
          });
      for (std::size_t i = 0; direction == Direction::reverse && i < found.size(); ++i) {
        if (!varies[i] && !found[i].is_null()) found[i] = sum(found[i], 0);
      }
      return found;
    };
  }

  Arrays through_rule(const Derivative& derivative, const Arrays& inputs,
                      const Arrays& seeds) const {
    const bool is_forward = derivative.direction == Direction::forward;
    const Arrays& results = derivative.results;
    if (all_null(seeds)) return Arrays(is_forward ? results.size() : inputs.size());
    if (const LinearRule& rule = rule_for(derivative.direction))
      return rule(inputs, results, filled(seeds, is_forward ? inputs : results));

    std::optional<Transposing> transposing;
    const auto other = [&](const Arrays& given) {
      transposing.emplace(name, given);
      return (is_forward ? rules_.reverse : rules_.forward)(inputs, results, given);
    };
    const Tape tape(filled({}, is_forward ? results : inputs),
                    is_forward ? std::vector<bool>() : derivative.is_tracked, other);
    return tape.derive(Direction::reverse, seeds);
  }

  Rules rules_;
};

}  // namespace

Arrays with_rules(std::string_view name, const Arrays& inputs, ArraysFunction f,
                  const Rules& rules) {
  // A linear function's rule may be the function itself, whose ops are then what is transposed.
  const bool is_in_own_rule = !rules.reverse && std::ranges::any_of(inputs, Transposing::tracks);
  if (is_in_own_rule || std::ranges::none_of(inputs, is_watched)) return f(inputs);
  Arrays stopped;
  for (const Array& input : inputs) stopped.push_back(stop_gradient(input));
  return Ruled::apply(name, rules, inputs, f(stopped));
}

}  // namespace plait
