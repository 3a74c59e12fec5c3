#include <fmt/core.h>
#include <plait/plait.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <map>
#include <random>
#include <set>

#include "commands.h"

namespace plait::cli {
namespace {

using Shapes = std::map<std::string, Shape>;

/// Sizes with `x` or a comma between them.
Shape parse_sizes(const std::string& sizes) {
  Shape shape;
  for (const char* at = sizes.c_str();; ++at) {
    const auto [end, error] = std::from_chars(at, sizes.c_str() + sizes.size(), shape.push_back(0));
    if (error != std::errc() || (*end != 'x' && *end != ',' && *end != '\0')) {
      throw ValueError(fmt::format(R"(--shape needs sizes like 8 or 8x128, got "{}")", sizes));
    }
    if (*(at = end) == '\0') return shape;
  }
}

Shapes parse_shapes(const std::vector<std::string>& arguments, const onnx::Model& model) {
  std::set<std::string> inputs;
  std::set<std::string> free_sizes;
  for (const onnx::TensorInfo& input : model.inputs()) {
    inputs.insert(input.name);
    for (const onnx::Dimension& dimension : input.shape.value_or(std::vector<onnx::Dimension>())) {
      if (!dimension.name.empty()) free_sizes.insert(dimension.name);
    }
  }
  Shapes shapes;
  for (const std::string& argument : arguments) {
    const auto [name, sizes] = split_assignment(argument, "--shape NAME=SIZES");
    const Shape& shape = shapes[name] = parse_sizes(sizes);
    if (inputs.contains(name) || (free_sizes.contains(name) && shape.size() == 1)) continue;
    std::string message = fmt::format(
        "--shape {} is neither an input's shape nor one free size. The inputs are:", argument);
    for (const onnx::TensorInfo& input : model.inputs())
      message += fmt::format("\n  {}: {}", input.name, to_string(input));
    throw ValueError(message);
  }

  // One input's shape also settles its free sizes for the others.
  for (const onnx::TensorInfo& input : model.inputs()) {
    const auto given = shapes.find(input.name);
    if (given == shapes.end() || !input.shape || input.shape->size() != given->second.size())
      continue;
    for (std::size_t axis = 0; axis < input.shape->size(); ++axis) {
      if (const std::string& name = (*input.shape)[axis].name; !name.empty())
        shapes.emplace(name, Shape{given->second[axis]});
    }
  }
  return shapes;
}

Shape shape_of(const onnx::TensorInfo& input, const Shapes& shapes) {
  if (shapes.contains(input.name)) return shapes.at(input.name);
  if (!input.shape)
    throw ValueError(fmt::format(
        R"(input "{0}" declares no shape: give one with --shape {0}=SIZES)", input.name));
  Shape shape;
  for (const auto& [size, name] : *input.shape)
    shape.push_back(size.value_or(shapes.contains(name) ? shapes.at(name)[0] : 1));
  return shape;
}

/// Floats are standard normal. Integers are 0 or 1, which is valid as an index or a mask.
Array random_array(const Shape& shape, DType dtype, std::mt19937& generator) {
  std::normal_distribution<float> normal;
  std::vector<float> values(checked_size(shape));
  for (float& value : values) value = normal(generator);
  const Array floats = asarray(values, shape);
  return astype(is_kind(dtype, Kind::floating) ? floats : floats > 0, dtype);
}

template <class F>
double milliseconds(F f) {
  const auto start = std::chrono::steady_clock::now();
  f();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace

void bench(const BenchOptions& options) {
  std::optional<onnx::Model> model;
  const double load_time = milliseconds([&] { model = onnx::load(options.model); });
  const Shapes shapes = parse_shapes(options.shapes, *model);
  std::mt19937 generator;
  std::vector<NamedArrays> feeds(4);
  for (NamedArrays& feed : feeds) {
    for (const onnx::TensorInfo& input : model->inputs())
      feed.emplace_back(input.name, random_array(shape_of(input, shapes), input.dtype, generator));
  }

  const double first_time = milliseconds([&] { model->run(feeds[0]); });
  std::vector<double> times;
  for (double total = 0; total < 1000 * options.seconds || times.size() < 3;
       total += times.back()) {
    times.push_back(milliseconds([&] { model->run(feeds[times.size() % feeds.size()]); }));
  }
  std::sort(times.begin(), times.end());

  for (const auto& [name, array] : feeds[0])
    fmt::print("input      {}: {} {}\n", name, to_string(array.dtype()), to_string(array.shape()));
  fmt::print("threads    {} ({})\n", get_num_threads(), simd_target());
  fmt::print("load       {:.4g} ms\nfirst run  {:.4g} ms\n", load_time, first_time);
  fmt::print("median     {:.4g} ms (fastest {:.4g}, 99th percentile {:.4g}, {} runs)\n",
             times[times.size() / 2], times[0], times[times.size() * 99 / 100], times.size());
}

}  // namespace plait::cli
