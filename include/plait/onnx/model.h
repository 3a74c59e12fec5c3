#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plait/core/named_arrays.h"

namespace plait::onnx {

/// One axis of a model's input or output: a fixed size, or a free one that may have a name.
struct Dimension {
  std::optional<std::int64_t> size;
  std::string name;
};

/// What a model declares about an input or output.
struct TensorInfo {
  std::string name;
  DType dtype = float32;
  /// Absent if even the number of axes is free.
  std::optional<std::vector<Dimension>> shape;
};

/// Formats as `float32 (batch, 3, 224, 224)`.
PLAIT_API std::string to_string(const TensorInfo& info);

/// A function on arrays, read from an ONNX file. It is compiled for each new shape of its inputs,
/// and works under `grad` and `compile`. Copies share it, and many threads may run it at once.
class PLAIT_API Model {
 public:
  /// Throws if the file is damaged, or lists every operator in it that is not supported.
  explicit Model(const std::filesystem::path& path);

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// The weights: floating initializers with at least one axis. Runs see writes to them.
  const NamedArrays& parameters() const;

  /// Takes every input by name, and gives the outputs in their order.
  NamedArrays run(const NamedArrays& inputs) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

inline Model load(const std::filesystem::path& path) { return Model(path); }

}  // namespace plait::onnx
