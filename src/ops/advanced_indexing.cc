// Subscripts that hold arrays. The arrays become one list of positions on one merged axis.

#include <algorithm>

#include "ir/type_rules.h"
#include "ops/apply.h"
#include "ops/indexing.h"
#include "ops/promotion.h"
#include "ops/write.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/ops/searching.h"

namespace plait {
namespace {

const Array* array_of(const Index& index) { return std::get_if<Array>(&index.term); }

bool has_array(std::span<const Index> indices) {
  return std::any_of(indices.begin(), indices.end(), array_of);
}

/// The subscript's only term, if that is a mask over all of `x`.
const Array* whole_mask(const Array& x, std::span<const Index> indices) {
  const Array* mask = indices.size() == 1 ? array_of(indices[0]) : nullptr;
  return mask && mask->dtype() == bool_ && mask->shape() == x.shape() ? mask : nullptr;
}

/// (indices...), all of one shape, with the sizes of their axes as arguments: the positions that
/// they name in row-major order.
constexpr Routine merging{
    "merge_indices", [](const Routine::Call& call) {
      auto* positions = call.result<std::int64_t>();
      const std::int64_t count = call.input_types[0].layout.size();
      for (std::size_t axis = 0; axis < call.arguments.size(); ++axis) {
        const std::int64_t size = call.arguments[axis];
        const auto* indices = call.input<std::int64_t>(axis);
        for (std::int64_t i = 0; i < count; ++i) {
          const std::int64_t index = indices[i];
          if (index < -size || index >= size)
            fail<IndexError>("index {} is out of range for an axis of size {}", index, size);
          positions[i] = (axis == 0 ? 0 : positions[i] * size) + index + (index < 0 ? size : 0);
        }
      }
    }};

/// How many axes of the array a term stands for.
int axes_taken(const Index& index) {
  if (const Array* array = array_of(index)) return array->dtype() == bool_ ? array->ndim() : 1;
  return std::holds_alternative<std::int64_t>(index.term) ||
                 std::holds_alternative<Slice>(index.term)
             ? 1
             : 0;
}

/// A subscript with its slices applied, and the axes that its arrays index brought together.
class Advanced {
 public:
  Advanced(const Array& x, std::span<const Index> indices) {
    int named = 0;
    for (const Index& index : indices) named += axes_taken(index);
    if (named > x.ndim())
      fail<IndexError>("{} indices are too many for shape {}", named, x.shape());

    SmallVector<Index, 6> basic;
    int view_axis = 0;
    bool is_split = false;
    bool last_was_array = false;
    for (const Index& index : indices) {
      // Beside an array, an integer counts as one.
      const auto* position = std::get_if<std::int64_t>(&index.term);
      const bool is_array = position || array_of(index);
      is_split |= is_array && !last_was_array && !groups_.empty();
      last_was_array = is_array;
      if (is_array) {
        const int count = axes_taken(index);
        groups_.push_back({position ? full({}, *position, int64, x.device()) : *array_of(index),
                           view_axis, std::max(count, 1)});
        for (int i = 0; i < std::max(count, 1); ++i, ++view_axis)
          basic.push_back(count == 0 ? Index(newaxis) : Index(Slice{}));
      } else {
        view_axis += std::holds_alternative<Ellipsis>(index.term) ? x.ndim() - named : 1;
        basic.push_back(index);
      }
    }
    const auto is_whole = [](const Index& index) {
      const auto* slice = std::get_if<Slice>(&index.term);
      return slice && !slice->start && !slice->stop && slice->step == 1;
    };
    view = std::all_of(basic.begin(), basic.end(), is_whole) ? x : basic_view(x, basic);
    find_positions();
    axis = groups_[0].first_axis;
    if (is_split) move_to_front();
  }

  /// The view with the indexed axes as one, if its strides allow that, and otherwise a copy.
  Array merged() const {
    return view.shape() == merged_shape() ? view : reshape(view, merged_shape());
  }

  Shape merged_shape() const {
    Shape shape(view.shape().begin(), view.shape().begin() + axis);
    shape.push_back(merged_size_);
    shape.append(view.shape().begin() + axis + indexed_axes_, view.shape().end());
    return shape;
  }

  Array view;
  int axis = 0;
  Array positions;

 private:
  struct Group {
    Array index;
    int first_axis;
    int axis_count;
  };

