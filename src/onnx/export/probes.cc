#include "onnx/export/probes.h"

#include <algorithm>

namespace plait::onnx {
namespace {

/// A prime, so that each axis can go through its sizes in an order of its own.
constexpr std::int64_t near_count = 11;
/// Views and broadcasts take short cuts for an axis of 1, which a sum or a slice can make of a 2.
constexpr std::int64_t least_size = 3;

std::vector<Dims> interleaved(const std::vector<Dims>& choices) {
  std::vector<Dims> probes(near_count);
  for (std::int64_t i = 0; i < near_count; ++i) {
    for (std::int64_t axis = 0; const Dims& sizes : choices) {
      const std::int64_t place = (i * (axis % (near_count - 1) + 1) + axis) % near_count;
      probes[i].push_back(sizes[place % sizes.size()]);
      ++axis;
    }
  }
  return probes;
}

/// Sizes of one axis that work: the nearest ones, or else the nearest multiples of something.
Dims working_sizes(const Dims& example, std::size_t axis, FunctionRef<bool(const Dims&)> works) {
  const std::int64_t given = example[axis];
  for (const std::int64_t step :
       {std::int64_t{1}, std::int64_t{4}, std::int64_t{32}, std::max<std::int64_t>(given, 1)}) {
    Dims sizes;
    Dims trial = example;
    for (std::int64_t i = 1; i <= 2 * near_count && std::ssize(sizes) < near_count; ++i) {
      trial[axis] = given + (i <= near_count ? i : near_count - i) * step;
      if (trial[axis] >= least_size && works(trial)) sizes.push_back(trial[axis]);
    }
    if (sizes.size() >= 4) return sizes;
  }
  return {given};
}

}  // namespace

std::vector<Dims> choose_probes(const Dims& example, FunctionRef<bool(const Dims&)> works) {
  if (example.empty()) return {example};
  std::vector<Dims> choices;
  for (const std::int64_t size : example) {
    Dims& sizes = choices.emplace_back();
    for (std::int64_t i = 1; i <= near_count; ++i) sizes.push_back(std::max(size, least_size) + i);
  }
  std::vector<Dims> probes = interleaved(choices);
  if (!std::ranges::all_of(probes, works)) {
    for (std::size_t axis = 0; axis < example.size(); ++axis)
      choices[axis] = working_sizes(example, axis, works);
    probes = interleaved(choices);
    std::erase_if(probes, [&](const Dims& sizes) { return !works(sizes); });
    if (probes.size() < 5) return {example};
  }
  for (std::size_t axis = 0; axis < example.size(); ++axis) {
    for (const std::int64_t gap : {137, 1031, 4096}) {
      Dims far = probes[0];
      far[axis] += gap;
      if (works(far)) probes.push_back(far);
    }
  }
  if (*std::ranges::min_element(example) >= least_size) probes.push_back(example);
  return probes;
}

std::vector<Dims> unit_probes(const Dims& example) {
  std::vector<Dims> probes(example.size(), example);
  for (std::size_t axis = 0; axis < example.size(); ++axis) probes[axis][axis] = 1;
  if (example.size() > 1) probes.emplace_back(example.size(), 1);
  if (!example.empty()) probes.push_back(example);
  return probes;
}

}  // namespace plait::onnx
