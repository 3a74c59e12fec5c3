#include "transforms/loop_operator.h"

#include "core/axes.h"
#include "core/fail.h"
#include "plait/ops/creation.h"
#include "plait/ops/reduction.h"
#include "transforms/branch.h"

namespace plait {
namespace {

Array swap_first_axes(const Array& x) {
  Dims order = all_axes(x.ndim());
  std::swap(order[0], order[1]);
  return permute_dims(x, order);
}

}  // namespace

Loop::Loop(LoopOptions options, ir::Graph step)
    : options_(std::move(options)), step_(std::move(step)) {
  name = options_.name;
  for (const NodeId output : step_.outputs) {
    const ArrayType& type = step_[output].type;
    Shape shape = type.shape();
    if (result_types.size() >= course_.carries) shape.insert(shape.begin(), *course_.length);
    result_types.push_back({type.dtype, type.device, Layout::row_major(shape)});
  }
  saved_inputs = step_.inputs.size();
  saved_results = options_.keeps_history ? course_.carries : 0;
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
    const std::int64_t index = course_.is_reversed ? *course_.length - 1 - done : done;
    Arrays slices;
    for (const Array& x : sliced) slices.push_back(x[index]);
    Parts outputs(replay(step_, joined(carries, slices, constants)));
    carries = outputs.take(course_.carries);
    for (const Array& stack : stacks) stack[index] = outputs.next();
  }
  return joined(carries, stacks);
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
  if (options_.keeps_history) return joined(std::span(derivative.results).last(course_.carries));
  const Operands values = split(derivative.inputs);
  const auto step = [&](const Arrays& carries, const Arrays& slices) {
    return Parts(replay(step_, joined(carries, slices, values.constants))).take(course_.carries);
  };
  return loop({name, course_, true}, values.carries, values.sliced, step).history;
}

/// A loop the other way. It does each step again from the carries that it began with, and carries
/// their gradients and the sums of those of the constants.
Arrays Loop::gradients(const Derivative& derivative) const {
  if (!course_.length) {
    fail<GradientError>(
        "{}: a gradient needs max_steps, which bounds the values to keep. Forward mode does not",
        name);
  }
  const Operands values = split(derivative.inputs);
  std::vector<bool> is_tracked = derivative.is_tracked;
  std::fill_n(is_tracked.begin(), course_.carries, true);

  const auto step = [&](const Arrays& carries, const Arrays& slices) {
    Parts state(carries);
    Parts given(slices);
    const Arrays inputs = joined(given.take(course_.carries + course_.sliced), values.constants);
    const Arrays seeds = joined(state.take(course_.carries), given.rest());
    const Arrays totals = state.rest();
    const auto go_back = [&] {
      Operands found = split(derive_graph(
          step_, {Direction::reverse, inputs, {}, seeds, is_tracked, derivative.origin}));
      std::ranges::transform(totals, found.constants, found.constants.begin(), sum_of);
      return joined(found.carries, found.constants, found.sliced);
    };
    return if_running(inputs, go_back, joined(carries, Arrays(course_.sliced)));
  };
  Parts seeds(derivative.seeds);
  const Arrays carries = joined(seeds.take(course_.carries), Arrays(values.constants.size()));
  const LoopResults results =
      loop({name, {.length = course_.length, .is_reversed = !course_.is_reversed}}, carries,
           joined(history_at(derivative), values.sliced, seeds.rest()), step);
  Parts found(results.carries);
  const Arrays of_carries = found.take(course_.carries);
  return joined(of_carries, results.stacks, found.rest());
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
    outputs.resize(outputs.size() - saved_results);
    return with_joint_flag(outputs);
  };
  const LoopResults results = loop({name, course_, options_.keeps_history, true},
                                   with_joint_flag(values.carries), values.sliced, step);

  Arrays all = joined(std::span(results.carries).subspan(added), results.stacks,
                      std::span(results.history).last(saved_results));
  for (std::size_t i = course_.carries; i < all.size(); ++i) {
    if (all[i].ndim() > result_types[i].layout.rank()) all[i] = swap_first_axes(all[i]);
  }
  return all;
}

}  // namespace plait