  void find_positions() {
    primitive::External op{&merging, {}, {}, int64};
    SmallVector<Array, 3> parts;
    for (const auto& [index, first_axis, axis_count] : groups_) {
      const Shape sizes(view.shape().begin() + first_axis,
                        view.shape().begin() + first_axis + axis_count);
      const std::int64_t size = checked_size(sizes);
      Array own;
      if (index.dtype() == bool_) {
        const auto fits = [](std::int64_t mask, std::int64_t axis) {
          return mask == axis || mask == 0;
        };
        if (index.ndim() > 0 && !std::ranges::equal(index.shape(), sizes, fits))
          fail<IndexError>("a mask of {} does not fit axes of {}", index.shape(), sizes);
        own = flatnonzero(index);
      } else {
        if (!is_kind(index.dtype(), Kind::integer))
          fail<IndexError>("an index array must hold integers or bools, got {}", index.dtype());
        own = as_indices("index", index);
      }
      try {
        op.shape = broadcast_shapes("index", op.shape, own.shape());
      } catch (const ShapeError&) {
        fail<IndexError>("index arrays of {} and {} do not broadcast", op.shape, own.shape());
      }
      merged_size_ *= size;
      indexed_axes_ += axis_count;
      op.arguments.push_back(size);
      parts.push_back(std::move(own));
    }
    Inputs inputs;
    for (Array& part : parts) {
      if (part.shape() != op.shape) part = broadcast_to(part, op.shape);
      inputs.push_back(&part);
    }
    positions = parts.size() == 1 ? std::move(parts[0]) : apply(op, std::move(inputs));
  }

  void move_to_front() {
    Dims order;
    for (const Group& group : groups_) {
      for (int i = 0; i < group.axis_count; ++i) order.push_back(group.first_axis + i);
    }
    for (int other = 0; other < view.ndim(); ++other) {
      if (std::find(order.begin(), order.end(), other) == order.end()) order.push_back(other);
    }
    view = permute_dims(view, order);
    axis = 0;
  }

  SmallVector<Group, 3> groups_;
  std::int64_t merged_size_ = 1;
  int indexed_axes_ = 0;
};

}  // namespace

Array subscript(const Array& x, std::span<const Index> indices) {
  if (!has_array(indices)) return basic_view(x, indices);
  if (const Array* mask = whole_mask(x, indices)) return masked(x, *mask);
  const Advanced picks(x, indices);
  return take(picks.merged(), picks.positions, picks.axis);
}

void assign_at(const Array& x, std::span<const Index> indices, const Operand& value) {
  const Array values = as_array_like(value, x);
  if (!has_array(indices)) return basic_view(x, indices).assign(values);
  check_assignable(values.dtype(), x.dtype());
  // One value under a mask needs no positions, so it can be traced too.
  if (const Array* mask = whole_mask(x, indices); mask && values.ndim() == 0) {
    const Array fill = astype(values, x.dtype(), false);
    return write_result(primitive::Pointwise{function_of<scalar::Where>}, {mask, &fill, &x}, x);
  }

  const Advanced picks(x, indices);
  if (picks.view.layout().reshaped(picks.merged_shape()))
    return scatter_into(picks.merged(), picks.positions, values, picks.axis);
  picks.view.assign(reshape(scattered(picks.merged(), picks.positions, values, picks.axis, false),
                            picks.view.shape()));
}

Index::Index(std::int64_t position) : term(position) {}
Index::Index(Slice slice) : term(slice) {}
Index::Index(Ellipsis rest) : term(rest) {}
Index::Index(NewAxis axis) : term(axis) {}
Index::Index(Array picks) : term(std::move(picks)) {}
Index::Index(const Index&) = default;
Index& Index::operator=(const Index&) = default;
Index::~Index() = default;

Selection::Selection(Array array) : Array(std::move(array)) {}
Selection::Selection(const Selection&) = default;
Selection& Selection::operator=(const Selection&) & = default;
Selection::~Selection() = default;

Selection::Selection(const Array& source, std::span<const Index> indices)
    : Array(subscript(source, indices)) {
  if (!has_array(indices)) return;
  source_ = source;
  indices_.assign(indices.begin(), indices.end());
}

void Selection::operator=(const Operand& value) && {
  source_.is_null() ? assign(value) : assign_at(source_, indices_, value);
}

void Selection::write_back() const {
  if (!source_.is_null()) assign_at(source_, indices_, *this);
}

}  // namespace plait
