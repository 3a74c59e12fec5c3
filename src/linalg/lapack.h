#pragma once

// LAPACK's factorisations as ops on float64 or complex128 matrices. Where one has several results,
// they lie one after another on the last axis, each flat, row-major and in the input's dtype.

#include "ir/routine.h"

namespace plait::linalg::lapack {

/// (a, b) gives x.
extern const Routine solve;
/// Gives the pivots of the LU factorisation, the first with the sign of the permutation.
extern const Routine pivots;
/// Gives the lower factor.
extern const Routine cholesky;
/// Argument: the columns of Q. Gives Q and R.
extern const Routine qr;
/// Argument: LAPACK's job, which is 'A', 'S' or 'N'. Gives S, U and V^H.
extern const Routine svd;
/// Argument: whether the vectors are wanted. These give the values, and then any vectors.
extern const Routine eigh;
/// Takes complex128 only.
extern const Routine eig;

/// The routine of the same name that does the work. LAPACK takes longer to load than all of Plait,
/// so a shared build has this in a library of its own, which is loaded on first use.
extern "C" PLAIT_API const Routine* plait_lapack_kernel(const char* name);

}  // namespace plait::linalg::lapack
