// Recurrent layers. Each direction is one `scan`, after one product for all of its inputs.

#include <algorithm>

#include "onnx/operators/common.h"
#include "plait/transforms/control_flow.h"

namespace plait::onnx {
namespace {

/// The hidden state, and for an LSTM the cell's too.
using State = std::vector<Array>;

/// One direction of a layer.
class Cell {
 public:
  Cell(const Call& call, std::int64_t direction, std::vector<std::string> activations)
      : call_(call),
        direction_(direction),
        size_(call.of_rank(2, 3).shape(2)),
        recurrence_(matrix_transpose(wide(call[2][direction]))) {
    names_ = call.get("activations", std::vector<std::string>());
    first_name_ = direction * activations.size();
    if (names_.size() < first_name_ + activations.size()) {
      names_ = std::move(activations);
      first_name_ = 0;
    }
    const std::int64_t width = recurrence_.shape(1);
    const Array biases =
        call.has_input(3) ? wide(call[3][direction]) : zeros({2 * width}, recurrence_.dtype());
    input_bias_ = part(biases, 0, 0, width);
    hidden_bias_ = part(biases, 0, width, width);
  }

  Array projected(const Array& x) const {
    return nn::linear(x, wide(call_[1][direction_]), input_bias_);
  }

  State rnn(const State& state, const Array& x) const { return {apply(0, x + hidden(state[0]))}; }

  State gru(const State& state, const Array& x) const {
    const Array& h = state[0];
    const Array gates = part(x, 1, 0, 2 * size_) + hidden(h, 0, 2);
    const Array update = apply(0, gate(gates, 0));
    const Array reset = apply(0, gate(gates, 1));
    const Array carried =
        call_.flag("linear_before_reset") ? reset * hidden(h, 2, 1) : hidden(reset * h, 2, 1);
    return {(1 - update) * apply(1, gate(x, 2) + carried) + update * h};
  }

  /// The gates are input, output, forget and cell.
  State lstm(const State& state, const Array& x) const {
    const Array gates = x + hidden(state[0]);
    const auto peeping = [&](int index, const Array& cell) {
      const Array sums = gate(gates, index);
      return apply(
          0, call_.has_input(7) ? sums + gate(wide(call_[7][direction_]), index) * cell : sums);
    };
    const Array input = peeping(0, state[1]);
    const Array forget = call_.flag("input_forget") ? 1 - input : peeping(2, state[1]);
    const Array cell = forget * state[1] + input * apply(1, gate(gates, 3));
    return {peeping(1, cell) * apply(2, cell, false), cell};
  }

 private:
  Array gate(const Array& all, int index) const { return part(all, -1, index * size_, size_); }

  Array hidden(const Array& h) const { return matmul(h, recurrence_) + hidden_bias_; }
  Array hidden(const Array& h, int first, int count) const {
    return matmul(h, part(recurrence_, 1, first * size_, count * size_)) +
           part(hidden_bias_, 0, first * size_, count * size_);
  }

  /// The lists of alphas and betas have entries only for the activations that take them.
  Array apply(std::size_t index, const Array& x, bool is_clipped = true) const {
    const float* limit = call_.find<float>("clip");
    const Array input = limit && is_clipped ? clip(x, -*limit, *limit) : x;
    std::array<std::size_t, 2> used{};
    const auto next = [&](std::string_view key, float otherwise) -> double {
      const auto* values = call_.find<std::vector<float>>(text("activation_{}", key));
      const std::size_t place = used[key == "beta"]++;
      return values && place < values->size() ? (*values)[place] : otherwise;
    };
    Array result;
    for (std::size_t i = 0; i <= first_name_ + index; ++i)
      result = activation(names_[i], input, next);
    return result;
  }

