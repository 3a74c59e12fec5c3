#include "bindings.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_core, m) {
  using namespace plait::python;
  // Compiled functions sit in reference cycles, which outlive the interpreter's last collection.
  nb::set_leak_warnings(false);
  nb::module_ nn = m.def_submodule("_nn");
  nb::module_ onnx = m.def_submodule("_onnx");
  nb::module_ optim = m.def_submodule("_optim");

  bind_errors(m);
  bind_types(m);
  nb::class_<plait::Array> array = bind_array(m);
  bind_pointwise(m, nn, array);
  bind_functions(m);
  bind_gradients(m, array);
  bind_transforms(m);
  bind_networks(nn, optim);
  bind_files(m, onnx);

  m.def("version", plait::version);
  m.def("get_num_threads", plait::get_num_threads,
        "How many threads one op may use, the caller's included.");
  m.def("set_num_threads", plait::set_num_threads, "count"_a);
  m.def("simd_targets", plait::simd_targets,
        "The instruction sets that PLAIT_SIMD can name here, best first.");
  m.def("simd_target", plait::simd_target, "The instruction set in use.");
}
