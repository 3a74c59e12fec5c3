#pragma once

#include <optional>

#include "core/function_ref.h"
#include "ops/passes.h"
#include "plait/ops/gradients.h"

namespace plait {

using ArraysFunction = FunctionRef<Arrays(const Arrays&)>;

/// One call of a function, recorded on a fresh backprop id, whatever `no_grad` surrounds it. Every
/// derivative that is not left in `Array::grad` comes from one. Null arrays stand for zeros.
class Tape {
 public:
  /// Tracks the inexact inputs that `is_wanted` names, or all if it is empty. The id obeys the
  /// scopes of the one whose serial is `origin`.
  Tape(Arrays inputs, const std::vector<bool>& is_wanted, ArraysFunction f,
       std::optional<std::uint64_t> origin = {});

  const BackpropId& id() const { return scope_.id(); }
  const Arrays& results() const { return results_; }

  /// The results' tangents from the inputs', or the inputs' gradients from the results'.
  Arrays derive(Direction direction, const Arrays& seeds,
                Aftermath aftermath = Aftermath::freed) const;

 private:
  BackpropScope scope_;
  std::vector<Edge> leaves_;
  Arrays results_;
  std::vector<Edge> outputs_;
};

}  // namespace plait