  const Call& call_;
  std::int64_t direction_;
  std::int64_t size_;
  Array recurrence_;
  Array input_bias_;
  Array hidden_bias_;
  std::vector<std::string> names_;
  std::size_t first_name_;
};

Results recurrent(const Call& call, State (Cell::*advance)(const State&, const Array&) const,
                  const std::vector<std::string>& activations, std::size_t state_count) {
  const bool is_batch_first = call.flag("layout");
  const auto swapped = [&](const Array& x) {
    return is_batch_first ? permute_dims(x, {1, 0, 2}) : x;
  };
  const Array x = swapped(wide(call.of_rank(0, 3)));
  const std::string_view direction =
      call.choice("direction", {"forward", "reverse", "bidirectional"});

  // The outputs at every step, and then each last state, for each direction.
  std::vector<std::vector<Array>> found(1 + state_count);
  for (std::int64_t i = 0; i < (direction == "bidirectional" ? 2 : 1); ++i) {
    const Cell cell(call, i, activations);
    State first;
    for (std::size_t input = 5; input < 5 + state_count; ++input)
      first.push_back(call.has_input(input) ? Array(swapped(wide(call[input]))[i])
                                            : zeros({x.shape(1), call[2].shape(2)}, x.dtype()));
    const auto step = [&](const State& state, const std::pair<Array, Array>& now) {
      State next = (cell.*advance)(state, now.first);
      if (!call.has_input(4)) return std::pair(next, next[0]);
      const Array is_within = expand_dims(now.second < call[4], 1);
      for (std::size_t j = 0; j < next.size(); ++j) next[j] = where(is_within, next[j], state[j]);
      return std::pair(next, where(is_within, next[0], 0));
    };
    const auto [last, outputs] = scan(step, first, std::pair(cell.projected(x), arange(x.shape(0))),
                                      {.reverse = i == 1 || direction == "reverse"});
    found[0].push_back(outputs);
    for (std::size_t j = 0; j < state_count; ++j) found[1 + j].push_back(last[j]);
  }
  const Array outputs = stack(found[0], 1);
  Results results{
      cast_like(is_batch_first ? permute_dims(outputs, {2, 0, 1, 3}) : outputs, call[0])};
  for (const std::vector<Array>& states : std::span(found).subspan(1))
    results.push_back(cast_like(swapped(stack(states)), call[0]));
  return results;
}

/// A recurrence on one matrix for each head, which the last output has for each step.
Results linear_attention(const Call& call) {
  const std::int64_t batch = call.of_rank(0, 3).shape(0);
  const std::int64_t length = call[0].shape(1);
  const std::int64_t key_heads = call.count("kv_num_heads");
  const std::int64_t query_heads = call.count("q_num_heads");
  const std::int64_t heads = std::max(call.integer("v_num_heads", 0), key_heads);
  // As (time, batch, heads, rows, width). Fewer heads are repeated, and more become rows.
  const auto by_head = [&](std::size_t input, std::int64_t count) {
    if (!call.has_input(input)) return Array();
    const std::int64_t width = call[input].shape(2) / count;
    const std::int64_t shared = std::min(count, heads);
    const Array x = reshape(astype(call[input], float32, false),
                            {batch, length, shared, 1, count / shared, width});
    return moveaxis(
        reshape(broadcast_to(x, {batch, length, shared, heads / shared, count / shared, width}),
                {batch, length, heads, count / shared, width}),
        1, 0);
  };
  const std::vector<Array> sliced{
      by_head(0, query_heads), by_head(1, key_heads), by_head(2, heads), by_head(4, heads),
      by_head(5, call.has_input(5) && call[5].shape(2) == 1 ? 1 : heads)};
  const std::int64_t key_size = sliced[1].shape(4);
  const double scale = call.real("scale", 0) != 0 ? call.real("scale", 0) : 1 / std::sqrt(key_size);
  const auto step = [&](Array state, const std::vector<Array>& now) {
    const auto& [query, key, value, decay, rate] = std::tie(now[0], now[1], now[2], now[3], now[4]);
    if (!decay.is_null()) state = state * exp(matrix_transpose(decay));
    state = state +
            matrix_transpose(key) * (rate.is_null() ? value : rate * (value - matmul(key, state)));
    return std::pair(state, std::pair(matmul(query, state) * scale, state));
  };
  const Array first = call.has_input(3)
                          ? astype(call[3], float32, false)
                          : zeros({batch, heads, key_size, sliced[2].shape(4)}, float32);
  const auto [last, stacks] = scan(step, first, sliced);
  const Array& like = call[call.has_input(3) ? 3 : 0];
  const Array output =
      reshape(moveaxis(stacks.first, 0, 1), {batch, length, count_between(stacks.first, 2, 5)});
  return {cast_like(output, call[0]), cast_like(last, like),
          cast_like(moveaxis(stacks.second, 0, 1), like)};
}

constexpr auto recurrent_table = std::to_array<Operator>({
    {"GRU",
     [](const Call& c) {
       return recurrent(c, &Cell::gru, {"Sigmoid", "Tanh"}, 1);
     }},
    {"LSTM",
     [](const Call& c) {
       return recurrent(c, &Cell::lstm, {"Sigmoid", "Tanh", "Tanh"}, 2);
     }},
    {"LinearAttention", linear_attention},
    {"RNN", [](const Call& c) { return recurrent(c, &Cell::rnn, {"Tanh"}, 1); }},
});

}  // namespace

Family recurrent_operators() { return recurrent_table; }

}  // namespace plait::onnx
