#include "plait/transforms/custom.h"

#include "core/fail.h"
#include "ops/apply.h"
#include "ops/record.h"
#include "plait/ops/random.h"
#include "plait/transforms/compile.h"
#include "transforms/arrays.h"
#include "transforms/custom_rule.h"
#include "transforms/trees.h"

namespace plait {
namespace {

/// What a rule needs to know of a call. It holds examples, so it keeps no elements alive.
struct Nesting {
  Tuple arguments_from(const Arrays& arrays) const {
    return with_arrays(arguments, arrays).get<Tuple>();
  }

  Value arguments;
  Value result{};
};

Value examples_in(const Value& value) { return with_arrays(value, examples_of(arrays_of(value))); }

/// Residuals that are kept as a backward pass keeps its values, safe from later writes.
class KeptResiduals {
 public:
  explicit KeptResiduals(const Value& residuals) : nesting_(examples_in(residuals)) {
    for (const Array& array : arrays_of(residuals)) saved_.emplace_back(array);
  }

  Value get() const {
    Arrays arrays;
    for (const Saved& saved : saved_) arrays.push_back(saved.get("custom_vjp"));
    return with_arrays(nesting_, arrays);
  }

 private:
  Value nesting_;
  std::vector<Saved> saved_;
};

/// `make_rule` gets the nesting, whose result is known by the time that the rule is called.
Value call_with_rule(std::string_view name, const Function& f, const Tuple& arguments,
                     FunctionRef<Rules(const std::shared_ptr<const Nesting>&)> make_rule) {
  const auto nesting = std::make_shared<Nesting>(Nesting{examples_in(arguments)});
  const auto compute = [&](const Arrays& inputs) {
    const std::uint64_t draws = random::default_draw_count();
    const Value result = with_numbers_as_arrays(f(nesting->arguments_from(inputs)));
    if (random::default_draw_count() != draws) {
      fail<ValueError>(
          "{}: the rule would draw other random numbers than the function did. Pass a key as an "
          "argument",
          name);
    }
    nesting->result = examples_in(result);
    return arrays_of(result);
  };
  const Arrays results = with_rules(name, arrays_of(arguments), compute, make_rule(nesting));
  return with_arrays(nesting->result, results);
}

}  // namespace

Value detail::custom_jvp(const Function& f, const JvpRule& rule, const Tuple& arguments) {
  return call_with_rule("custom_jvp", f, arguments, [&](const auto& nesting) -> Rules {
    return {.forward = [rule, nesting](const Arrays& inputs, const Arrays&,
                                       const Arrays& tangents) {
      const Value both = rule(nesting->arguments_from(inputs), nesting->arguments_from(tangents));
      return derivatives_like(
          "custom_jvp: the rule must give a tangent like the result", nesting->result,
          pair_of("custom_jvp: the rule must give the result and its tangent", both)[1]);
    }};
  });
}

Value detail::custom_vjp(const Function& f, const Function& forward, const VjpRule& backward,
                         const Tuple& arguments) {
  constexpr std::string_view needs_pair =
      "custom_vjp: the forward function must give the result and the residuals";
  const Arrays given = arrays_of(arguments);
  const bool saves_now = !is_tracing() && !recording_ids(inputs_of(given)).empty();
  const auto kept = std::make_shared<std::optional<KeptResiduals>>();
  const Function saving = [&](const Tuple& stopped) {
    const Value both = forward(stopped);
    kept->emplace(pair_of(needs_pair, both)[1]);
    return both.get<Tuple>()[0];
  };
  return call_with_rule(
      "custom_vjp", saves_now ? saving : f, arguments, [&](const auto& nesting) -> Rules {
        return {.reverse = [=](const Arrays& inputs, const Arrays&, const Arrays& gradients) {
          // The kept residuals have no derivatives, so for a higher order they are computed again.
          const bool can_reuse = *kept && !is_tracing() && recording_ids(inputs_of(inputs)).empty();
          const Value residuals =
              can_reuse ? (*kept)->get()
                        : Value(pair_of(needs_pair, forward(nesting->arguments_from(inputs)))[1]);
          return derivatives_like(
              "custom_vjp: the backward function must give a gradient like each argument",
              nesting->arguments, backward(residuals, with_arrays(nesting->result, gradients)));
        }};
      });
}

}  // namespace plait
