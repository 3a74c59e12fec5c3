#include "plait/ops/matmul.h"

#include "ir/type_rules.h"
#include "ops/apply.h"
#include "plait/ops/movement.h"

namespace plait {
namespace {

Shape batch_of(const Array& x) { return {x.shape().begin(), x.shape().end() - 2}; }

Array with_batch(const Array& x, Shape batch) {
  batch.append(x.shape().end() - 2, x.shape().end());
  return x.shape() == batch ? x : broadcast_to(x, batch);
}

/// Both have two axes or more, and one dtype.
Array multiply_matrices(const Array& a, const Array& b) {
  if (a.ndim() > 2 && b.ndim() == 2) {
    // One tall product, so that the gradient of `b` is one product too.
    Shape shape = a.shape();
    shape.pop_back();
    const Array rows = reshape(a, {checked_size(shape), a.shape().back()});
    shape.push_back(b.shape().back());
    return reshape(apply(primitive::Matmul{}, rows, b), shape);
  }
  const Shape batch = broadcast_shapes("matmul", batch_of(a), batch_of(b));
  return apply(primitive::Matmul{}, with_batch(a, batch), with_batch(b, batch));
}

}  // namespace

Array matmul(const Array& a, const Array& b) {
  if (a.ndim() == 0 || b.ndim() == 0)
    fail<ShapeError>("matmul: each operand needs an axis: {} @ {}", a.shape(), b.shape());
  if (a.shape().back() != b.shape()[std::max(b.ndim() - 2, 0)]) {
    fail<ShapeError>("matmul: inner sizes differ: {} @ {}", a.shape(), b.shape());
  }
  if (b.ndim() == 1) return squeeze(matmul(a, expand_dims(b, 1)), -1);
  if (a.ndim() == 1) return squeeze(matmul(expand_dims(a, 0), b), -2);
  const DType dtype = promote_types(a.dtype(), b.dtype());
  return multiply_matrices(astype(a, dtype, false), astype(b, dtype, false));
}

}  // namespace plait
