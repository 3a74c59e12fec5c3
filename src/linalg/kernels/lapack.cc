// The calls to LAPACK. linalg/lapack.h says what each gives.

#include "linalg/lapack.h"

#include <complex>
// The header's documented way to make it use C++'s complex types.
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
#include <lapacke.h>

#include <algorithm>
#include <vector>

#include "core/fail.h"

namespace plait::linalg::lapack {
namespace {

using Complex = std::complex<double>;
constexpr int row_major = LAPACK_ROW_MAJOR;

/// One matrix of a batch: a copy for LAPACK to overwrite, and the place of its results.
template <class T>
struct Problem {
  /// The routine for `T`.
  static auto pick(auto for_real, auto for_complex) {
    return std::get<std::is_same_v<T, Complex>>(std::tuple(for_real, for_complex));
  }

  /// Throws `failure` if LAPACK reports one, and there is one to throw.
  void check(lapack_int status, const char* failure) const {
    if (status < 0) fail<MemoryError>("LAPACK could not get its workspace");
    if (status > 0 && failure) fail<ValueError>("{}, at matrix {} of the batch", failure, index);
  }

  const Routine::Call& call;
  std::int64_t index;
  lapack_int m;
  lapack_int n;
  T* a;
  std::span<T> out;
};

/// The last argument of every routine is the size of one matrix's results.
template <class T, class F>
void solve_each(const Routine::Call& call, F f) {
  const Shape& shape = call.input_types[0].shape();
  const std::int64_t m = shape[shape.size() - 2];
  const std::int64_t n = shape.back();
  const std::int64_t size = call.arguments.back();
  if (std::max(m * n, size) > std::numeric_limits<lapack_int>::max())
    fail<UnsupportedError>("a matrix of {} is too large for LAPACK", shape);
  std::vector<T> a(m * n);
  for (std::int64_t i = 0; i < checked_size({shape.begin(), shape.end() - 2}); ++i) {
    std::copy_n(call.input<T>(0) + i * m * n, m * n, a.begin());
    const std::span<T> out(call.result<T>() + i * size, size);
    // On NaN or infinity, LAPACK may loop forever or stop the process.
    const bool is_finite = std::all_of(a.begin(), a.end(), [](T x) {
      return std::isfinite(std::real(x)) && std::isfinite(std::imag(x));
    });
    std::fill(out.begin(), out.end(), is_finite ? 0 : NAN);
    if (is_finite)
      f(Problem<T>{call, i, static_cast<lapack_int>(m), static_cast<lapack_int>(n), a.data(), out});
  }
}

template <class F>
constexpr Routine routine(const char* name, F) {
  return {name, [](const Routine::Call& call) {
            call.input_types[0].dtype == float64 ? solve_each<double>(call, F())
                                                 : solve_each<Complex>(call, F());
          }};
}

constexpr Routine solve_kernel = routine("solve", []<class T>(const Problem<T>& p) {
  const auto columns = static_cast<lapack_int>(p.out.size() / p.n);
  std::copy_n(p.call.template input<T>(1) + p.index * p.out.size(), p.out.size(), p.out.begin());
  std::vector<lapack_int> swaps(p.n);
  p.check(p.pick(LAPACKE_dgesv_work, LAPACKE_zgesv_work)(row_major, p.n, columns, p.a, p.n,
                                                         swaps.data(), p.out.data(), columns),
          "the matrix is singular");
});

constexpr Routine pivots_kernel = routine("det", []<class T>(const Problem<T>& p) {
  std::vector<lapack_int> swaps(p.n);
  p.check(p.pick(LAPACKE_dgetrf, LAPACKE_zgetrf)(row_major, p.n, p.n, p.a, p.n, swaps.data()),
          nullptr);
  for (lapack_int i = 0; i < p.n; ++i) {
    p.out[i] = p.a[i * p.n + i];
    if (swaps[i] != i + 1) p.out[0] = -p.out[0];
  }
});

constexpr Routine cholesky_kernel = routine("cholesky", []<class T>(const Problem<T>& p) {
  p.check(p.pick(LAPACKE_dpotrf, LAPACKE_zpotrf)(row_major, 'L', p.n, p.a, p.n),
          "the matrix is not positive definite");
  for (lapack_int i = 0; i < p.n; ++i) std::copy_n(p.a + i * p.n, i + 1, &p.out[i * p.n]);
});

constexpr Routine qr_kernel = routine("qr", []<class T>(const Problem<T>& p) {
  const auto columns = static_cast<lapack_int>(p.call.arguments[0]);
  const lapack_int k = std::min(p.m, p.n);
  std::vector<T> scales(k);
  if (k > 0)
    p.check(p.pick(LAPACKE_dgeqrf, LAPACKE_zgeqrf)(row_major, p.m, p.n, p.a, p.n, scales.data()),
            nullptr);
  T* r = p.out.data() + p.m * columns;
  for (lapack_int i = 0; i < k; ++i)
    std::copy(p.a + i * p.n + i, p.a + (i + 1) * p.n, r + i * p.n + i);
  for (lapack_int i = 0; i < p.m; ++i) std::copy_n(p.a + i * p.n, k, &p.out[i * columns]);
  p.check(p.pick(LAPACKE_dorgqr, LAPACKE_zungqr)(row_major, p.m, columns, k, p.out.data(), columns,
                                                 scales.data()),
          nullptr);
});

constexpr Routine svd_kernel = routine("svd", []<class T>(const Problem<T>& p) {
  const auto job = static_cast<char>(p.call.arguments[0]);
  const lapack_int k = std::min(p.m, p.n);
  const lapack_int u_columns = job == 'A' ? p.m : job == 'S' ? k : 0;
  T* u = p.out.data() + k;
  T* vh = u + p.m * u_columns;
  if (k == 0) {  // Any bases will do.
    for (lapack_int i = 0; i < std::max(p.m, p.n); ++i) u[i * (std::max(p.m, p.n) + 1)] = 1;
    return;
  }
  std::vector<double> values(k);
  p.check(p.pick(LAPACKE_dgesdd, LAPACKE_zgesdd)(row_major, job, p.m, p.n, p.a, p.n, values.data(),
                                                 u, std::max(u_columns, 1), vh, p.n),
          "the SVD did not converge");
  std::copy(values.begin(), values.end(), p.out.begin());
});

constexpr Routine eigh_kernel = routine("eigh", []<class T>(const Problem<T>& p) {
  const bool has_vectors = p.call.arguments[0] != 0;
  std::vector<double> values(p.n);
  p.check(p.pick(LAPACKE_dsyevd, LAPACKE_zheevd)(row_major, has_vectors ? 'V' : 'N', 'L', p.n, p.a,
                                                 p.n, values.data()),
          "the eigenvalues did not converge");
  std::copy_n(p.a, has_vectors ? p.n * p.n : 0,
              std::copy(values.begin(), values.end(), p.out.begin()));
});

constexpr Routine eig_kernel{"eig", [](const Routine::Call& call) {
                               solve_each<Complex>(call, [](const Problem<Complex>& p) {
                                 const char job = p.call.arguments[0] != 0 ? 'V' : 'N';
                                 p.check(
                                     LAPACKE_zgeev(row_major, 'N', job, p.n, p.a, p.n, p.out.data(),
                                                   nullptr, p.n, p.out.data() + p.n, p.n),
                                     "the eigenvalues did not converge");
                               });
                             }};

}  // namespace

const Routine* plait_lapack_kernel(const char* name) {
  for (const Routine* kernel : {&solve_kernel, &pivots_kernel, &cholesky_kernel, &qr_kernel,
                                &svd_kernel, &eigh_kernel, &eig_kernel}) {
    if (std::string_view(kernel->name) == name) return kernel;
  }
  return nullptr;
}

}  // namespace plait::linalg::lapack
