#include "onnx/export/builder.h"

#include <algorithm>

#include "core/fail.h"
#include "plait/core/type_info.h"
#include "plait/ops/creation.h"

namespace plait::onnx {
namespace {

[[noreturn]] void fail_to_fit(const auto& values) {
  fail<UnsupportedError>(
      "it has a number that follows the free sizes by no formula that Plait can find: {}, ...",
      listed(std::span(values).first(std::min<std::size_t>(values.size(), 5)),
             [](auto value) { return text("{}", value); }));
}

}  // namespace

Builder Builder::nested() const {
  Builder inner(shared_);
  inner.graph.name = "body";
  inner.sizes_ = sizes_;
  inner.sources_ = sources_;
  inner.integers_ = integers_;
  return inner;
}

Name Builder::fresh_name(std::string_view stem) {
  Name name = text("{}_{}", stem, shared_.names.size());
  while (!shared_.names.insert(name).second) name += '_';
  return name;
}

Names Builder::add_many(std::string op_type, Names inputs, std::size_t outputs,
                        Attributes attributes) {
  Names names;
  while (names.size() < outputs) names.push_back(fresh_name(op_type));
  graph.nodes.push_back(
      {std::move(op_type), std::move(inputs), names, std::move(attributes), names[0]});
  return names;
}

Name Builder::add(std::string op_type, Names inputs, Attributes attributes) {
  return add_many(std::move(op_type), std::move(inputs), 1, std::move(attributes))[0];
}

Name Builder::cast(const Name& value, DType dtype) {
  Attributes attributes{{"to", dtype_to_onnx(dtype)}};
  if (dtype == float8_e4m3fn || dtype == float8_e5m2)
    attributes.emplace_back("saturate", std::int64_t{0});
  return add("Cast", {value}, attributes);
}

Name Builder::initializer(const Array& array) {
  const auto [entry, is_new] = shared_.stored.try_emplace(array.handle().get());
  if (is_new) {
    const auto chosen = shared_.chosen.find(entry->first);
    entry->second = chosen != shared_.chosen.end() ? chosen->second : fresh_name("constant");
    shared_.initializers.emplace_back(entry->second, array);
  }
  return entry->second;
}

void Builder::offer_sizes(const Name& value, const std::vector<Series>& shape) {
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (is_fixed(shape[axis]) || std::ranges::count(sizes_, shape[axis]) > 0 ||
        integers_.contains(shape[axis]))
      continue;
    sizes_.push_back(shape[axis]);
    sources_.emplace_back(value, axis);
  }
}

Name Builder::integers(const Dims& fixed) {
  return add("Constant", {}, {{"value", asarray(std::vector(fixed.begin(), fixed.end()))}});
}

Name Builder::integers(const std::vector<Series>& entries) {
  Dims fixed;
  for (const Series& entry : entries) {
    if (is_fixed(entry)) fixed.push_back(entry[0]);
  }
  if (fixed.size() == entries.size()) return integers(fixed);
  Names parts;
  for (const Series& entry : entries) parts.push_back(integer(entry));
  return parts.size() == 1 ? parts[0] : add("Concat", parts, on_axis(0));
}

Name Builder::computed(const Term& term) {
  Name product;
  for (const std::int64_t factor : term.factors) {
    const auto& [value, axis] = sources_[factor];
    Name& size = integers_[sizes_[factor]];
    if (size.empty()) size = add("Shape", {value}, {{"start", axis}, {"end", axis + 1}});
    product = product.empty() ? size : add("Mul", {product, size});
  }
  if (term.shift != 0) product = add("Add", {product, integers(Dims{term.shift})});
  return term.divisor == 1 ? product : add("Div", {product, integers(Dims{term.divisor})});
}

Name Builder::integer(const Series& values) {
  if (const auto found = integers_.find(values); found != integers_.end()) return found->second;
  const std::optional<IntegerFormula> formula =
      is_fixed(values) ? IntegerFormula{{}, values[0]} : fit_integers(values, sizes_);
  if (!formula) fail_to_fit(values);
  Name total =
      formula->offset != 0 || formula->terms.empty() ? integers(Dims{formula->offset}) : "";
  for (const auto& [coefficient, term] : formula->terms) {
    const Name scaled = coefficient == 1
                            ? computed(term)
                            : add("Mul", {computed(term), integers(Dims{coefficient})});
    total = total.empty() ? scaled : add("Add", {total, scaled});
  }
  return integers_[values] = total;
}

Name Builder::number(const std::vector<Scalar>& values, DType dtype) {
  const auto constant = [&](Scalar value, DType type) {
    return add("Constant", {}, {{"value", full({}, value, type)}});
  };
  if (is_fixed(values)) return constant(values[0], dtype);
  std::vector<double> reals;
  Series whole;
  for (const Scalar& value : values) {
    const double real = reals.emplace_back(value.as<double>());
    if (std::abs(real) < 0x1p53 && real == std::trunc(real))
      whole.push_back(static_cast<std::int64_t>(real));
  }
  if (whole.size() == reals.size()) return cast(add("Squeeze", {integer(whole)}), dtype);

  const double tolerance = 8 * finfo(dtype == float64 ? float64 : float32).eps;
  const std::optional<RealFormula> formula = fit_reals(reals, tolerance, sizes_);
  if (!formula) fail_to_fit(reals);
  // A term of 0, as in the step between the points of a range of one, must not give 0 times
  // infinity.
  Name base = computed(formula->term);
  if (formula->power < 0) base = add("Max", {base, integers(Dims{1})});
  const Name power =
      add("Pow", {cast(add("Squeeze", {base}), float64), constant(formula->power, float64)});
  return cast(add("Mul", {power, constant(formula->factor, float64)}), dtype);
}

Name Builder::reshaped(const Name& x, const Name& sizes) {
  return add("Reshape", {x, sizes}, {{"allowzero", std::int64_t{1}}});
}

Name Builder::flat(const Name& x) { return add("Reshape", {x, integers(Dims{-1})}); }

Name Builder::filled(const Name& value, const std::vector<Series>& sizes) {
  return sizes.empty() ? value : add("Expand", {value, integers(sizes)});
}

Name Builder::sliced(const Name& x, const Series& start, const Series& end, std::int64_t axis,
                     const Series& step) {
  return add("Slice",
             {x, integers({start}), integers({end}), integers(Dims{axis}), integers({step})});
}

}  // namespace plait::onnx
