#include <algorithm>

#include "core/fail.h"
#include "linalg/lapack.h"
#include "linalg/tangents.h"
#include "ops/apply.h"
#include "ops/promotion.h"
#include "plait/linalg/linalg.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"
#include "plait/routines/structure.h"
#include "transforms/custom_rule.h"

namespace plait::linalg {
namespace {

Shape batch_of(const Array& x) { return {x.shape().begin(), x.shape().end() - 2}; }

Shape joined(Shape batch, const Shape& sizes) {
  batch.append(sizes.begin(), sizes.end());
  return batch;
}

void check_matrices(std::string_view op, const Array& x) {
  if (x.ndim() < 2) fail<ShapeError>("{}: needs two axes or more, got shape {}", op, x.shape());
}

std::int64_t side_of(std::string_view op, const Array& x) {
  check_matrices(op, x);
  if (x.shape(-1) != x.shape(-2))
    fail<ShapeError>("{}: needs square matrices, got shape {}", op, x.shape());
  return x.shape(-1);
}

void check_right_side(std::string_view op, const Array& a, const Array& b) {
  if (b.ndim() == 0 || b.shape(std::max(b.ndim() - 2, 0)) != a.shape(-2))
    fail<ShapeError>("{}: {} does not fit a right-hand side of {}", op, a.shape(), b.shape());
}

DType double_type(DType dtype) { return is_kind(dtype, Kind::complex) ? complex128 : float64; }
Array in_double(const Array& x) { return astype(x, double_type(x.dtype()), false); }

/// Runs a routine on `x`, which is in double precision, and gives its results with the given
/// shapes.
Arrays run(const Routine& routine, const Array& x, std::initializer_list<Shape> shapes,
           std::int64_t argument = 0) {
  std::int64_t size = 0;
  for (const Shape& shape : shapes) size += checked_size(shape);
  const Array packed = apply(
      primitive::External{&routine, {argument, size}, joined(batch_of(x), {size}), x.dtype()}, x);
  Arrays results;
  for (std::int64_t start = 0; const Shape& shape : shapes) {
    const std::int64_t end = start + checked_size(shape);
    results.push_back(reshape(packed[{ellipsis, Slice{std::exchange(start, end), end}}],
                              joined(batch_of(x), shape)));
  }
  return results;
}

/// The same for any dtype, and with derivatives.
Arrays factorize(const Routine& routine, const LinearRule& rule, const Array& x,
                 std::initializer_list<Shape> shapes, std::int64_t argument = 0) {
  const auto compute = [&](const Arrays& inputs) {
    return run(routine, inputs[0], shapes, argument);
  };
  return with_rules(routine.name, {in_double(x)}, compute, {rule});
}

Array like(const Array& x, const Array& result) { return astype(result, inexact_type(x.dtype())); }
Array real_like(const Array& x, const Array& result) {
  return astype(result, real_type(inexact_type(x.dtype())));
}
Array complex_like(const Array& x, const Array& result) {
  return astype(result, complex_type(inexact_type(x.dtype())));
}

/// Which singular values count.
Array significant(const Array& x, const Array& values, const std::optional<Operand>& rtol) {
  if (values.shape(-1) == 0) return astype(values, bool_);
  const double fallback =
      static_cast<double>(std::max(x.shape(-1), x.shape(-2))) * finfo(values.dtype()).eps;
  return values > expand_dims(values[{ellipsis, 0}] * rtol.value_or(fallback), -1);
}

/// V diag(1 / s) U^H, over the singular values that count. It has a rule of its own, as that of the
/// singular vectors fails where two values are equal.
Array pseudoinverse(const Array& x, const Svd& parts, const Array& counts) {
  const auto compute = [&](const Arrays&) {
    const auto scope = no_grad();
    return Arrays{matmul(adjoint(parts.vh),
                         expand_dims(where(counts, 1 / parts.s, 0), -1) * adjoint(parts.u))};
  };
  return with_rules("pinv", {x}, compute, {tangents::pinv})[0];
}

}  // namespace

Array cholesky(const Array& x, bool upper) {
  const std::int64_t n = side_of("cholesky", x);
  return upper ? adjoint(cholesky(adjoint(x)))
               : like(x, factorize(lapack::cholesky, tangents::cholesky, x, {{n, n}})[0]);
}

std::pair<Array, Array> qr(const Array& x, std::string_view mode) {
  check_matrices("qr", x);
  if (mode != "reduced" && mode != "complete")
    fail<ValueError>(R"(qr: mode must be "reduced" or "complete", got "{}")", mode);
  const std::int64_t k = mode == "complete" ? x.shape(-2) : std::min(x.shape(-2), x.shape(-1));
  const std::vector<Array> parts =
      factorize(lapack::qr, tangents::qr, x, {{x.shape(-2), k}, {k, x.shape(-1)}}, k);
  return {like(x, parts[0]), like(x, parts[1])};
}

Svd svd(const Array& x, bool full_matrices) {
  check_matrices("svd", x);
  const std::int64_t m = x.shape(-2);
  const std::int64_t n = x.shape(-1);
  const std::int64_t k = std::min(m, n);
  const std::vector<Array> parts = factorize(
      lapack::svd, tangents::svd, x, {{k}, {m, full_matrices ? m : k}, {full_matrices ? n : k, n}},
      full_matrices ? 'A' : 'S');
  return {like(x, parts[1]), real_like(x, parts[0]), like(x, parts[2])};
}

Array svdvals(const Array& x) {
  check_matrices("svdvals", x);
  return real_like(
      x, factorize(lapack::svd, tangents::svd, x, {{std::min(x.shape(-2), x.shape(-1))}}, 'N')[0]);
}

Eigen eigh(const Array& x) {
  const std::int64_t n = side_of("eigh", x);
  const std::vector<Array> parts = factorize(lapack::eigh, tangents::eigh, x, {{n}, {n, n}}, 1);
  return {real_like(x, parts[0]), like(x, parts[1])};
}

Array eigvalsh(const Array& x) {
  return real_like(x, factorize(lapack::eigh, tangents::eigh, x, {{side_of("eigvalsh", x)}})[0]);
}

Eigen eig(const Array& x) {
  const std::int64_t n = side_of("eig", x);
  const std::vector<Array> parts =
      factorize(lapack::eig, tangents::eig, astype(x, complex128, false), {{n}, {n, n}}, 1);
  return {complex_like(x, parts[0]), complex_like(x, parts[1])};
}

Array eigvals(const Array& x) {
  return complex_like(x, factorize(lapack::eig, tangents::eig, astype(x, complex128, false),
                                   {{side_of("eigvals", x)}})[0]);
}

Array solve(const Array& a, const Array& b) {
  const std::int64_t n = side_of("solve", a);
  check_right_side("solve", a, b);
  if (b.ndim() == 1) return squeeze(solve(a, expand_dims(b, 1)), -1);
  const DType dtype = inexact_type(promote_types(a.dtype(), b.dtype()));
  const Shape batch = broadcast_shapes({batch_of(a), batch_of(b)});
  const Shape shape = joined(batch, {n, b.shape(-1)});
  const auto operand = [&](const Array& x, const Shape& sizes) {
    return broadcast_to(astype(x, double_type(dtype), false), sizes);
  };
  const primitive::External op{&lapack::solve, {n * b.shape(-1)}, shape, double_type(dtype)};
  const auto compute = [&](const Arrays& inputs) {
    return Arrays{apply(op, inputs[0], inputs[1])};
  };
  const Arrays inputs{operand(a, joined(batch, {n, n})), operand(b, shape)};
  return astype(
      with_rules("solve", inputs, compute, {tangents::solve, tangents::solve_gradients})[0], dtype,
      false);
}

Array inv(const Array& x) { return solve(x, eye(side_of("inv", x), {}, 0, x.dtype(), x.device())); }

Array det(const Array& x) {
  const auto compute = [](const Arrays& a) {
    return Arrays{prod(run(lapack::pivots, a[0], {{side_of("det", a[0])}})[0], -1)};
  };
  return like(x, with_rules("det", {in_double(x)}, compute, {tangents::det})[0]);
}

std::pair<Array, Array> slogdet(const Array& x) {
  const auto compute = [](const Arrays& a) {
    const Array pivots = run(lapack::pivots, a[0], {{side_of("slogdet", a[0])}})[0];
    return Arrays{prod(sign(pivots), -1), sum(log(abs(pivots)), -1)};
  };
  const Arrays parts = with_rules("slogdet", {in_double(x)}, compute, {tangents::slogdet});
  return {like(x, parts[0]), real_like(x, parts[1])};
}

Array matrix_rank(const Array& x, const std::optional<Operand>& rtol) {
  return sum(significant(x, svdvals(x), rtol), -1);
}

Array pinv(const Array& x, const std::optional<Operand>& rtol) {
  const Svd parts = svd(x, false);
  return pseudoinverse(astype(x, parts.u.dtype(), false), parts, significant(x, parts.s, rtol));
}

LeastSquares lstsq(const Array& a, const Array& b, const std::optional<Operand>& rtol) {
  check_matrices("lstsq", a);
  check_right_side("lstsq", a, b);
  const Array columns = b.ndim() == 1 ? expand_dims(b, 1) : b;
  const Array matrix = astype(a, inexact_type(promote_types(a.dtype(), b.dtype())), false);
  const Svd parts = svd(matrix, false);
  const Array counts = significant(a, parts.s, rtol);
  const Array solution = matmul(pseudoinverse(matrix, parts, counts), columns);
  return {b.ndim() == 1 ? squeeze(solution, -1) : solution,
          sum(square(abs(matmul(a, solution) - columns)), -2), sum(counts, -1), parts.s};
}

Array matrix_power(const Array& x, std::int64_t n) {
  const Array identity = eye(side_of("matrix_power", x), {}, 0, x.dtype(), x.device());
  if (n == 0) return copy(broadcast_to(identity, x.shape()));
  Array result;
  Array power = n < 0 ? inv(x) : copy(x);
  for (auto bits = n < 0 ? -static_cast<std::uint64_t>(n) : n;; power = matmul(power, power)) {
    if (bits & 1) result = result.is_null() ? power : matmul(result, power);
    if ((bits >>= 1) == 0) return result;
  }
}

}  // namespace plait::linalg
