#include "onnx/export/trial.h"

#include <algorithm>

#include "onnx/operators/common.h"
#include "onnx/schedule.h"
#include "plait/routines/statistics.h"

namespace plait::onnx {
namespace {

bool is_close(const Array& actual, const Array& expected) {
  if (actual.shape() != expected.shape()) return false;
  if (expected.size() == 0 || !is_kind(expected.dtype(), Kind::floating))
    return all(actual == expected).item<bool>();
  const Array wanted = astype(expected, float64);
  const auto scale = max(where(isfinite(wanted), abs(wanted), 0)).item<double>();
  const double tolerance =
      std::sqrt(finfo(expected.dtype() == float64 ? float32 : expected.dtype()).eps);
  return allclose(astype(actual, float64), wanted, 0, tolerance * std::max(scale, 1.0), true);
}

}  // namespace

bool gives(const ModelProto& model, const std::vector<Array>& inputs,
           const std::vector<Array>& expected) try {
  ModelProto trial = model;
  // These belong to the user, and a program makes those that it takes as constants read-only.
  for (auto& [name, array] : trial.graph.initializers) array = copy(array);
  Program program = resolve(trial).program;
  analyze(program, std::vector<bool>(inputs.size(), true));
  const std::vector<Value> outputs =
      Schedule(program, program.outputs).run(std::vector<Value>(inputs.begin(), inputs.end()));
  return std::ranges::equal(outputs, expected, [](const Value& actual, const Array& wanted) {
    return is_close(actual.get<Array>(), wanted);
  });
} catch (const CancelledError&) {
  throw;
} catch (const Error&) {
  return false;
}

}  // namespace plait::onnx
