#include <nanobind/stl/variant.h>

#include "bindings.h"

namespace plait::python {

void bind_random(nb::module_& m) {
  m.def("key", random::key, "seed"_a,
        "A key. The same key gives the same numbers, so use each once.");
  m.def("split", random::split, "key"_a, "count"_a = 2,
        "`count` new keys, as the rows of an array.");
  m.def("seed", random::seed, "seed"_a, "Restarts the default generator.");
  m.def(
      "default_key", random::default_key,
      "The default generator's state itself. Copy it to save it, and assign to it to restore it.");

  const auto key = "key"_a = nb::none();
  const auto bind_floats = [&](const char* name, auto f, nb::arg_v first, nb::arg_v second,
                               const char* doc) {
    m.def(
        name,
        [f](const Shape& shape, const OperandLike& a, const OperandLike& b, MaybeDType dtype,
            const MaybeArray& from) { return f(shape, a, b, dtype, or_null(from)); },
        "shape"_a = nb::tuple(), first, second, nb::kw_only(), "dtype"_a = nb::none(), key, doc);
  };
  bind_floats("uniform", random::uniform, "low"_a = 0, "high"_a = 1, "Uniform in [low, high).");
  bind_floats("normal", random::normal, "mean"_a = 0, "std"_a = 1,
              "Normal. For a complex dtype, each part has half of the variance.");
  m.def(
      "integers",
      [](const Shape& shape, Scalar low, Scalar high, MaybeDType dtype, const MaybeArray& from) {
        return random::integers(shape, low, high, dtype.value_or(int64), or_null(from));
      },
      "shape"_a, "low"_a, "high"_a, nb::kw_only(), "dtype"_a = nb::none(), key,
      "Integers, uniform in [low, high).");
  m.def(
      "bernoulli",
      [](const OperandLike& p, const std::optional<Shape>& shape, const MaybeArray& from) {
        return random::bernoulli(p, shape, or_null(from));
      },
      "p"_a = 0.5, "shape"_a = nb::none(), nb::kw_only(), key, "True with probability `p`.");
  m.def(
      "categorical",
      [](const Array& logits, int axis, const std::optional<Shape>& shape, const MaybeArray& from) {
        return random::categorical(logits, axis, shape, or_null(from));
      },
      "logits"_a, "axis"_a = -1, "shape"_a = nb::none(), nb::kw_only(), key, WithoutGil(),
      "Indices along an axis of unnormalised log-probabilities.");
  m.def(
      "permutation",
      [](const OperandLike& x, int axis, const MaybeArray& from) {
        return x.array.is_null() ? random::permutation(x.number.as<std::int64_t>(), or_null(from))
                                 : random::permutation(x.array, axis, or_null(from));
      },
      "x"_a, "axis"_a = 0, nb::kw_only(), key, WithoutGil(),
      "The integers below `x` in a random order, or an array shuffled along an axis.");
}

}  // namespace plait::python
