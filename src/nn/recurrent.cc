#include "plait/nn/recurrent.h"

#include <cmath>

#include "core/fail.h"
#include "plait/nn/functions.h"
#include "plait/nn/init.h"
#include "plait/ops/creation.h"
#include "plait/ops/operators.h"
#include "plait/routines/manipulation.h"
#include "plait/transforms/control_flow.h"
#include "transforms/arrays.h"
#include "transforms/composite.h"

namespace plait::nn {
namespace {

constexpr std::array parameter_names{"weight_ih", "weight_hh", "bias_ih", "bias_hh"};

std::string suffix_of(int layer, int direction) {
  return text("_l{}{}", layer, direction == 0 ? "" : "_reverse");
}

/// The input's part of the gates, which does not wait for the step before.
Array from_input(const Array& x, const Arrays& weights) {
  return linear(x, weights[0], weights[2]);
}

/// A state of two arrays is an LSTM's, and one of one is a GRU's.
Arrays next_state(const Array& input_part, const Arrays& state, const Arrays& weights) {
  const Array hidden_part = linear(state[0], weights[1], weights[3]);
  if (state.size() == 2) {
    const Arrays gates = split(input_part + hidden_part, 4, -1);
    const Array cell = sigmoid(gates[1]) * state[1] + sigmoid(gates[0]) * tanh(gates[2]);
    return {sigmoid(gates[3]) * tanh(cell), cell};
  }
  const Arrays x = split(input_part, 3, -1);
  const Arrays h = split(hidden_part, 3, -1);
  const Array candidate = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
  return {candidate + sigmoid(x[1] + h[1]) * (state[0] - candidate)};
}

/// The last state, and the outputs.
std::pair<Arrays, Array> run_one_way(const Array& x, const Arrays& state, const Arrays& weights,
                                     bool is_reversed) {
  const auto body = [](const Array& x, const Arrays& state, const Arrays& weights,
                       bool is_reversed) {
    const auto step = [&](const Arrays& current, const Array& input_part) {
      const Arrays next = next_state(input_part, current, weights);
      return std::pair(next, next[0]);
    };
    return scan(step, state, from_input(x, weights), {.reverse = is_reversed});
  };
  return composite("recurrent layer", body, x, state, weights, is_reversed);
}

}  // namespace

Recurrent::Recurrent(Cell cell, std::int64_t input_size, std::int64_t hidden_size, bool bias,
                     const std::optional<RecurrentOptions>& options)
    : cell_(cell), hidden_size_(hidden_size), options_(options.value_or(RecurrentOptions())) {
  if (hidden_size < 1 || options_.num_layers < 1)
    fail<ValueError>("a recurrent layer needs a hidden size and a number of layers of 1 or more");
  const std::int64_t gates = (cell == Cell::lstm ? 4 : 3) * hidden_size;
  const int directions = options_.bidirectional ? 2 : 1;
  const double bound = 1 / std::sqrt(static_cast<double>(hidden_size));
  for (int i = 0; i < options_.num_layers * directions; ++i) {
    const std::array<Shape, 4> shapes{
        Shape{gates, i < directions ? input_size : directions * hidden_size},
        {gates, hidden_size},
        {gates},
        {gates}};
    for (std::size_t j = 0; j < shapes.size(); ++j) {
      add_parameter(parameter_names[j] + (options ? suffix_of(i / directions, i % directions) : ""),
                    j < 2 || bias ? init::uniform_(empty(shapes[j]), -bound, bound) : Array());
    }
  }
}

Arrays Recurrent::weights(const std::string& suffix) const {
  Arrays found;
  for (const char* name : parameter_names) found.push_back(at(name + suffix));
  return found;
}

void Recurrent::fill_state(Arrays& state, const Shape& shape, const Array& x) const {
  const DType dtype = promote_types(x.dtype(), at(names(Role::parameter)[0]).dtype());
  for (Array& part : state) {
    if (!part.is_null() && part.shape() != shape)
      fail<ShapeError>("{}: needs a state of {}, got {}", cell_ == Cell::lstm ? "LSTM" : "GRU",
                       shape, part.shape());
    part = part.is_null() ? zeros(shape, dtype, x.device()) : astype(part, dtype, false);
  }
}

Arrays Recurrent::step(const Array& x, Arrays state) const {
  if (x.ndim() != 1 && x.ndim() != 2)
    fail<ShapeError>("a recurrent cell needs (batch, size) or (size), got {}", x.shape());
  Shape shape = x.shape();
  shape.back() = hidden_size_;
  fill_state(state, shape, x);
  const auto body = [](const Array& x, const Arrays& state, const Arrays& weights) {
    return next_state(from_input(x, weights), state, weights);
  };
  return composite("recurrent cell", body, x, state, weights(""));
}

Arrays Recurrent::run(const Array& x, Arrays state) const {
  if (x.ndim() != 2 && x.ndim() != 3)
    fail<ShapeError>("a recurrent layer needs a sequence of 3 axes, or of 2 with no batch, got {}",
                     x.shape());
  const auto time_first = [&](const Array& y) {
    return options_.batch_first && y.ndim() == 3 ? permute_dims(y, {1, 0, 2}) : y;
  };
  const int directions = options_.bidirectional ? 2 : 1;
  Array sequence = time_first(x);
  Shape shape = sequence.shape();
  shape[0] = std::int64_t{options_.num_layers} * directions;
  shape.back() = hidden_size_;
  fill_state(state, shape, x);

  std::vector<Arrays> last(state.size());
  for (int layer = 0; layer < options_.num_layers; ++layer) {
    if (layer > 0)
      sequence = dropout(sequence, options_.dropout, options_.dropout > 0 && is_training());
    Arrays outputs;
    for (int direction = 0; direction < directions; ++direction) {
      Arrays first;
      for (const Array& part : state) first.push_back(part[layer * directions + direction]);
      const auto [final, output] =
          run_one_way(sequence, first, weights(suffix_of(layer, direction)), direction == 1);
      for (std::size_t i = 0; i < final.size(); ++i) last[i].push_back(final[i]);
      outputs.push_back(output);
    }
    sequence = directions == 1 ? outputs[0] : concat(outputs, -1);
  }
  Arrays results{time_first(sequence)};
  for (const Arrays& parts : last) results.push_back(stack(parts));
  return results;
}

}  // namespace plait::nn
