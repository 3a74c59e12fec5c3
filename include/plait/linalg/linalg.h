#pragma once

// Linear algebra on the last two axes, batched over the others. It is in the library
// `plait::linalg`. Factorisations run on LAPACK in double precision, and give the input's dtype. A
// matrix that holds NaN or infinity gives NaN.

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "plait/core/array.h"
#include "plait/ops/matmul.h"
#include "plait/ops/movement.h"
#include "plait/routines/contraction.h"
#include "plait/routines/manipulation.h"

namespace plait::linalg {

using plait::diagonal, plait::matmul, plait::matrix_transpose, plait::tensordot, plait::vecdot;

struct Eigen {
  Array eigenvalues;
  /// As columns.
  Array eigenvectors;
};

struct Svd {
  Array u;
  Array s;
  Array vh;
};

struct LeastSquares {
  Array solution;
  /// For each column, the sum of the squared residuals.
  Array residuals;
  Array rank;
  Array singular_values;
};

/// Throws unless the matrix is positive definite.
PLAIT_API Array cholesky(const Array& x, bool upper = false);
/// Q and R. `mode` is "reduced" or "complete".
PLAIT_API std::pair<Array, Array> qr(const Array& x, std::string_view mode = "reduced");
PLAIT_API Svd svd(const Array& x, bool full_matrices = true);
PLAIT_API Array svdvals(const Array& x);
/// For a Hermitian matrix, of which the lower triangle is read. The eigenvalues are real, and
/// ascend.
PLAIT_API Eigen eigh(const Array& x);
PLAIT_API Array eigvalsh(const Array& x);
/// For any square matrix. The results are complex.
PLAIT_API Eigen eig(const Array& x);
PLAIT_API Array eigvals(const Array& x);

/// These two throw for a singular matrix. `b` is one vector, or matrices.
PLAIT_API Array solve(const Array& a, const Array& b);
PLAIT_API Array inv(const Array& x);
PLAIT_API Array det(const Array& x);
/// The determinant's sign, and the log of its absolute value.
PLAIT_API std::pair<Array, Array> slogdet(const Array& x);

/// These three take singular values up to `rtol` times the largest as zero. That is otherwise the
/// larger side times the dtype's epsilon.
PLAIT_API Array matrix_rank(const Array& x, const std::optional<Operand>& rtol = {});
PLAIT_API Array pinv(const Array& x, const std::optional<Operand>& rtol = {});
/// The shortest `x` that minimises `|a x - b|`.
PLAIT_API LeastSquares lstsq(const Array& a, const Array& b,
                             const std::optional<Operand>& rtol = {});

PLAIT_API Array matrix_power(const Array& x, std::int64_t n);
PLAIT_API Array trace(const Array& x, std::int64_t offset = 0, std::optional<DType> dtype = {});
PLAIT_API Array outer(const Array& a, const Array& b);
PLAIT_API Array cross(const Array& a, const Array& b, int axis = -1);

/// Its gradient at zero is zero.
PLAIT_API Array vector_norm(const Array& x, const Axes& axis = {}, bool keep_dims = false,
                            double ord = 2);
/// `ord` is "fro", "nuc", or 1, 2 or infinity of either sign.
PLAIT_API Array matrix_norm(const Array& x, bool keep_dims = false,
                            const std::variant<std::string, double>& ord = "fro");

}  // namespace plait::linalg
