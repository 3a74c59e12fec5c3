#include <filesystem>

#include <fmt/format.h>
#include <plait/plait.h>

#include "commands.h"

namespace plait::cli {

void run(const RunOptions& options) {
  const std::filesystem::path output = options.output;
  const bool is_archive = output.extension() == ".npz";
  if (!is_archive && output.extension() != ".npy")
    throw ValueError(options.output + ": the output file must end in .npy or .npz");
  const onnx::Model model = onnx::load(options.model, {.device = Device::parse(options.device)});
  if (!is_archive && model.outputs().size() != 1) {
    throw ValueError(fmt::format("{} has {} outputs, and a .npy file holds one. Name a .npz file",
                                 options.model, model.outputs().size()));
  }

  NamedArrays inputs;
  for (const std::string& argument : options.inputs) {
    const auto [name, file] = split_assignment(argument, "--input NAME=FILE.npy");
    inputs.emplace_back(name, load(file));
  }
  const NamedArrays results = model.run(inputs);
  is_archive ? save(output, results) : save(output, results.front().second);
  for (const auto& [name, array] : results)
    fmt::print("{}: {} {}\n", printable(name), to_string(array.dtype()), to_string(array.shape()));
}

}  // namespace plait::cli
