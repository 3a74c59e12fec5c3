// Operators that hold subgraphs. Where their conditions can be read, they choose and repeat on the
// host, so shapes may differ between branches and steps. Under a user's trace they become `cond`,
// `scan` and `while_loop`.

#include <algorithm>

#include "onnx/known_values.h"
#include "onnx/operators/common.h"
#include "onnx/program.h"
#include "plait/core/memory.h"
#include "plait/transforms/compile.h"
#include "plait/transforms/control_flow.h"

namespace plait::onnx {
namespace {

using Values = std::vector<Value>;

/// A gradient through a `while_loop` keeps a carry for each step that it may take.
constexpr std::int64_t max_differentiable_steps = 10'000;

Results results_of(const Values& values) { return {values.begin(), values.end()}; }

Values values_from(const Call& call, std::size_t first, std::size_t end) {
  Values values;
  for (std::size_t i = first; i < end; ++i) values.push_back(call.value(i));
  return values;
}

Array flag_of(const Value& value) { return reshape(value.get<Array>(), {}); }

Value constant(Scalar number) {
  const Tracer::Pause pause;
  const Array x = full({}, number);
  detail::freeze(x);
  return x;
}

Results choose(const Call& call) {
  const auto taken = [&](bool condition) {
    return call.run(call.body(condition ? "then_branch" : "else_branch"), {});
  };
  if (is_readable(call.value(0))) return results_of(taken(call[0].item<bool>()));
  return results_of(cond(
      flag_of(call.value(0)), [&] { return taken(true); }, [&] { return taken(false); }));
}

/// What a loop carries, and what its steps have given besides.
struct Progress {
  /// Takes the next carries, and then what is to be stacked.
  void advance(std::span<const Value> outputs) {
    std::ranges::copy(outputs.first(carries.size()), carries.begin());
    for (std::size_t i = 0; i < columns.size(); ++i)
      columns[i].push_back(outputs[carries.size() + i].get<Array>());
  }

  Values finish(const Body& body) const {
    Values results = carries;
    auto declared = body.declared_outputs.end() - std::ssize(columns);
    for (const std::vector<Array>& column : columns) {
      const TensorInfo& info = declared++->info;
      Shape shape{0};
      for (const Dimension& axis : info.shape.value_or(std::vector<Dimension>()))
        shape.push_back(axis.size.value_or(0));
      results.emplace_back(column.empty() ? zeros(shape, info.dtype) : stack(column));
    }
    return results;
  }

