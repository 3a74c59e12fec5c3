#pragma once

// The tangents of the factorisations, each a `LinearRule`. Their gradients are the transposes.
// Where a result is not unique, as with the phase of an eigenvector, the tangent is that of one
// smooth choice, so it is right for whatever does not depend on the choice.

#include "ir/operator.h"

namespace plait::linalg {

/// The conjugate transpose.
Array adjoint(const Array& x);

namespace tangents {

/// These two take the step as Hermitian, so their gradients are too.
Arrays cholesky(const Arrays& inputs, const Arrays& results, const Arrays& steps);
/// The values, and the vectors if they are among the results.
Arrays eigh(const Arrays& inputs, const Arrays& results, const Arrays& steps);
Arrays eig(const Arrays& inputs, const Arrays& results, const Arrays& steps);
/// S, and then U and V^H if they are among the results.
Arrays svd(const Arrays& inputs, const Arrays& results, const Arrays& steps);
Arrays qr(const Arrays& inputs, const Arrays& results, const Arrays& steps);
Arrays solve(const Arrays& inputs, const Arrays& results, const Arrays& steps);
/// The rule above solves for its steps, so its transpose has to be given.
Arrays solve_gradients(const Arrays& inputs, const Arrays& results, const Arrays& gradients);
Arrays det(const Arrays& inputs, const Arrays& results, const Arrays& steps);
Arrays slogdet(const Arrays& inputs, const Arrays& results, const Arrays& steps);
/// For steps that keep the rank.
Arrays pinv(const Arrays& inputs, const Arrays& results, const Arrays& steps);

}  // namespace tangents
}  // namespace plait::linalg
