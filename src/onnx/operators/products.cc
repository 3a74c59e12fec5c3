// Matrix products and determinants.

#include "onnx/operators/common.h"
#include "plait/routines/contraction.h"

namespace plait::onnx {
namespace {

Array scaled(const Array& x, double factor) { return factor == 1 ? x : cast_like(x * factor, x); }

Results grouped_matmul(const Call& call) {
  const Array& weights = call.of_rank(1, 3);
  const Array& groups = call.of_rank(2, 2);
  const Array x = wide(call.of_rank(0, 2));
  const Array matrices = call.flag("transB") ? matrix_transpose(weights) : weights;
  // Either every row meets every group, or each choice gets a copy of its matrix. The second costs
  // about 16 times as much for each product.
  const Array products =
      weights.shape(0) <= 16 * groups.shape(1)
          ? take_along_axis(permute_dims(matmul(x, matrices), {1, 0, 2}), expand_dims(groups, 2), 1)
          : squeeze(matmul(expand_dims(x, {1, 2}), take(matrices, groups, 0)), 2);
  return cast_like(call.has_input(3) ? products + take(call[3], groups, 0) : products, call[0]);
}

Results einstein_sum(const Call& call) {
  std::string equation = call.required<std::string>("equation");
  std::erase(equation, ' ');
  return cast_like(einsum(equation, call.arrays_from(0)), call[0]);
}

/// Gaussian elimination with partial pivoting, as array code so that the core needs no LAPACK.
Results determinant(const Call& call) {
  Array rest = wide(call[0]);
  if (rest.shape(-1) != rest.shape(-2))
    fail<ShapeError>("needs square matrices, got {}", rest.shape());
  Array product = ones({rest.shape().begin(), rest.shape().end() - 2}, rest.dtype());
  for (std::int64_t size = rest.shape(-1); size > 0; --size) {
    const Array chosen = argmax(abs(part(rest, -1, 0, 1)), -2, keepdims);
    const Array pivot_row = take_along_axis(rest, chosen, -2);
    const Array pivot = part(pivot_row, -1, 0, 1);
    product = product * squeeze(where(chosen == 0, pivot, -pivot), {-2, -1});
    const Array below = expand_dims(arange(1, size), 1);
    const Array others = take_along_axis(rest, where(below == chosen, 0, below), -2);
    const Array factors = part(others, -1, 0, 1) / where(pivot == 0, 1, pivot);
    rest = part(others - factors * pivot_row, -1, 1, size - 1);
  }
  return cast_like(product, call[0]);
}

constexpr auto product_table = std::to_array<Operator>({
    {"Det", determinant},
    {"Einsum", einstein_sum},
    {"Gemm",
     [](const Call& c) -> Results { return general_product(c, c[0], c[1], c.optional(2)); }},
    {"GroupedMatMul", grouped_matmul},
    {"MatMul", [](const Call& c) -> Results { return matmul(c[0], c[1]); }},
});

}  // namespace

Array general_product(const Call& call, const Array& a, const Array& b, const Array& c) {
  const auto operand = [&](const Array& x, std::string_view flag) {
    return wide(call.flag(flag) && x.ndim() > 1 ? matrix_transpose(x) : x);
  };
  const Array product =
      scaled(matmul(operand(a, "transA"), operand(b, "transB")), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  return cast_like(!c.is_null() && beta != 0 ? product + scaled(wide(c), beta) : product, a);
}

Family product_operators() { return product_table; }

}  // namespace plait::onnx
