// Reductions, running totals and orderings.

#include <algorithm>

#include "onnx/operators/common.h"
#include "plait/ops/gradients.h"
#include "plait/ops/searching.h"
#include "plait/routines/binning.h"

namespace plait::onnx {
namespace {

/// Integers go through float64, whose sums are exact for far longer than float32's.
Array as_floats(const Array& x) {
  return is_kind(x.dtype(), Kind::floating) ? wide(x) : astype(x, float64);
}

/// ONNX gives the extreme of nothing a value: the far end of the dtype's range.
Array extreme(const Array& x, const Axes& axes, bool keep_dims, bool is_max) {
  if (x.size() > 0) return is_max ? max(x, axes, keep_dims) : min(x, axes, keep_dims);
  Scalar end = is_max ? -infinity : infinity;
  if (x.dtype() == bool_) end = !is_max;
  if (is_kind(x.dtype(), Kind::integer))
    end = is_max ? Scalar(iinfo(x.dtype()).min) : Scalar(iinfo(x.dtype()).max);
  return full_like(sum(x, axes, keep_dims), end, x.dtype());
}

Array log_sum_exp(const Array& x, const Axes& axes, bool keep_dims) {
  const Array greatest = stop_gradient(extreme(x, axes, keepdims, true));
  const Array shift = where(isfinite(greatest), greatest, 0);
  const Array result = log(sum(exp(x - shift), axes, keepdims)) + shift;
  return keep_dims ? result : squeeze(result, axes);
}

Array reduced(std::string_view kind, const Array& x, const Axes& axes, bool keep_dims) {
  if (kind == "Sum") return sum(x, axes, keep_dims);
  if (kind == "Mean") return mean(as_floats(x), axes, keep_dims);
  if (kind == "Max" || kind == "Min") return extreme(x, axes, keep_dims, kind == "Max");
  if (kind == "Prod") return prod(x, axes, keep_dims);
  if (kind == "L1") return sum(abs(x), axes, keep_dims);
  if (kind == "L2") return sqrt(sum(square(as_floats(x)), axes, keep_dims));
  if (kind == "SumSquare") return sum(square(wide(x)), axes, keep_dims);
  if (kind == "LogSum") return log(sum(as_floats(x), axes, keep_dims));
  return log_sum_exp(as_floats(x), axes, keep_dims);
}

Results reduction(const Call& call) {
  const Dims axes = call.integers(1, "axes").value_or(Dims());
  const bool takes_all = axes.empty() && !call.flag("noop_with_empty_axes");
  const std::string_view kind = std::string_view(call.op_type()).substr(std::size("Reduce") - 1);
  return cast_like(
      reduced(kind, call[0], takes_all ? Axes() : Axes(axes), call.flag("keepdims", true)),
      call[0]);
}

template <Array (*F)(const Array&, std::optional<int>, bool)>
Results arg_reduction(const Call& call) {
  const int axis = call.axis(0, call[0].ndim());
  const bool keep_dims = call.flag("keepdims", true);
  if (!call.flag("select_last_index")) return F(call[0], axis, keep_dims);
  return call[0].shape(axis) - 1 - F(flip(call[0], axis), axis, keep_dims);
}

template <Array (*F)(const Array&, std::optional<int>, std::optional<DType>, bool)>
Results cumulative(const Call& call) {
  const int axis = normalize_axis(call.op_type(), call.number(1), call[0].ndim());
  const auto directed = [&](const Array& x) { return call.flag("reverse") ? flip(x, axis) : x; };
  const Array totals = F(directed(call[0]), axis, call[0].dtype(), call.flag("exclusive"));
  return directed(part(totals, axis, 0, call[0].shape(axis)));
}

Results log_cumulative_sum_exp(const Call& call) {
  return cast_like(running(wide(call[0]), call.axis(0, call[0].ndim()), logaddexp), call[0]);
}

Results top(const Call& call) {
  const std::int64_t k = call.has_input(1) ? call.number(1) : call.required<std::int64_t>("k");
  const auto [values, indices] =
      top_k(call[0], k, call.axis(-1, call[0].ndim()), call.flag("largest", true));
  return {values, indices};
}

Results unique(const Call& call) {
  const bool is_flat = !call.find<std::int64_t>("axis");
  const Array x = is_flat ? reshape(call[0], {call[0].size()}) : call[0];
  const int axis = call.axis(0, x.ndim());
  const std::int64_t count = x.shape(axis);
  // Each further column refines the ranks of the slices, which sorts them lexicographically.
  Array ranks = zeros({count}, int64);
  const Array rows = reshape(moveaxis(x, axis, 0), {count, count > 0 ? x.size() / count : 0});
  for (const Array& column : unstack(rows, 1))
    ranks = unique_inverse(ranks * count + unique_inverse(column).second).second;
  const Unique found = unique_all(ranks);
  const Array order =
      call.flag("sorted", true) ? arange(found.indices.size()) : argsort(found.indices);
  const Array firsts = take(found.indices, order);
  return {take(x, firsts, axis), firsts, take(argsort(order), found.inverse_indices),
          take(found.counts, order)};
}

/// Counts n-grams of integers.
Results tf_idf(const Call& call) {
  const Dims& pool = call.required<Dims>("pool_int64s");
  const Dims& starts = call.required<Dims>("ngram_counts");
  const Array places = vector_of(call.required<Dims>("ngram_indexes"));
  if (places.size() == 0) fail<FormatError>("it has no n-grams");
  const Array rows = expand_dims(astype(call[0], int64), -2);
  const std::int64_t length = rows.shape(-1);
  std::vector<Array> counts;
  for (std::int64_t n = 1; n <= std::ssize(starts); ++n) {
    const std::int64_t end = n < std::ssize(starts) ? starts[n] : std::ssize(pool);
    const Array grams = reshape(part(vector_of(pool), 0, starts[n - 1], end - starts[n - 1]),
                                {(end - starts[n - 1]) / n, n});
    Shape shape = rows.shape();
    shape.pop_back();
    shape.back() = grams.shape(0);
    Array& total = counts.emplace_back(zeros(shape, float32));
    if (n < call.count("min_gram_length") || n > call.count("max_gram_length")) continue;
    const std::int64_t widest = n == 1 ? 1 : call.integer("max_skip_count", 0) + 1;
    for (std::int64_t gap = 1; gap <= widest && (n - 1) * gap < length; ++gap) {
      Array matches = full({}, true);
      for (std::int64_t i = 0; i < n; ++i)
        matches =
            matches & (part(rows, -1, i * gap, length - (n - 1) * gap) == part(grams, 1, i, 1));
      total = total + sum(matches, -1, false, float32);
    }
  }
  const std::string_view mode = call.choice("mode", {"TF", "IDF", "TFIDF"});
  Array scores = mode == "IDF" ? minimum(concat(counts, -1), 1) : concat(counts, -1);
  const auto* weights = call.find<std::vector<float>>("weights");
  if (weights && mode != "TF") scores = scores * asarray(*weights);
  Shape shape = scores.shape();
  shape.back() = *std::ranges::max_element(call.required<Dims>("ngram_indexes")) + 1;
  return scatter_add(zeros(shape, float32), places, scores, -1);
}

constexpr unsigned axes = Operator::all_but_first;

constexpr auto reduction_table = std::to_array<Operator>({
    {"ArgMax", arg_reduction<argmax>},
    {"ArgMin", arg_reduction<argmin>},
    {"CumProd", cumulative<cumulative_prod>, axes},
    {"CumSum", cumulative<cumulative_sum>, axes},
    {"LogCumSumExp", log_cumulative_sum_exp},
    {"ReduceL1", reduction, axes},
    {"ReduceL2", reduction, axes},
    {"ReduceLogSum", reduction, axes},
    {"ReduceLogSumExp", reduction, axes},
    {"ReduceMax", reduction, axes},
    {"ReduceMean", reduction, axes},
    {"ReduceMin", reduction, axes},
    {"ReduceProd", reduction, axes},
    {"ReduceSum", reduction, axes},
    {"ReduceSumSquare", reduction, axes},
    {"TfIdfVectorizer", tf_idf},
    {"TopK", top, Operator::all_but_first},
    {"Unique", unique, 0, Nature::reads_data},
});

}  // namespace

Family reduction_operators() { return reduction_table; }

}  // namespace plait::onnx
