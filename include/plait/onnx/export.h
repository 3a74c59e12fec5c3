#pragma once

#include <map>

#include "plait/core/path.h"
#include "plait/transforms/convert.h"

namespace plait::onnx {

struct ExportOptions {
  /// One for each array among the arguments, and among the results. They default to the keys of a
  /// dict, or else to "input_0" and "output_0" and so on.
  std::vector<std::string> input_names{};
  std::vector<std::string> output_names{};
  /// For an input's name, the axes whose sizes are free, with their names: `{{"x", {{0,
  /// "batch"}}}}`. Axes of one name have one size.
  std::map<std::string, std::map<int, std::string>> free_axes{};
  /// Names for the arrays that the function captures, such as a module's `state_dict()`.
  NamedArrays parameters{};
};

PLAIT_API void export_function(const Function& f, const Tuple& arguments, const Path& path,
                               const ExportOptions& options = {});

/// Writes what `f(arguments...)` does as a standard ONNX model, atomically. With free axes, `f` is
/// traced at several sizes, and each number that differs becomes a formula of the sizes. Throws,
/// and names the op, if ONNX cannot express one or a number fits no formula.
template <class F, class... Args>
void export_model(F f, const std::tuple<Args...>& arguments, const Path& path,
                  const ExportOptions& options = {}) {
  export_function(detail::on_values<detail::Plain<Args>...>(f),
                  to_value(arguments).template get<Tuple>(), path, options);
}

}  // namespace plait::onnx
