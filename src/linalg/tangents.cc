#include "linalg/tangents.h"

#include <algorithm>

#include "plait/linalg/linalg.h"
#include "plait/ops/creation.h"
#include "plait/ops/operators.h"
#include "plait/ops/reduction.h"
#include "plait/routines/structure.h"
#include "transforms/branch.h"

namespace plait::linalg {

Array adjoint(const Array& x) {
  return is_kind(x.dtype(), Kind::complex) ? conj(matrix_transpose(x)) : matrix_transpose(x);
}

namespace {

Array product(const Array& a, const Array& b, const Array& c) { return matmul(matmul(a, b), c); }
Array hermitian_part(const Array& x) { return (x + adjoint(x)) / 2; }
Array on_diagonal(const Array& like) { return eye(like.shape(-1), {}, 0, bool_, like.device()); }
Array as_row(const Array& x) { return expand_dims(x, -2); }
Array columns(const Array& x, Slice slice) { return x[{ellipsis, slice}]; }

/// `x` less its real part, in its own dtype.
Array imaginary_part(const Array& x) { return x - real(x); }

/// `1 / (values[j] - values[i])`, with zeros on the diagonal.
Array inverse_gaps(const Array& values) {
  const Array gaps = as_row(values) - expand_dims(values, -1);
  return where(on_diagonal(values), 0, 1 / where(on_diagonal(values), 1, gaps));
}

/// The tangent of an orthonormal `basis`, from that of its first columns. The rest turn only as far
/// as they must to stay orthogonal to those.
Array completed(const Array& basis, const Array& first) {
  const std::int64_t count = first.shape(-1);
  if (basis.shape(-1) == count) return first;
  return concat(
      {first, -matmul(columns(basis, {0, count}), matmul(adjoint(first), columns(basis, {count})))},
      -1);
}

/// The matrix whose elements are the derivatives of the determinant, even where that is 0.
Array cofactors(const Array& a, const Array& determinant) {
  const auto from_inverse = [&] {
    return Arrays{expand_dims(determinant, {-2, -1}) * matrix_transpose(inv(a))};
  };
  const auto from_svd = [&] {
    const Svd parts = linalg::svd(a);
    const Array others = prod(where(on_diagonal(a), 1, as_row(parts.s)), -1);
    const Array phase = expand_dims(linalg::det(parts.u) * linalg::det(parts.vh), {-2, -1});
    return Arrays{phase * conj(matmul(parts.u * as_row(others), parts.vh))};
  };
  return branch(all(determinant != 0), from_inverse, from_svd)[0];
}

}  // namespace

// L^-1 dL is lower triangular, and adds to its adjoint to give L^-1 dA L^-H.
Arrays tangents::cholesky(const Arrays&, const Arrays& results, const Arrays& steps) {
  const Array inverse = inv(results[0]);
  const Array both = product(inverse, hermitian_part(steps[0]), adjoint(inverse));
  return {matmul(results[0], where(on_diagonal(both), both / 2, tril(both)))};
}

Arrays tangents::eigh(const Arrays& inputs, const Arrays& results, const Arrays& steps) {
  const Array vectors = results.size() == 2 ? results[1] : linalg::eigh(inputs[0]).eigenvectors;
  const Array turned = product(adjoint(vectors), hermitian_part(steps[0]), vectors);
  if (results.size() == 1) return {diagonal(turned)};
  return {diagonal(turned), matmul(vectors, inverse_gaps(results[0]) * turned)};
}

Arrays tangents::eig(const Arrays& inputs, const Arrays& results, const Arrays& steps) {
  const Array vectors = results.size() == 2 ? results[1] : linalg::eig(inputs[0]).eigenvectors;
  const Array turned = linalg::solve(vectors, matmul(steps[0], vectors));
  if (results.size() == 1) return {diagonal(turned)};
  const Array moved = matmul(vectors, inverse_gaps(results[0]) * turned);
  // Each vector keeps a length of 1.
  return {diagonal(turned), moved - vectors * real(sum(conj(vectors) * moved, -2, keepdims))};
}

Arrays tangents::svd(const Arrays& inputs, const Arrays& results, const Arrays& steps) {
  const Svd parts = results.size() == 3 ? Svd{results[1], real(results[0]), results[2]}
                                        : linalg::svd(inputs[0], false);
  const std::int64_t rank = parts.s.shape(-1);
  const Array u = columns(parts.u, {0, rank});
  const Array v = columns(adjoint(parts.vh), {0, rank});
  const Array turned = product(adjoint(u), steps[0], v);
  if (results.size() == 1) return {diagonal(turned)};

  const Array s = as_row(parts.s);
  const Array gaps = inverse_gaps(square(parts.s));
  Array spin = gaps * 2 * hermitian_part(turned * s);
  if (is_kind(turned.dtype(), Kind::complex))
    spin = spin + where(on_diagonal(s), imaginary_part(turned), 0) / s;
  Array du = matmul(u, spin);
  Array dv = matmul(v, gaps * 2 * hermitian_part(adjoint(turned) * s));
  // The longer side also moves out of the span of its vectors.
  if (u.shape(-2) > rank) du = du + (matmul(steps[0], v) - matmul(u, turned)) / s;
  if (v.shape(-2) > rank) dv = dv + (matmul(adjoint(steps[0]), u) - matmul(v, adjoint(turned))) / s;
  return {diagonal(turned), completed(parts.u, du), adjoint(completed(adjoint(parts.vh), dv))};
}

// Q^H dQ is skew-Hermitian, and dR R^-1 is upper triangular with a real diagonal.
Arrays tangents::qr(const Arrays&, const Arrays& results, const Arrays& steps) {
  const std::int64_t rank = std::min(steps[0].shape(-2), steps[0].shape(-1));
  const Array q = columns(results[0], {0, rank});
  const Array r = results[1][{ellipsis, Slice{0, rank}, Slice{}}];
  const Array scaled = matmul(columns(steps[0], {0, rank}), inv(columns(r, {0, rank})));
  const Array turned = matmul(adjoint(q), scaled);
  const Array below = tril(turned, -1);
  const Array spin = below - adjoint(below) + where(on_diagonal(turned), imaginary_part(turned), 0);
  const Array dr = triu(matmul(adjoint(q), steps[0]) - matmul(spin, r));
  return {completed(results[0], scaled - matmul(q, turned - spin)),
          concat({dr, zeros_like(results[1][{ellipsis, Slice{rank}, Slice{}}])}, -2)};
}

Arrays tangents::solve(const Arrays& inputs, const Arrays& results, const Arrays& steps) {
  return {linalg::solve(inputs[0], steps[1] - matmul(steps[0], results[0]))};
}

Arrays tangents::solve_gradients(const Arrays& inputs, const Arrays& results,
                                 const Arrays& gradients) {
  const Array of_b = linalg::solve(adjoint(inputs[0]), gradients[0]);
  return {-matmul(of_b, adjoint(results[0])), of_b};
}

Arrays tangents::det(const Arrays& inputs, const Arrays& results, const Arrays& steps) {
  return {sum(cofactors(inputs[0], results[0]) * steps[0], {-2, -1})};
}

Arrays tangents::slogdet(const Arrays& inputs, const Arrays& results, const Arrays& steps) {
  const Array change = sum(matrix_transpose(inv(inputs[0])) * steps[0], {-2, -1});
  return {results[0] * imaginary_part(change), real(change)};
}

Arrays tangents::pinv(const Arrays& inputs, const Arrays& results, const Arrays& steps) {
  const Array& a = inputs[0];
  const Array& p = results[0];
  const Array left = product(p, adjoint(p), adjoint(steps[0]));
  const Array right = matmul(matmul(adjoint(steps[0]), adjoint(p)), p);
  return {left - product(left, a, p) + right - product(p, a, right) - product(p, steps[0], p)};
}

}  // namespace plait::linalg
