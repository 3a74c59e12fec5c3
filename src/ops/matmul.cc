#include "plait/ops/matmul.h"

#include <algorithm>

#include "ir/type_rules.h"
#include "ops/apply.h"
#include "ops/integer_matmul.h"
#include "ops/products.h"
#include "ops/promotion.h"
#include "ops/shaping.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"

namespace plait {
namespace {

Shape batch_of(const Array& x) { return {x.shape().begin(), x.shape().end() - 2}; }

Array with_batch(const Array& x, Shape batch) {
  batch.append(x.shape().end() - 2, x.shape().end());
  return broadcast_if_needed(x, batch);
}

/// Both have two axes or more, and dtypes that the primitive takes.
Array multiply_matrices(const Array& a, const Array& b) {
  const primitive::Matmul op{.allows_tf32 = ProductType(a.dtype(), a.device()).allows_tf32};
  if (a.ndim() > 2 && b.ndim() == 2) {
    // One tall product, so that the gradient of `b` is one product too.
    Shape shape = a.shape();
    shape.pop_back();
    const Array rows = reshape(a, {checked_size(shape), a.shape().back()});
    shape.push_back(b.shape().back());
    return reshape(apply(op, rows, b), shape);
  }
  if (a.ndim() == 2 && b.ndim() == 2) return apply(op, a, b);
  const Shape batch = broadcast_shapes("matmul", batch_of(a), batch_of(b));
  return apply(op, with_batch(a, batch), with_batch(b, batch));
}

/// As four real products, which have the micro-kernel.
Array multiply_complex(const Array& a, const Array& b) {
  const std::array parts{real(a), imag(a), real(b), imag(b)};
  const auto product = [&](int i, int j) { return multiply_matrices(parts[i], parts[2 + j]); };
  return product(0, 0) - product(1, 1) + (product(0, 1) + product(1, 0)) * std::complex(0.0, 1.0);
}

/// Checks the shapes, and has `multiply` see vectors as matrices.
Array product(const Array& a, const Array& b, Array (*multiply)(const Array&, const Array&)) {
  if (a.ndim() == 0 || b.ndim() == 0)
    fail<ShapeError>("matmul: each operand needs an axis: {} @ {}", a.shape(), b.shape());
  if (a.shape().back() != b.shape()[std::max(b.ndim() - 2, 0)]) {
    fail<ShapeError>("matmul: inner sizes differ: {} @ {}", a.shape(), b.shape());
  }
  if (b.ndim() == 1) return squeeze(product(a, expand_dims(b, 1), multiply), -1);
  if (a.ndim() == 1) return squeeze(multiply(expand_dims(a, 0), b), -2);
  return multiply(a, b);
}

Array multiply_promoted(const Array& a, const Array& b) {
  const DType dtype = promote_types(a.dtype(), b.dtype());
  const DType operands = ProductType(dtype, a.device()).operands;
  const Array left = astype(a, operands, false);
  const Array right = astype(b, operands, false);
  return astype(is_kind(dtype, Kind::complex) ? multiply_complex(left, right)
                                              : multiply_matrices(left, right),
                dtype, false);
}

}  // namespace

Array matmul(const Array& a, const Array& b) { return product(a, b, multiply_promoted); }

Array widening_matmul(const Array& a, const Array& b) { return product(a, b, multiply_matrices); }

}  // namespace plait
