// Deadlines, cancelling, caps on memory, and Ctrl-C.

#include "scopes.h"

namespace plait::python {
namespace {

using LimitContext = Context<LimitScope, Limits>;

/// Python handles signals there alone.
std::atomic<unsigned long> main_thread = 0;

void check_signals() {
  if (PyThread_get_thread_ident() != main_thread || !nb::is_alive()) return;
  const nb::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

void bind_limits(nb::module_& m) {
  // Python makes pending calls on its main thread, which is quicker than importing `threading`.
  Py_AddPendingCall(
      [](void*) {
        main_thread = PyThread_get_thread_ident();
        return 0;
      },
      nullptr);
  set_interrupt_check(check_signals);

  nb::class_<CancelToken>(m, "CancelToken", "Lets one thread stop the calls of others.")
      .def(nb::init())
      .def("cancel", &CancelToken::cancel)
      .def_prop_ro("is_cancelled", &CancelToken::is_cancelled);
  LimitContext::bind(m, "LimitScope");
  m.def(
      "limits",
      [](std::optional<double> seconds, std::optional<std::int64_t> memory,
         std::optional<CancelToken> token) {
        return LimitContext{Limits{seconds, memory, std::move(token)}};
      },
      nb::kw_only(), "seconds"_a = nb::none(), "memory"_a = nb::none(), "token"_a = nb::none(),
      "A context in which this thread's calls raise MemoryError rather than hold `memory` more "
      "bytes, and CancelledError soon after `seconds` are up or `token` is cancelled.");
}

}  // namespace plait::python
