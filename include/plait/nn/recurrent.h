#pragma once

// Recurrent layers, with PyTorch's parameter names and order of gates. A null state is zeros, and
// inputs may lack the batch axis.

#include <utility>

#include "plait/nn/module.h"

namespace plait::nn {

struct RecurrentOptions {
  int num_layers = 1;
  bool bias = true;
  /// Whether sequences are (batch, length, size), and not (length, batch, size).
  bool batch_first = false;
  /// On the output of each layer but the last.
  double dropout = 0;
  bool bidirectional = false;
};

/// The base of the layers below. A state is (layers * directions, batch, hidden size).
class PLAIT_API Recurrent : public Module {
 protected:
  enum class Cell : std::uint8_t { lstm, gru };

  /// With no options, it is one cell, which takes one step.
  Recurrent(Cell cell, std::int64_t input_size, std::int64_t hidden_size, bool bias,
            const std::optional<RecurrentOptions>& options);
  /// The output sequence, and then the last state.
  std::vector<Array> run(const Array& x, std::vector<Array> state) const;
  std::vector<Array> step(const Array& x, std::vector<Array> state) const;

 private:
  std::vector<Array> weights(const std::string& suffix) const;
  void fill_state(std::vector<Array>& state, const Shape& shape, const Array& x) const;

  Cell cell_;
  std::int64_t hidden_size_;
  RecurrentOptions options_;
};

/// The hidden state and the cell state.
using LstmState = std::pair<Array, Array>;

struct LSTM : Recurrent {
  LSTM(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options = {})
      : Recurrent(Cell::lstm, input_size, hidden_size, options.bias, options) {}

  std::pair<Array, LstmState> operator()(const Array& x, const LstmState& state = {}) const {
    const std::vector<Array> results = run(x, {state.first, state.second});
    return {results[0], {results[1], results[2]}};
  }
};

struct GRU : Recurrent {
  GRU(std::int64_t input_size, std::int64_t hidden_size, const RecurrentOptions& options = {})
      : Recurrent(Cell::gru, input_size, hidden_size, options.bias, options) {}

  std::pair<Array, Array> operator()(const Array& x, const Array& state = {}) const {
    const std::vector<Array> results = run(x, {state});
    return {results[0], results[1]};
  }
};

struct LSTMCell : Recurrent {
  LSTMCell(std::int64_t input_size, std::int64_t hidden_size, bool bias = true)
      : Recurrent(Cell::lstm, input_size, hidden_size, bias, {}) {}

  LstmState operator()(const Array& x, const LstmState& state = {}) const {
    const std::vector<Array> next = step(x, {state.first, state.second});
    return {next[0], next[1]};
  }
};

struct GRUCell : Recurrent {
  GRUCell(std::int64_t input_size, std::int64_t hidden_size, bool bias = true)
      : Recurrent(Cell::gru, input_size, hidden_size, bias, {}) {}

  Array operator()(const Array& x, const Array& state = {}) const { return step(x, {state})[0]; }
};

}  // namespace plait::nn