  Values carries;
  std::vector<std::vector<Array>> columns;
};

Progress start(const Body& body, Values carries, std::size_t other_outputs) {
  const std::size_t given = body.declared_outputs.size();
  if (given < carries.size() + other_outputs) fail<FormatError>("its body has too few outputs");
  const std::size_t stacked = given - carries.size() - other_outputs;
  return {std::move(carries), std::vector<std::vector<Array>>(stacked)};
}

Values joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// `length` steps, each of which gets the carries and a slice of each array.
Values repeat_steps(const Body& body, Progress progress, const std::vector<Array>& sliced,
                    std::int64_t length,
                    FunctionRef<Values(const Values& carries, const Values& slices)> step) {
  if (is_tracing() && body.is_traceable) {
    const auto split_step = [&](const Values& carries, const Values& slices) {
      const Values outputs = step(carries, slices);
      const auto middle = outputs.begin() + std::ssize(carries);
      return std::pair(Values(outputs.begin(), middle), Values(middle, outputs.end()));
    };
    try {
      const auto [last, stacks] = scan(split_step, progress.carries,
                                       Values(sliced.begin(), sliced.end()), {.length = length});
      return joined(last, stacks);
    } catch (const CancelledError&) {
      throw;
    } catch (const Error&) {
      // A carry may grow, which only unrolling can express. Any other error comes again below.
    }
  }
  for (std::int64_t i = 0; i < length; ++i) {
    Values slices;
    for (const Array& x : sliced) slices.emplace_back(Array(x[i]));
    progress.advance(step(progress.carries, slices));
  }
  return progress.finish(body);
}

/// Whether a loop's body hands on its condition, or gives a constant true.
bool never_stops(const Body& body) {
  const Program& program = *body.program;
  Slot slot = program.outputs[0];
  for (std::int32_t producer = 0; (producer = program.facts[slot].producer) >= 0;) {
    const Step& step = program.steps[producer];
    if (step.node.op_type != "Identity" || step.inputs.empty() || step.inputs[0] < 0) return false;
    slot = step.inputs[0];
  }
  const auto* stored = program.facts[slot].stored.get_if<Array>();
  return stored ? stored->item<bool>() : slot == program.inputs[1];
}

Values loop_on_host(const Call& call, const Body& body, Progress progress, std::int64_t limit) {
  Value condition = call.has_input(1) ? call.value(1) : constant(true);
  for (std::int64_t i = 0; i < limit; ++i) {
    if (!condition.get<Array>().item<bool>()) break;
    const Values outputs = call.run(body, joined({constant(i), condition}, progress.carries));
    if (!never_stops(body)) condition = outputs[0];
    progress.advance(std::span(outputs).subspan(1));
  }
  return progress.finish(body);
}

Values loop_while(const Call& call, const Body& body, const Values& carries,
                  std::optional<std::int64_t> max_steps) {
  const auto goes_on = [&](const Values& state) {
    const Array condition = state[1].get<Array>();
    return call.has_input(0) ? condition & (state[0].get<Array>() < flag_of(call.value(0)))
                             : condition;
  };
  const auto step = [&](const Values& state) {
    Values next = joined({state[0].get<Array>() + 1}, call.run(body, state));
    next[1] = flag_of(next[1]);
    return next;
  };
  const Values first = joined(
      {zeros({}, int64), call.has_input(1) ? flag_of(call.value(1)) : full({}, true)}, carries);
  const Values last = while_loop(goes_on, step, first, max_steps);
  return {last.begin() + 2, last.end()};
}

Results loop(const Call& call) {
  const Body& body = call.body("body");
  if (body.own_inputs < 2) fail<FormatError>("its body has too few inputs");
  Progress progress = start(body, values_from(call, 2, call.input_count()), 1);
  const auto can_read = [&](std::size_t i) {
    return !call.has_input(i) || is_readable(call.value(i));
  };
  const bool has_limit = call.has_input(0) && can_read(0);
  const std::int64_t limit = has_limit ? std::max<std::int64_t>(call.number(0), 0)
                                       : std::numeric_limits<std::int64_t>::max();
  if (!is_tracing()) return results_of(loop_on_host(call, body, std::move(progress), limit));

  if (has_limit && can_read(1) && never_stops(body)) {
    if (!body.is_traceable || (call.has_input(1) && !call[1].item<bool>()))
      return results_of(loop_on_host(call, body, std::move(progress), limit));
    return results_of(repeat_steps(
        body, std::move(progress), {arange(limit)}, limit,
        [&](const Values& carries, const Values& index) {
          const Values outputs = call.run(body, joined({index[0], constant(true)}, carries));
          return Values(outputs.begin() + 1, outputs.end());
        }));
  }
  if (!progress.columns.empty()) {
    fail<TraceError>(
        "the length of its outputs depends on data, so this model cannot be traced. Call it "
        "outside `compile` and `vmap`");
  }
  return results_of(
      loop_while(call, body, progress.carries,
                 limit <= max_differentiable_steps ? std::optional(limit) : std::nullopt));
}

/// The inputs are the carries and then the arrays to step along.
Values scan_once(const Call& call, const Values& inputs) {
  const Body& body = call.body("body");
  const auto count = static_cast<std::size_t>(call.count("num_scan_inputs"));
  if (count > inputs.size()) fail<FormatError>("it has fewer than {} inputs", count);
  const std::size_t carried = inputs.size() - count;
  const Dims axes = call.list("scan_input_axes", count, 0);
  const Dims directions =
      call.list(call.opset() < 9 ? "directions" : "scan_input_directions", count, 0);
  std::vector<Array> sliced;
  for (std::size_t i = 0; i < count; ++i) {
    const Array x = moveaxis(inputs[carried + i].get<Array>(), Dims{axes[i]}, Dims{0});
    sliced.push_back(directions[i] != 0 ? flip(x, 0) : x);
    if (x.shape(0) != sliced[0].shape(0))
      fail<ShapeError>("it cannot step along both {} and {}", sliced[0].shape(), x.shape());
  }

  const Progress progress = start(body, {inputs.begin(), inputs.end() - std::ssize(sliced)}, 0);
  Values results = repeat_steps(body, progress, sliced, sliced[0].shape(0),
                                [&](const Values& carries, const Values& slices) {
                                  return call.run(body, joined(carries, slices));
                                });
  const Dims output_axes = call.list("scan_output_axes", progress.columns.size(), 0);
  const Dims output_directions = call.list("scan_output_directions", progress.columns.size(), 0);
  for (std::size_t i = 0; i < output_axes.size(); ++i) {
    const Array y = results[carried + i].get<Array>();
    results[carried + i] =
        moveaxis(output_directions[i] != 0 ? flip(y, 0) : y, Dims{0}, Dims{output_axes[i]});
  }
  return results;
}

/// Calls `f` on each item of the sequences, and collects each output. Other inputs go to every
/// call.
std::vector<std::vector<Array>> for_each_item(const Values& inputs, std::size_t output_count,
                                              FunctionRef<Values(const Values&)> f) {
  Progress progress{{}, std::vector<std::vector<Array>>(output_count)};
  if (inputs.empty()) fail<FormatError>("it has no inputs");
  for (std::size_t i = 0; i < inputs[0].get<Tuple>().size(); ++i) {
    Values arguments;
    for (const Value& input : inputs)
      arguments.push_back(input.get_if<Tuple>() ? input.get<Tuple>()[i] : input);
    progress.advance(f(arguments));
  }
  return progress.columns;
}

Results scan_along(const Call& call) {
  if (call.opset() >= 9)
    return results_of(scan_once(call, values_from(call, 0, call.input_count())));
  // Opset 8 has a batch axis on everything.
  if (call.has_input(0)) fail<UnsupportedError>("sequence_lens is not supported");
  Values batches;
  for (const Array& x : call.arrays_from(1)) batches.push_back(to_value(unstack(x)));
  Results results;
  const auto once = [&](const Values& inputs) { return scan_once(call, inputs); };
  for (const auto& column : for_each_item(batches, call.body("body").declared_outputs.size(), once))
    results.push_back(stack(column));
  return results;
}

Results sequence_map(const Call& call) {
  const Body& body = call.body("body");
  const auto once = [&](const Values& inputs) { return call.run(body, inputs); };
  Results results;
  for (const auto& column :
       for_each_item(values_from(call, 0, call.input_count()), body.declared_outputs.size(), once))
    results.push_back(to_value(column));
  return results;
}

constexpr auto control_table = std::to_array<Operator>({
    {"If", choose, 1},
    {"Loop", loop, 0b11, Nature::reads_data},
    {"Scan", scan_along},
    {"SequenceMap", sequence_map},
});

}  // namespace

Family control_operators() { return control_table; }

}  // namespace plait::onnx
