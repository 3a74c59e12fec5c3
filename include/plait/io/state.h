#pragma once

// State is named arrays that are restored in place, so that compiled functions see the new values.

#include <string>
#include <vector>

#include "plait/core/named_arrays.h"
#include "plait/core/path.h"

namespace plait {

struct StateMismatch {
  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
};

/// Writes `values` to the `targets` of the same names, casting floats. An array with several names
/// needs a value under one. If a value has the wrong shape or kind, or with `strict` if any is
/// missing or extra, it changes nothing and throws an error that lists them all.
PLAIT_API StateMismatch load_state(const NamedArrays& targets, const NamedArrays& values,
                                   bool strict = true);

/// Something with a name in a checkpoint: a module, an optimiser, a schedule, a sampler, or arrays.
struct CheckpointPart {
  template <class T>
  requires requires(const T& owner) { owner.state_dict(); }
  CheckpointPart(std::string part_name, const T& owner)
      : CheckpointPart(std::move(part_name), owner.state_dict()) {}
  CheckpointPart(std::string part_name, NamedArrays arrays)
      : name(std::move(part_name)), state(std::move(arrays)) {}

  std::string name;
  NamedArrays state;
};

/// One `.safetensors` file with the parts, any gradients that their arrays hold, and the state of
/// the default random generator. The save is atomic.
PLAIT_API void save_checkpoint(const Path& path, const std::vector<CheckpointPart>& parts);
/// Restores the given parts in place, and the default generator. The file may hold other parts too.
/// If anything does not fit, it throws and changes nothing.
PLAIT_API void load_checkpoint(const Path& path, const std::vector<CheckpointPart>& parts);

}  // namespace plait
