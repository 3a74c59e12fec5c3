#pragma once

#include <unordered_map>

#include <algorithm>
#include "onnx/export/fit.h"
#include "onnx/file/proto.h"

namespace plait::onnx {

/// The name of a value.
using Name = std::string;

/// Writes the nodes of one ONNX graph, and the arithmetic for numbers that follow free sizes.
class Builder {
 public:
  /// What a graph shares with its subgraphs.
  struct Shared {
    std::set<Name> names;
    NamedArrays initializers;
    /// Names that the user chose for captured arrays, and those that are in use.
    std::unordered_map<const detail::Body*, Name> chosen;
    std::unordered_map<const detail::Body*, Name> stored;
    std::int64_t opset = 20;
  };

  explicit Builder(Shared& shared) : shared_(shared) {}
  /// For a subgraph, which can see what this one has so far.
  Builder nested() const;

  Name fresh_name(std::string_view stem);
  std::vector<Name> add_many(std::string op_type, std::vector<Name> inputs, std::size_t outputs,
                             Attributes attributes = {});
  Name add(std::string op_type, std::vector<Name> inputs, Attributes attributes = {});
  Name cast(const Name& value, DType dtype);
  void need_opset(std::int64_t version) { shared_.opset = std::max(shared_.opset, version); }
  Name initializer(const Array& array);

  /// Lets formulas use the sizes of a value.
  void offer_sizes(const Name& value, const std::vector<Series>& shape);
  /// An int64 vector, and a number with no axes. They throw if no formula fits.
  Name integers(const std::vector<Series>& entries);
  Name integers(const Dims& fixed);
  Name number(const std::vector<Scalar>& values, DType dtype);

  GraphProto graph;

 private:
  /// Each of these is a vector of one element.
  Name integer(const Series& values);
  Name computed(const Term& term);

  Shared& shared_;
  std::vector<Series> sizes_;
  /// The value and the axis that has each of those.
  std::vector<std::pair<Name, std::int64_t>> sources_;
  std::map<Series, Name> integers_;
};

inline bool is_fixed(const auto& series) {
  return std::ranges::count(series, series[0]) == std::ssize(series);
}

}  // namespace plait::onnx
