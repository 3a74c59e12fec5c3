#pragma once

// Derivatives that are given by a rule, in place of those of the ops that computed a value.

#include <functional>

#include "ops/tape.h"

namespace plait {

/// A derivative in one direction, which is linear in the seeds. None of those is null.
using LinearRule =
    std::function<Arrays(const Arrays& inputs, const Arrays& results, const Arrays& seeds)>;

/// One may be left out, and is then the transpose of the other.
struct Rules {
  LinearRule forward{};
  LinearRule reverse{};
};

/// `f(inputs)`, with rules for its derivatives for them. Any arrays that `f` captured get the
/// derivatives of its ops.
PLAIT_API Arrays with_rules(std::string_view name, const Arrays& inputs, ArraysFunction f,
                            const Rules& rules);

}  // namespace plait
