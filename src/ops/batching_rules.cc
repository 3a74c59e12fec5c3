#include "ops/batching_rules.h"

#include <algorithm>

#include "core/axes.h"
#include "ops/apply.h"
#include "ops/integer_matmul.h"
#include "plait/ops/matmul.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"

namespace plait {
namespace {

using namespace primitive;

Dims prefixed(std::int64_t first, Dims rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

/// An order of a lane's axes, as one of a batched array's.
Dims with_lanes_first(Dims order) {
  for (std::int64_t& axis : order) ++axis;
  return prefixed(0, std::move(order));
}

struct Batch {
  bool is_batched(std::size_t i) const { return inputs[i]->ndim() > types[i]->layout.rank(); }
  Array spread(std::size_t i) const {
    return with_lanes(*inputs[i], types[i]->layout.rank(), lanes);
  }

  /// Applies `op` with every input batched.
  Array apply_to_all(const Op& op) const {
    Arrays all;
    for (std::size_t i = 0; i < inputs.size(); ++i) all.push_back(spread(i));
    return apply(op, inputs_of(all));
  }

  /// A batched input with axes of size 1 added, for lanes of `rank` axes.
  Array aligned(std::size_t i, std::size_t rank) const {
    Shape shape = inputs[i]->shape();
    if (!is_batched(i) || shape.size() == rank + 1) return *inputs[i];
    while (shape.size() <= rank) shape.insert(shape.begin() + 1, 1);
    return reshape(*inputs[i], shape);
  }

  /// An input whose lanes follow one another along one of its axes.
  Array merged(std::size_t i, int axis) const {
    Shape shape = types[i]->shape();
    shape[axis] *= lanes;
    return reshape(axis == 0 ? spread(i) : swapped(spread(i)), shape);
  }
  /// Undoes that, for lanes of `shape`.
  Array parted(const Array& x, Shape shape, int axis) const {
    shape.insert(shape.begin() + axis, lanes);
    return axis == 0 ? reshape(x, shape) : swapped(reshape(x, shape));
  }
  /// A region of each lane of a vector, once those are merged.
  Layout in_each_lane(const Layout& region) const {
    return {prefixed(lanes, region.shape), prefixed(types[0]->shape()[0], region.strides),
            region.offset};
  }

  static Array swapped(const Array& x) {
    Dims order = all_axes(x.ndim());
    std::swap(order[0], order[1]);
    return permute_dims(x, order);
  }

  const Inputs& inputs;
  InputTypes types;
  std::int64_t lanes;
};

// These have no inputs, or rules of their own.
template <class P>
requires is_one_of<P, Input, Constant, Full, Iota, Call, Result> Array rule(const P&,
                                                                            const Batch&) {
  return {};
}

Array rule(const Pointwise& op, const Batch& b) {
  std::size_t rank = 0;
  for (const ArrayType* type : b.types) rank = std::max(rank, type->shape().size());
  Arrays operands;
  for (std::size_t i = 0; i < b.inputs.size(); ++i) operands.push_back(b.aligned(i, rank));
  return apply(op, inputs_of(operands));
}

Array rule(const Copy& op, const Batch& b) {
  return b.apply_to_all(Copy{op.dtype, with_lanes_first(op.order)});
}
Array rule(const Permute& op, const Batch& b) {
  return b.apply_to_all(Permute{{}, with_lanes_first(op.axes)});
}
Array rule(const is_one_of<Diagonal, Transfer> auto& op, const Batch& b) {
  return b.apply_to_all(op);
}
Array rule(const Reshape& op, const Batch& b) {
  return reshape(*b.inputs[0], prefixed(b.lanes, op.shape));
}

Array rule(const Broadcast& op, const Batch& b) {
  return broadcast_to(b.aligned(0, op.shape.size()), prefixed(b.lanes, op.shape));
}

Array rule(const Restride& op, const Batch& b) {
  return apply(Restride{{}, b.in_each_lane(op.region)}, b.merged(0, 0));
}

Array rule(const Update& op, const Batch& b) {
  return b.parted(apply(Update{b.in_each_lane(op.region)}, b.merged(0, 0), b.spread(1)),
                  b.types[0]->shape(), 0);
}

template <class P>
requires requires(P op) { op.axis; }
Array rule(P op, const Batch& b) {
  ++op.axis;
  return b.apply_to_all(op);
}

Array rule(Reduce op, const Batch& b) {
  op.axes <<= 1;
  return b.apply_to_all(op);
}

Array rule(External op, const Batch& b) {
  op.shape = prefixed(b.lanes, op.shape);
  return b.apply_to_all(op);
}

Array rule(Random op, const Batch& b) {
  if (b.is_batched(0)) return b.apply_to_all(op);
  const Random split{.distribution = Random::Distribution::integers,
                     .shape = {b.lanes, 2},
                     .dtype = uint64,
                     .is_fresh = true};
  op.is_fresh = false;
  return apply(op, apply(split, *b.inputs[0]));
}

Array rule(const Matmul&, const Batch& b) {
  const Array& left = *b.inputs[0];
  const Array& right = *b.inputs[1];
  if (left.dtype() != right.dtype()) return widening_matmul(left, right);
  // Outer products, as in per-example gradients, can then fuse with what reads them.
  if (left.shape(-1) == 1) return left * right;
  // A matrix that every lane shares is best on the right, where they make one tall product.
  return left.ndim() == 2
             ? matrix_transpose(matmul(matrix_transpose(right), matrix_transpose(left)))
             : matmul(left, right);
}

/// With one weight, the lanes are more images. Otherwise they are more groups.
Array rule(Convolution op, const Batch& b) {
  using Role = Convolution::Role;
  const std::array roles{op.result == Role::input ? Role::weight : Role::input,
                         op.result == Role::output ? Role::weight : Role::output};
  const auto is_shared = [&](std::size_t i) {
    return roles[i] == Role::weight && !b.is_batched(i);
  };
  const bool as_images = is_shared(0) || is_shared(1);
  const auto axis_for = [&](Role role) { return as_images || role == Role::weight ? 0 : 1; };
  const auto operand = [&](std::size_t i) {
    return is_shared(i) ? *b.inputs[i] : b.merged(i, axis_for(roles[i]));
  };
  const Shape shape = op.shape;
  op.shape[axis_for(op.result)] *= b.lanes;
  if (!as_images) op.groups *= b.lanes;
  return b.parted(apply(op, operand(0), operand(1)), shape, axis_for(op.result));
}

Array rule(Pool op, const Batch& b) {
  op.shape[0] *= b.lanes;
  const Array values = b.merged(0, 0);
  const Array result =
      b.inputs.size() == 1
          ? apply(op, values)
          : apply(op, values, b.inputs[1]->is(*b.inputs[0]) ? values : b.merged(1, 0));
  Shape shape = result.shape();
  shape[0] = b.types[0]->shape()[0];
  return b.parted(result, shape, 0);
}

}  // namespace

Array apply_to_lanes(const Op& op, const Inputs& inputs, InputTypes types, std::int64_t lanes) {
  const Batch batch{inputs, types, lanes};
  const auto* random = op.get_if<Random>();
  bool varies = random && random->is_fresh;
  for (std::size_t i = 0; i < inputs.size(); ++i) varies |= batch.is_batched(i);
  if (!varies) return apply_again(op, inputs);
  return op.visit([&](const auto& primitive) { return rule(primitive, batch); });
}

Array with_lanes(const Array& x, int rank, std::int64_t lanes) {
  return x.ndim() > rank ? x : broadcast_to(x, prefixed(lanes, x.shape()));
}

}  // namespace plait
