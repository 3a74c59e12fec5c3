#include "ops/tape.h"

#include <algorithm>

#include "ops/apply.h"

namespace plait {

Tape::Tape(Arrays inputs, const std::vector<bool>& is_wanted, ArraysFunction f,
           std::optional<std::uint64_t> origin)
    : scope_("grad", origin), leaves_(inputs.size()) {
  const auto recording = force_grad(id());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Array& input = inputs[i];
    if (input.is_null() || !is_kind(input.dtype(), Kind::inexact) ||
        !(is_wanted.empty() || is_wanted[i]))
      continue;
    input = whole_view(input);
    leaves_[i] = make_leaf(input, id(), std::make_shared<GradientCell>());
  }
  results_ = f(inputs);
  for (const Array& result : results_) outputs_.push_back(edge_of(result, id()));
}

Arrays Tape::derive(Direction direction, const Arrays& seeds, Aftermath aftermath) const {
  std::vector<Seed> starts;
  for (std::size_t i = 0; i < seeds.size(); ++i)
    starts.push_back({(direction == Direction::forward ? leaves_ : outputs_)[i], seeds[i]});
  if (direction == Direction::forward) return run_forward(starts, outputs_, id(), aftermath);

  // The leaves were made in order, and are reached in the opposite one.
  std::vector<Seed> arrivals = run_backward(starts, id(), aftermath);
  Arrays gradients(leaves_.size());
  for (std::size_t i = 0; i < leaves_.size() && !arrivals.empty(); ++i) {
    if (arrivals.back().edge.node.get() != leaves_[i].node.get()) continue;
    gradients[i] = std::move(arrivals.back().value);
    arrivals.pop_back();
  }
  return gradients;
}

}  // namespace plait
