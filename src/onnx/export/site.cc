#include "onnx/export/site.h"

#include <algorithm>

#include "io/raw.h"
#include "plait/ops/movement.h"

namespace plait::onnx {
namespace {

void check_structure(const std::vector<ir::Graph>& graphs) {
  const ir::Graph& first = graphs[0];
  const auto is_alike = [](const Node& a, const Node& b) {
    return a.op.name() == b.op.name() && a.inputs == b.inputs && a.type.dtype == b.type.dtype &&
           a.type.layout.rank() == b.type.layout.rank();
  };
  for (const ir::Graph& other : graphs) {
    const auto [a, b] = std::ranges::mismatch(first.nodes, other.nodes, is_alike);
    if (a == first.nodes.end() && b == other.nodes.end() && first.outputs == other.outputs)
      continue;
    const Node& culprit = a != first.nodes.end()   ? *a
                          : b != other.nodes.end() ? *b
                                                   : other.nodes.back();
    fail<UnsupportedError>(
        "cannot export {}: the function has it at some sizes of the free axes, but not at others",
        culprit.op.name());
  }
}

/// An initializer, or else a formula for each element of a small array that differs between traces.
Name stored(Builder& out, const std::vector<Array>& arrays) {
  const Array& array = arrays[0];
  const auto has_shape = [&](const Array& other) { return other.shape() == array.shape(); };
  const auto is_equal = [&](const Array& other) {
    return other.is(array) || (has_shape(other) && io::RowMajorBytes(other).bytes() ==
                                                       io::RowMajorBytes(array).bytes());
  };
  if (std::ranges::all_of(arrays, is_equal)) return out.initializer(array);
  constexpr std::int64_t max_fitted_size = 8;
  if (array.size() > max_fitted_size || !std::ranges::all_of(arrays, has_shape))
    fail<UnsupportedError>(
        "it uses an array of {} that was made outside the trace, and follows the free sizes. "
        "Make it with Plait's functions",
        array.type());
  Names entries;
  for (std::int64_t i = 0; i < array.size(); ++i) {
    std::vector<Scalar> values;
    for (const Array& other : arrays) values.push_back(reshape(other, {-1})[i].item());
    entries.push_back(
        out.add("Unsqueeze", {out.number(values, array.dtype()), out.integers(Dims{0})}));
  }
  return out.reshaped(out.add("Concat", entries, on_axis(0)), out.integers(array.shape()));
}

}  // namespace

Site::Site(Builder& builder, std::vector<ir::Graph> graphs)
    : out(builder),
      graphs_(std::move(graphs)),
      live_(graph().live_nodes()),
      names_(graph().nodes.size()) {
  check_structure(graphs_);
}

std::vector<Series> Site::shape(NodeId value) const {
  std::vector<const ArrayType*> types;
  for (const ir::Graph& trace : graphs_) types.push_back(&trace[value].type);
  return sizes_of(types);
}

void Site::define(NodeId value, const Name& name) {
  if (name.empty()) return;
  names_[value] = name;
  out.offer_sizes(name, shape(value));
}

const Name& Site::name_of(NodeId value) {
  if (names_[value].empty()) names_[value] = stored(out, arrays_.at(value));
  return names_[value];
}

Name Site::input_as(std::size_t i, DType wanted) {
  return input_type(i).dtype == wanted ? input(i) : out.cast(input(i), wanted);
}

Names Site::inputs() {
  Names names;
  for (const NodeId value : node().inputs) names.push_back(name_of(value));
  return names;
}

}  // namespace plait::onnx
