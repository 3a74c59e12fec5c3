#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plait/core/named_arrays.h"
#include "plait/core/path.h"
#include "plait/core/value.h"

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
  std::optional<std::vector<Dimension>> shape{};
  /// Whether it is a "list" of such arrays, and whether it may be none.
  bool is_sequence = false;
  bool is_optional = false;
};

/// Formats as `float32 (batch, 3, 224, 224)`.
PLAIT_API std::string to_string(const TensorInfo& info);

using NamedValues = std::vector<std::pair<std::string, Value>>;

struct LoadOptions {
  /// The most threads that loading or one run may use. 1 is the caller's alone.
  std::optional<int> threads{};
  /// Where the weights go, and each run. Inputs on the CPU are brought there, and outputs stay.
  Device device = default_device();
};

/// A function on arrays, read from an ONNX file. It is compiled for each new shape of its inputs,
/// and works under every transform. Copies share it, and many threads may run it at once.
class PLAIT_API Model {
 public:
  /// Throws if the file is damaged, or lists every operator in it that is not supported.
  explicit Model(const Path& path, const LoadOptions& options = {});
  /// The same from the bytes of a file that has no external data. They are not kept.
  explicit Model(std::span<const std::byte> bytes, const LoadOptions& options = {});

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  /// The weights: floating initializers with at least one axis. Runs see writes to them.
  const NamedArrays& parameters() const;

  /// Takes every input by name. Gives the named outputs, or else all of them in their order.
  NamedArrays run(const NamedArrays& inputs, const std::vector<std::string>& outputs = {}) const;
  /// The same for a model that takes or gives sequences or optionals.
  NamedValues run_values(const NamedValues& inputs,
                         const std::vector<std::string>& outputs = {}) const;

  /// Writes the graph that was loaded, with the parameters as they are now.
  void save(const Path& path) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

inline Model load(const Path& path, const LoadOptions& options = {}) {
  return Model(path, options);
}
inline Model load(std::span<const std::byte> bytes, const LoadOptions& options = {}) {
  return Model(bytes, options);
}

/// What is in a file, whether Plait can run it or not.
struct Summary {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  /// The version of each domain. The default one is "".
  std::map<std::string, std::int64_t> opsets;
  /// How often each is used, in subgraphs and functions too.
  std::map<std::string, std::int64_t> operators;
  /// Of all initializers.
  std::int64_t parameter_count = 0;
  std::int64_t parameter_bytes = 0;
  std::vector<std::string> unsupported;
  /// Graphviz source for the nodes of the main graph.
  std::string dot;
};

PLAIT_API Summary summarize(const Path& path);

/// The operators that Plait has. Those outside the default domain are named as "domain.Operator".
PLAIT_API std::vector<std::string> supported_operators();

}  // namespace plait::onnx
