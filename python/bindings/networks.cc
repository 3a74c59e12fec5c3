#include "bindings.h"

namespace plait::python {
namespace {

void bind_windows(nb::module_& m) {
  m.def(
      "conv",
      [](const Array& x, const Array& weight, const MaybeArray& bias, const Dims& stride,
         const Dims& padding, const Dims& dilation, std::int64_t groups) {
        return nn::conv(x, weight, or_null(bias), {stride, padding, dilation, groups});
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "groups"_a = 1, WithoutGil(),
      "Cross-correlation of (batch, channels, space...) with (outputs, channels / groups, "
      "window...).");
  const auto bind_pool = [&](const char* name, auto pool, auto... more) {
    m.def(name, pool, "x"_a, "kernel_size"_a, "stride"_a = nb::none(), "padding"_a = 0,
          nb::kw_only(), "dilation"_a = 1, "ceil_mode"_a = false, more..., WithoutGil(),
          "Pools each window of (batch, channels, space...).");
  };
  bind_pool("max_pool", [](const Array& x, const Dims& size, const std::optional<Dims>& stride,
                           const Dims& padding, const Dims& dilation, bool ceil_mode) {
    return nn::max_pool(x, size, {stride.value_or(size), padding, dilation, ceil_mode});
  });
  bind_pool(
      "avg_pool",
      [](const Array& x, const Dims& size, const std::optional<Dims>& stride, const Dims& padding,
         const Dims& dilation, bool ceil_mode, bool counts_padding) {
        return nn::avg_pool(x, size,
                            {stride.value_or(size), padding, dilation, ceil_mode, counts_padding});
      },
      "count_include_pad"_a = true);
}

void bind_layers(nb::module_& m) {
  const auto weight = "weight"_a = nb::none();
  const auto bias = "bias"_a = nb::none();
  m.def("gelu", nn::gelu, "x"_a, "approximate"_a = "none", WithoutGil(),
        "GELU: exact, or with approximate='tanh'.");
  m.def("softmax", nn::softmax, "x"_a, "axis"_a = -1, WithoutGil(),
        "exp(x), scaled to sum to 1 over an axis.");
  m.def("log_softmax", nn::log_softmax, "x"_a, "axis"_a = -1, WithoutGil(),
        "The log of `softmax`.");
  m.def("cross_entropy", nn::cross_entropy, "logits"_a, "labels"_a, WithoutGil(),
        "The mean negative log-likelihood of integer labels, with the classes on axis 1.");
  m.def(
      "linear",
      [](const Array& x, const Array& w, const MaybeArray& b) {
        return nn::linear(x, w, or_null(b));
      },
      "x"_a, "weight"_a, bias, WithoutGil(), "x @ weight.T + bias");
  m.def(
      "layer_norm",
      [](const Array& x, const MaybeArray& w, const MaybeArray& b, int axis, double eps) {
        return nn::layer_norm(x, or_null(w), or_null(b), axis, eps);
      },
      "x"_a, weight, bias, "axis"_a = -1, "eps"_a = 1e-5, WithoutGil(),
      "Normalises over the axes from `axis` on.");
  m.def(
      "batch_norm",
      [](const Array& x, const Array& mean, const Array& variance, const MaybeArray& w,
         const MaybeArray& b,
         double eps) { return nn::batch_norm(x, mean, variance, or_null(w), or_null(b), eps); },
      "x"_a, "running_mean"_a, "running_var"_a, weight, bias, "eps"_a = 1e-5, WithoutGil(),
      "Normalises each channel by the given statistics.");
}

void bind_optimizers(nb::module_& m) {
  using optim::Adam;
  nb::class_<Adam>(m, "Adam", "Adam, whose steps write to the parameters in place.")
      .def(
          "__init__",
          [](Adam* self, const nb::iterable& parameters, double lr, std::pair<double, double> betas,
             double eps) {
            std::vector<Array> arrays;
            for (const nb::handle parameter : parameters) {
              if (arrays.emplace_back(as_array(parameter)).is_null())
                throw TypeError("Adam: each parameter must be an array");
            }
            new (self) Adam(std::move(arrays), {lr, betas.first, betas.second, eps});
          },
          "parameters"_a, "lr"_a = 1e-3, "betas"_a = std::pair(0.9, 0.999), "eps"_a = 1e-8)
      .def(
          "step",
          [](const Adam& self, const std::optional<std::vector<Array>>& gradients) {
            gradients ? self.step(*gradients) : self.step();
          },
          "gradients"_a = nb::none(), WithoutGil(),
          "Takes one gradient for each parameter, or else those that backward left.")
      .def("zero_grad", &Adam::zero_grad)
      .def_prop_rw("lr", &Adam::lr, &Adam::set_lr,
                   "A new value takes effect in compiled steps too.");
}

}  // namespace

void bind_networks(nb::module_& nn, nb::module_& optim) {
  bind_windows(nn);
  bind_layers(nn);
  bind_optimizers(optim);
}

}  // namespace plait::python
