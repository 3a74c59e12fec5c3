#include "linalg/lapack.h"

#include "core/system.h"

namespace plait::linalg::lapack {
namespace {

const Routine* kernel_for(const char* name) {
#ifdef PLAIT_LOADS_LAPACK
  void* const find = system::load_function(system::component_path("lapack"), "plait_lapack_kernel");
  return reinterpret_cast<decltype(&plait_lapack_kernel)>(find)(name);
#else
  return plait_lapack_kernel(name);
#endif
}

template <const Routine& routine>
void run(const Routine::Call& call) {
  static const Routine* const kernel = kernel_for(routine.name);
  kernel->run(call);
}

}  // namespace

constinit const Routine solve{"solve", run<solve>};
constinit const Routine pivots{"det", run<pivots>};
constinit const Routine cholesky{"cholesky", run<cholesky>};
constinit const Routine qr{"qr", run<qr>};
constinit const Routine svd{"svd", run<svd>};
constinit const Routine eigh{"eigh", run<eigh>};
constinit const Routine eig{"eig", run<eig>};

}  // namespace plait::linalg::lapack
