// Turns a step that may capture arrays, write to them, and take or give nulls into a `Loop`.

#include "transforms/loop.h"

#include <algorithm>

#include "core/fail.h"
#include "ops/apply.h"
#include "transforms/loop_operator.h"

namespace plait {
namespace {

/// Traces the step until the examples of the carries are those that it gives back.
Closure settled_step(const LoopOptions& options, Arrays& carries, const Arrays& slices,
                     LoopStep step) {
  for (;;) {
    Closure closure(options.name, joined(carries, slices), [&](const Arrays& arguments) {
      Parts parts(arguments);
      const Arrays current = parts.take(carries.size());
      return step(current, parts.rest());
    });
    bool has_changed = false;
    for (std::size_t i = 0; i < carries.size(); ++i) {
      const Array& next = closure.results[i];
      const std::optional<Array> common = common_example(carries[i], next, options.may_be_batched);
      if (!common) {
        fail<TypeError>("{}: array {} of the carry goes in as {} and comes out as {}", options.name,
                        i - (options.course.has_flag ? 1 : 0), carries[i].type(), next.type());
      }
      if (common->is_null()) continue;
      const Array before = std::exchange(carries[i], *common);
      has_changed |= before.is_null() || before.type() != common->type() ||
                     (before.dtype() == float64 && before.body().is_weak != common->body().is_weak);
    }
    if (!has_changed) return closure;
  }
}

/// Which of a step's inputs the loop takes, in its own order. What the step writes to is carried.
struct Places {
  Places(const Closure& step, const Arrays& carries, std::size_t sliced_count) {
    const std::size_t first_captured = carries.size() + sliced_count;
    for (std::size_t i = 0; i < carries.size(); ++i) {
      if (!carries[i].is_null()) all.push_back(i);
    }
    for (const ir::Graph::Write& write : step.graph.writes) {
      if (write.input >= first_captured) all.push_back(write.input);
    }
    carried = all.size();
    const std::vector<bool> live = step.graph.live_nodes();
    for (std::size_t i = carries.size(); i < step.graph.inputs.size(); ++i) {
      if (!live[step.graph.inputs[i].node] || std::ranges::count(all, i) != 0) continue;
      all.push_back(i);
      sliced += i < first_captured ? 1 : 0;
    }
  }

  Arrays pick(const Arrays& inputs) const {
    Arrays picked;
    for (const std::size_t place : all) picked.push_back(inputs[place]);
    return picked;
  }

  std::vector<std::size_t> all;
  std::size_t carried = 0;
  std::size_t sliced = 0;
};

}  // namespace

LoopResults loop(const LoopOptions& options, const Arrays& carries, const Arrays& sliced,
                 LoopStep step) {
  Arrays examples = examples_of(carries);
  const Arrays slices = examples_of(sliced, 1);
  const Closure closure = settled_step(options, examples, slices, step);
  const std::size_t first_captured = carries.size() + sliced.size();
  const Places places(closure, examples, sliced.size());

  Arrays inputs = joined(carries, sliced, closure.captured);
  for (std::size_t i = 0; i < carries.size(); ++i) {
    if (!examples[i].is_null()) inputs[i] = conformed(carries[i], examples[i]);
  }
  const auto pure_step = [&](const Arrays& picked) {
    Arrays arguments(inputs.size());
    for (std::size_t i = 0; i < picked.size(); ++i) arguments[places.all[i]] = picked[i];
    Parts values(closure.replay(arguments));
    Arrays outputs = pack_results(values, examples);
    Arrays stacked = values.take(closure.results.size() - examples.size());
    std::erase_if(stacked, std::mem_fn(&Array::is_null));
    for (const ir::Graph::Write& write : closure.graph.writes) {
      if (const Array value = values.next(); write.input >= first_captured)
        outputs.push_back(value);
    }
    return joined(outputs, stacked,
                  std::span(picked).first(options.keeps_history ? places.carried : 0));
  };
  LoopOptions filled = options;
  filled.course.carries = places.carried;
  filled.course.sliced = places.sliced;
  const Arrays arguments = places.pick(joined(examples, slices, examples_of(closure.captured)));
  Parts values(apply_operator(std::make_shared<Loop>(filled, closed_graph(arguments, pure_step)),
                              places.pick(inputs)));

  LoopResults results;
  results.carries = unpack_results(values, examples);
  for (const ir::Graph::Write& write : closure.graph.writes) {
    if (write.input < first_captured) continue;
    check_unaliased(options.name, joined(sliced, closure.captured), write.input - carries.size());
    write_back(closure.graph, write, inputs[write.input], values.next());
  }
  for (const Array& example : std::span(closure.results).subspan(carries.size()))
    results.stacks.push_back(example.is_null() ? example : values.next());
  const Arrays saved = values.rest();
  if (options.keeps_history) results.history = joined(std::span(saved).last(places.carried));
  return results;
}

}  // namespace plait
