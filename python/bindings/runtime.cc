// Threads, memory and printing.

#include "bindings.h"

namespace plait::python {
namespace {

using MaybeCount = std::optional<std::int64_t>;

void change_print_options(std::optional<int> precision, MaybeCount threshold, MaybeCount edgeitems,
                          MaybeCount linewidth, std::optional<bool> suppress) {
  const PrintOptions now = get_printoptions();
  set_printoptions({precision.value_or(now.precision), threshold.value_or(now.threshold),
                    edgeitems.value_or(now.edgeitems), linewidth.value_or(now.linewidth),
                    suppress.value_or(now.suppress)});
}

nb::dict print_options() {
  const PrintOptions now = get_printoptions();
  return nb::cast<nb::dict>(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(
      "precision"_a = now.precision, "threshold"_a = now.threshold, "edgeitems"_a = now.edgeitems,
      "linewidth"_a = now.linewidth, "suppress"_a = now.suppress));
}

}  // namespace

void bind_runtime(nb::module_& m) {
  m.def("version", version, "Plait's version.");
  m.def("get_num_threads", get_num_threads,
        "How many threads one op may use, the caller's included.");
  m.def("set_num_threads", set_num_threads, "count"_a, "Sets how many threads one op may use.");
  m.def("simd_targets", simd_targets,
        "The instruction sets that PLAIT_SIMD can name here, best first.");
  m.def("simd_target", simd_target, "The instruction set in use.");

  nb::class_<MemoryStats>(m, "MemoryStats")
      .def_ro("bytes_in_use", &MemoryStats::bytes_in_use)
      .def_ro("bytes_cached", &MemoryStats::bytes_cached)
      .def_ro("peak_bytes", &MemoryStats::peak_bytes)
      .def_ro("system_allocations", &MemoryStats::system_allocations);
  m.def("memory_stats", memory_stats, "How much memory Plait holds.");
  m.def("release_cached_memory", release_cached_memory,
        "Gives the memory of dead arrays back to the system.");

  m.def("set_printoptions", change_print_options, "precision"_a = nb::none(),
        "threshold"_a = nb::none(), "edgeitems"_a = nb::none(), "linewidth"_a = nb::none(),
        "suppress"_a = nb::none(), "Changes how arrays are printed. The options are NumPy's.");
  m.def("get_printoptions", print_options, "The options that `set_printoptions` takes.");
  m.def("describe", describe, "x"_a, "start"_a = 0, "count"_a = 16,
        "For debugging: an array's layout, and some of its storage.");
}

}  // namespace plait::python
