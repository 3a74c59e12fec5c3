// Basic indexing, which gives views.

#include "ops/indexing.h"

#include <algorithm>

#include "ops/apply.h"
#include "ops/tracer.h"

namespace plait {
namespace {

/// Python's rules: an end may count from the back, and is clamped.
primitive::Slice resolve(const Slice& slice, int axis, std::int64_t size) {
  const std::int64_t step = slice.step;
  if (step == 0) fail<ValueError>("a slice's step must not be zero");
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = size + low;
  const auto end = [&](std::optional<std::int64_t> given, std::int64_t otherwise) {
    return given ? std::clamp(*given < 0 ? *given + size : *given, low, high) : otherwise;
  };
  const std::int64_t start = end(slice.start, step > 0 ? low : high);
  const std::int64_t distance = end(slice.stop, step > 0 ? high : low) - start;
  const std::int64_t count = step > 0 ? (distance > 0 ? (distance - 1) / step + 1 : 0)
                                      : (distance < 0 ? (distance + 1) / step + 1 : 0);
  return {{}, axis, start, step, count};
}

primitive::Slice resolve(std::int64_t position, int axis, std::int64_t size) {
  if (position < -size || position >= size) {
    fail<IndexError>("index {} is out of range for axis {} of size {}", position, axis, size);
  }
  return {{}, axis, position < 0 ? position + size : position, 1, 1};
}

template <class Term>
std::int64_t count_of(std::span<const Index> indices) {
  return std::count_if(indices.begin(), indices.end(),
                       [](const Index& index) { return std::holds_alternative<Term>(index.term); });
}

}  // namespace

Array slice_axis(const Array& x, int axis, const Slice& slice) {
  return apply(resolve(slice, axis, x.shape()[axis]), x);
}

Array basic_view(const Array& x, std::span<const Index> indices) {
  const std::int64_t named = count_of<std::int64_t>(indices) + count_of<Slice>(indices);
  if (named > x.ndim()) fail<IndexError>("{} indices are too many for shape {}", named, x.shape());
  if (count_of<Ellipsis>(indices) > 1) fail<IndexError>("a subscript can have only one ellipsis");

  ViewChain view(x);
  bool is_narrowed = false;
  Shape kept;
  int axis = 0;
  const auto keep_axes = [&](std::int64_t count) {
    for (; count > 0; --count) kept.push_back(x.shape()[axis++]);
  };
  // A trace keeps a slice that has bounds even if it takes all, as it may not at other sizes.
  const bool is_traced = Tracer::current() != nullptr;
  const auto narrow = [&](const auto& term, bool is_bounded) {
    const primitive::Slice op = resolve(term, axis, x.shape()[axis]);
    if (op.count != x.shape()[axis++] || op.step != 1 || (is_traced && is_bounded)) {
      view.step(op);
      is_narrowed = true;
    }
    return op.count;
  };
  for (const Index& index : indices) {
    if (const auto* position = std::get_if<std::int64_t>(&index.term)) narrow(*position, true);
    if (const auto* slice = std::get_if<Slice>(&index.term))
      kept.push_back(narrow(*slice, slice->start || slice->stop));
    if (std::holds_alternative<NewAxis>(index.term)) kept.push_back(1);
    if (std::holds_alternative<Ellipsis>(index.term)) keep_axes(x.ndim() - named);
  }
  keep_axes(x.ndim() - axis);
  if (!is_narrowed || view.shape() != kept) view.step(primitive::Reshape{{}, kept});
  return std::move(view).finish();
}

}  // namespace plait
