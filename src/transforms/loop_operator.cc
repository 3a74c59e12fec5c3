#include "transforms/loop_operator.h"

#include <algorithm>

#include "core/axes.h"
#include "core/fail.h"
#include "core/meter.h"
#include "core/storage.h"
#include "ops/tracer.h"
#include "plait/ops/creation.h"
#include "plait/ops/matmul.h"
#include "plait/ops/reduction.h"
#include "transforms/branch.h"
#include "transforms/graph_derivative.h"

namespace plait {
namespace {

Array swap_first_axes(const Array& x) {
  Dims order = all_axes(x.ndim());
  std::swap(order[0], order[1]);
  return permute_dims(x, order);
}

/// A weight's gradient is a sum of shallow products over the steps, which is quicker as one deep
/// product after them. Of the last `count` results, this makes each that is a product `a^T b` null.
/// It appends two results for each: `a` and `b`, or nulls.
void defer_products(Closure& step, std::size_t count) {
  ir::Graph& graph = step.graph;
  const auto transposed = [&](NodeId id) {
    ArrayType type = graph[id].type;
    type.layout = type.layout.permuted({1, 0});
    return graph.add(primitive::Permute{{}, {1, 0}}, {id}, type);
  };
  const std::size_t first = step.results.size() - count;
  auto place = std::count_if(step.results.data(), step.results.data() + first,
                             std::not_fn(std::mem_fn(&Array::is_null)));
  step.results.resize(first + 3 * count);
  for (std::size_t i = 0; i < count; ++i) {
    if (step.results[first + i].is_null()) continue;
    NodeId id = graph.outputs[place++];
    bool is_turned = false;
    for (; graph[id].op.is<primitive::Permute>() && graph[id].scopes == 0; id = graph[id].inputs[0])
      is_turned ^= graph[id].op == Op(primitive::Permute{{}, {1, 0}});
    if (!graph[id].op.is<primitive::Matmul>() || graph[id].type.layout.rank() != 2 ||
        graph[id].scopes != 0)
      continue;
    const auto factors = graph[id].inputs;
    // The stacks should take no more than the weight does for each step.
    if (graph[factors[0]].type.layout.size() + graph[factors[1]].type.layout.size() >
        graph[id].type.layout.size())
      continue;

    step.results[first + i] = {};
    graph.outputs.erase(graph.outputs.begin() + --place);
    for (const bool is_second : {false, true}) {
      const NodeId factor = is_second == is_turned ? transposed(factors[0]) : factors[1];
      graph.outputs.push_back(factor);
      step.results[first + count + 2 * i + is_second] = make_array(graph[factor].type, {});
    }
  }
}

/// The sum of `a[i]^T b[i]`, which lies in memory as `weight` does so that it can fuse with its
/// update.
Array summed_products(const Array& a, const Array& b, const Array& weight) {
  const auto product = [](const Array& x, const Array& y) {
    const std::int64_t depth = x.shape(0) * x.shape(1);
    return matmul(matrix_transpose(reshape(x, {depth, x.shape(2)})),
                  reshape(y, {depth, y.shape(2)}));
  };
  return weight.is_contiguous() ? product(a, b) : matrix_transpose(product(b, a));
}

}  // namespace

Loop::Loop(LoopOptions options, ir::Graph step)
    : options_(std::move(options)), step_(std::move(step)) {
  name = options_.name;
  const std::vector<bool> live = step_.live_nodes();
  for (NodeId id = 0; options_.keeps_history && id < step_.size(); ++id) {
    const Node& node = step_[id];
    if (live[id] && is_kind(node.type.dtype, Kind::floating) &&
        (node.op.is<primitive::Matmul>() || node.op.is<primitive::Convolution>()))
      residuals_.push_back(id);
  }
  step_.outputs.insert(step_.outputs.end() - static_cast<std::ptrdiff_t>(history_count()),
                       residuals_.begin(), residuals_.end());
  for (const NodeId output : step_.outputs) {
    const ArrayType& type = step_[output].type;
    Shape shape = type.shape();
    if (result_types.size() >= course_.carries) shape.insert(shape.begin(), *course_.length);
    result_types.push_back({type.dtype, type.device, Layout::row_major(shape)});
  }
  saved_inputs = step_.inputs.size();
  saved_results = residuals_.size() + history_count();
}

Loop::Operands Loop::split(const Arrays& inputs) const {
  Parts parts(inputs);
  return {parts.take(course_.carries), parts.take(course_.sliced), parts.rest()};
}

Arrays Loop::evaluate(const Arrays& inputs) const {
  auto [carries, sliced, constants] = split(inputs);
  Arrays stacks;
  for (const ArrayType& type : std::span(result_types).subspan(course_.carries))
    stacks.push_back(zeros(type.shape(), type.dtype, type.device));
  for (std::int64_t done = 0;
       done != course_.length && (!course_.has_flag || carries[0].item<bool>()); ++done) {
    Meter::check();
    const std::int64_t index = course_.is_reversed ? *course_.length - 1 - done : done;
    Arrays slices;
    for (const Array& x : sliced) slices.push_back(x[index]);
    Parts outputs(replay(step_, joined(carries, slices, constants)));
    carries = outputs.take(course_.carries);
    for (const Array& stack : stacks) stack[index] = outputs.next();
  }
  return joined(carries, stacks);
}

std::int64_t Loop::fusible_steps() const {
  constexpr std::int64_t max_ops = 90;
  if (!course_.length || course_.has_flag || course_.sliced > 0) return 1;
  std::int64_t ops = 1;
  for (const Node& node : step_.nodes) {
    if (!node.op.is_elementwise() && !node.inputs.empty()) return 1;
    ops += node.op.is_elementwise() ? 1 : 0;
  }
  std::int64_t count = std::max<std::int64_t>(std::min(max_ops / ops, *course_.length), 1);
  while (*course_.length % count != 0) --count;
  return count;
}

std::unique_ptr<Kernel> Loop::prepare(InputTypes inputs, const std::vector<bool>& is_wanted) const {
  std::vector<ArrayType> types;
  for (const ArrayType* input : inputs) {
    Layout& layout = types.emplace_back(*input).layout;
    if (types.size() <= course_.carries) {
      layout = Layout::row_major(layout.shape);
    } else if (types.size() <= course_.carries + course_.sliced) {
      layout.shape.erase(layout.shape.begin());
      layout.strides.erase(layout.strides.begin());
    }
  }
  std::vector<bool> is_made = is_wanted;
  std::fill_n(is_made.begin(), course_.carries, true);
  std::vector<ArrayType> stacks;
  for (std::size_t i = course_.carries; i < result_types.size(); ++i) {
    if (is_wanted[i]) stacks.push_back(result_types[i]);
  }
  if (const std::int64_t count = stacks.empty() ? fusible_steps() : 1; count > 1) {
    const Tracer::Pause pause;
    const ir::Graph steps = closed_graph(examples_of(types), [&](Arrays values) {
      for (std::int64_t i = 0; i < count; ++i)
        std::copy_n(replay(step_, values).begin(), course_.carries, values.begin());
      return Parts(values).take(course_.carries);
    });
    LoopCourse shorter = course_;
    *shorter.length /= count;
    return make_loop_kernel(shorter, plan_for(steps, types, is_made), inputs, is_wanted, stacks);
  }
  return make_loop_kernel(course_, plan_for(step_, types, is_made), inputs, is_wanted, stacks);
}

Arrays Loop::if_running(const Arrays& carries, FunctionRef<Arrays()> f,
                        const Arrays& unchanged) const {
  return course_.has_flag ? branch(carries[0], f, [&] { return unchanged; }) : f();
}

Arrays Loop::derive(const Derivative& derivative) const {
  return as_one_plan([&] {
    return derivative.direction == Direction::forward ? tangents(derivative)
                                                      : gradients(derivative);
  });
}

/// The same loop, which carries the tangents too.
Arrays Loop::tangents(const Derivative& derivative) const {
  const Operands values = split(derivative.inputs);
  const Operands seeds = split(derivative.seeds);
  const auto step = [&](const Arrays& carries, const Arrays& slices) {
    Parts state(carries);
    Parts given(slices);
    const Arrays inputs =
        joined(state.take(course_.carries), given.take(course_.sliced), values.constants);
    const Arrays input_tangents = joined(state.rest(), given.rest(), seeds.constants);
    std::vector<bool> is_moving;
    for (const Array& tangent : input_tangents) is_moving.push_back(!tangent.is_null());
    const Tape tape(
        inputs, is_moving, [&](const Arrays& tracked) { return replay(step_, tracked); },
        derivative.origin);
    return joined(std::span(tape.results()).first(course_.carries),
                  tape.derive(Direction::forward, input_tangents));
  };
  const LoopResults results = loop({name, course_}, joined(values.carries, seeds.carries),
                                   joined(values.sliced, seeds.sliced), step);
  return joined(std::span(results.carries).last(course_.carries), results.stacks);
}

Arrays Loop::history_at(const Derivative& derivative) const {
  if (options_.keeps_history) return joined(std::span(derivative.results).last(saved_results));
  const Operands values = split(derivative.inputs);
  const auto step = [&](const Arrays& carries, const Arrays& slices) {
    return Parts(replay(step_, joined(carries, slices, values.constants))).take(course_.carries);
  };
  return loop({name, course_, true}, values.carries, values.sliced, step).history;
}

/// A loop the other way. It does each step again, but for its products, from the carries that it
/// began with. It carries their gradients and the sums of those of the constants.
Arrays Loop::gradients(const Derivative& derivative) const {
  if (!course_.length) {
    fail<GradientError>(
        "{}: a gradient needs max_steps, which bounds the values to keep. Forward mode does not",
        name);
  }
  const Operands values = split(derivative.inputs);
  std::vector<bool> is_tracked = derivative.is_tracked;
  std::fill_n(is_tracked.begin(), course_.carries, true);

  const ir::Graph graph = with_outputs(step_, residuals_);
  const std::size_t constant_count = values.constants.size();

  const auto step = [&](const Arrays& carries, const Arrays& slices) {
    Parts state(carries);
    Parts given(slices);
    const Arrays residuals = given.take(residuals_.size());
    const Arrays inputs = joined(given.take(course_.carries + course_.sliced), values.constants);
    const Arrays seeds = joined(state.take(course_.carries), given.rest());
    const Arrays totals = state.rest();
    const auto go_back = [&] {
      const Arrays arguments = joined(inputs, residuals, seeds, Arrays(residuals.size()));
      Closure back = make_derivative(graph, residuals.size(), Direction::reverse, arguments,
                                     is_tracked, derivative.origin);
      defer_products(back, constant_count);
      Parts all(back.apply(joined(arguments, back.captured)));
      Operands found = split(all.take(inputs.size()));
      std::ranges::transform(totals, found.constants, found.constants.begin(), sum_of);
      return joined(found.carries, found.constants, found.sliced, all.rest());
    };
    return if_running(inputs, go_back,
                      joined(carries, Arrays(course_.sliced + 2 * constant_count)));
  };
  Parts seeds(derivative.seeds);
  const Arrays carries = joined(seeds.take(course_.carries), Arrays(constant_count));
  const LoopResults results =
      loop({name, {.length = course_.length, .is_reversed = !course_.is_reversed}}, carries,
           joined(history_at(derivative), values.sliced, seeds.rest()), step);

  Parts carried(results.carries);
  Parts stacks(results.stacks);
  Arrays found = joined(carried.take(course_.carries), stacks.take(course_.sliced));
  for (const Array& total : carried.rest()) {
    const Arrays factors = stacks.take(2);
    found.push_back(
        factors[0].is_null()
            ? total
            : summed_products(factors[0], factors[1],
                              values.constants[found.size() - course_.carries - course_.sliced]));
  }
  return found;
}

/// With a flag for each lane, the loop goes on while any is true, and a lane that is done idles.
Arrays Loop::batch(const Arrays& inputs, const std::vector<bool>& is_batched,
                   std::int64_t lanes) const {
  Operands values = split(inputs);
  for (std::size_t i = 0; i < course_.sliced; ++i) {
    if (is_batched[course_.carries + i]) values.sliced[i] = swap_first_axes(values.sliced[i]);
  }
  const std::size_t added = course_.has_flag ? 1 : 0;
  const auto with_joint_flag = [&](const Arrays& carries) {
    return course_.has_flag ? joined(std::array{any(carries[0])}, carries) : carries;
  };
  const auto step = [&](const Arrays& carries, const Arrays& slices) {
    const Arrays arguments = joined(std::span(carries).subspan(added), slices, values.constants);
    Arrays outputs;
    if (course_.has_flag && arguments[0].ndim() > 0) {
      Arrays examples;
      for (const ir::Graph::Input& input : step_.inputs)
        examples.push_back(make_array(step_[input.node].type, {}));
      const auto step_or_idle = [&](const Arrays& one) {
        const Arrays idle = joined(std::span(one).first(course_.carries),
                                   Arrays(step_.outputs.size() - course_.carries));
        return if_running(
            one, [&] { return replay(step_, one); }, idle);
      };
      outputs = replay(closed_graph(examples, step_or_idle), arguments, lanes);
    } else {
      outputs = replay(step_, arguments, lanes);
    }
    outputs.resize(outputs.size() - history_count());
    return with_joint_flag(outputs);
  };
  const LoopResults results = loop({name, course_, options_.keeps_history, true},
                                   with_joint_flag(values.carries), values.sliced, step);

  Arrays all = joined(std::span(results.carries).subspan(added), results.stacks,
                      std::span(results.history).last(history_count()));
  for (std::size_t i = course_.carries; i < all.size(); ++i) {
    if (all[i].ndim() > result_types[i].layout.rank()) all[i] = swap_first_axes(all[i]);
  }
  return all;
}

}  // namespace plait
