#include "bindings.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_core, m) {
  using namespace plait::python;
  // Compiled functions sit in reference cycles, which outlive the interpreter's last collection.
  nb::set_leak_warnings(false);
  // All that is made here lives on, so collecting garbage meanwhile would only take time.
  const bool collects = PyGC_Disable() != 0;
  nb::module_ data = m.def_submodule("_data");
  nb::module_ distributed = m.def_submodule("_distributed");
  nb::module_ init = m.def_submodule("_init");
  nb::module_ fft = m.def_submodule("_fft");
  nb::module_ linalg = m.def_submodule("_linalg");
  nb::module_ nn = m.def_submodule("_nn");
  nb::module_ onnx = m.def_submodule("_onnx");
  nb::module_ optim = m.def_submodule("_optim");
  nb::module_ random = m.def_submodule("_random");

  bind_errors(m);
  bind_dtypes(m);
  nb::class_<plait::Array> array = bind_array(m);
  bind_subscripts(array);
  bind_pointwise(m, nn, array);
  bind_creation(m);
  bind_manipulation(m, array);
  bind_reductions(m, array);
  bind_searching(m);
  bind_linalg(m, linalg);
  bind_fft(fft);
  bind_random(random);
  bind_runtime(m);
  bind_limits(m);
  bind_devices(m);
  bind_gradients(m, array);
  bind_graph(m);
  bind_transforms(m);
  bind_networks(nn, init);
  bind_optim(optim);
  bind_checkpoints(m);
  bind_data(data);
  bind_distributed(distributed);
  bind_files(m);
  bind_onnx(onnx);
  bind_registry(m);
  if (collects) PyGC_Enable();
}
