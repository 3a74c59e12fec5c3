// The modules of `nn` that are written in C++.

#include "networks.h"

namespace plait::python {
namespace {

using Size = std::int64_t;

template <class M>
nb::class_<M, nn::Module> bind_layer(nb::module_& m, const char* name, const char* doc) {
  return nb::class_<M, nn::Module>(m, name, doc)
      .def(
          "forward", [](const M& self, const Array& x) -> Array { return self(x); }, "x"_a,
          WithoutGil());
}

template <int Rank>
void bind_convolutions(nb::module_& m, const char* name, const char* transposed_name) {
  using Plain = nn::ConvolutionOf<Rank, false>;
  using Transposed = nn::ConvolutionOf<Rank, true>;
  bind_layer<Plain>(m, name, "`conv` with a weight and a bias of its own.")
      .def(
          "__init__",
          [](Plain* self, Size in, Size out, const Dims& size, const Dims& stride,
             const Padding& padding, const Dims& dilation, Size groups, bool bias) {
            new (self) Plain(in, out, size, conv_options(stride, padding, dilation, groups), bias);
          },
          "in_channels"_a, "out_channels"_a, "kernel_size"_a, "stride"_a = 1, "padding"_a = 0,
          "dilation"_a = 1, "groups"_a = 1, "bias"_a = true);
  bind_layer<Transposed>(m, transposed_name,
                         "`conv_transpose` with a weight and a bias of its own.")
      .def(
          "__init__",
          [](Transposed* self, Size in, Size out, const Dims& size, const Dims& stride,
             const Dims& padding, const Dims& extra, Size groups, bool bias, const Dims& dilation) {
            new (self) Transposed(in, out, size, {stride, padding, dilation, groups, extra}, bias);
          },
          "in_channels"_a, "out_channels"_a, "kernel_size"_a, "stride"_a = 1, "padding"_a = 0,
          "output_padding"_a = 0, "groups"_a = 1, "bias"_a = true, "dilation"_a = 1);
}

void bind_norms(nb::module_& m) {
  const auto eps = "eps"_a = 1e-5;
  bind_layer<nn::BatchNorm>(m, "BatchNorm",
                            "`batch_norm` with running statistics, for any number of spatial axes.")
      .def(nb::init<Size, double, double, bool, bool>(), "num_features"_a, eps, "momentum"_a = 0.1,
           "affine"_a = true, "track_running_stats"_a = true);
  bind_layer<nn::LayerNorm>(m, "LayerNorm", "`layer_norm` over the last axes.")
      .def(nb::init<Shape, double, bool, bool>(), "normalized_shape"_a, eps,
           "elementwise_affine"_a = true, "bias"_a = true);
  bind_layer<nn::RMSNorm>(m, "RMSNorm", "`rms_norm` over the last axes.")
      .def(nb::init<Shape, std::optional<double>, bool>(), "normalized_shape"_a,
           "eps"_a = nb::none(), "elementwise_affine"_a = true);
  bind_layer<nn::GroupNorm>(m, "GroupNorm",
                            "`group_norm` with a scale and a shift for each channel.")
      .def(nb::init<Size, Size, double, bool>(), "num_groups"_a, "num_channels"_a, eps,
           "affine"_a = true);
}

void bind_attention(nb::module_& m) {
  using Attention = nn::MultiheadAttention;
  using Maybe = const MaybeArray&;
  nb::class_<Attention, nn::Module>(
      m, "MultiheadAttention", "Attention with projections. True in its masks is what is not seen.")
      .def(
          "__init__",
          [](nb::pointer_and_handle<Attention> self, Size size, Size heads, double dropout,
             bool bias, std::optional<Size> key_size, std::optional<Size> value_size,
             bool batch_first) {
            new (self.p) Attention(size, heads, {dropout, bias, key_size, value_size, batch_first});
            self.h.attr("__dict__")["out_proj"] = nb::cast(self.p->out_proj, nb::rv_policy::copy);
          },
          "embed_dim"_a, "num_heads"_a, "dropout"_a = 0.0, "bias"_a = true, nb::kw_only(),
          "kdim"_a = nb::none(), "vdim"_a = nb::none(), "batch_first"_a = false)
      .def(
          "forward",
          [](const Attention& self, const Array& query, const Array& key, const Array& value,
             Maybe padding, bool needs_weights, Maybe mask, bool averages, bool is_causal,
             const nn::KeyValueCache* cache) {
            const auto [output, weights] =
                self(query, key, value,
                     {or_null(padding), needs_weights, or_null(mask), averages, is_causal, cache});
            return std::pair(output, needs_weights ? MaybeArray(weights) : std::nullopt);
          },
          "query"_a, "key"_a, "value"_a, "key_padding_mask"_a = nb::none(), "need_weights"_a = true,
          "attn_mask"_a = nb::none(), "average_attn_weights"_a = true, "is_causal"_a = false,
          "cache"_a = nb::none(), WithoutGil())
      .def("make_cache", &Attention::make_cache, "batch"_a, "capacity"_a);
}

template <class Layer, class Cell, class State>
void bind_recurrent(nb::module_& m, const std::string& name) {
  const auto with_forward = []<class M>(nb::class_<M, nn::Module> bound) {
    return bound.def(
        "forward",
        [](const M& self, const Array& x, const std::optional<State>& state) {
          return self(x, state.value_or(State()));
        },
        "x"_a, "hx"_a = nb::none(), WithoutGil());
  };
  with_forward(nb::class_<Layer, nn::Module>(m, name.c_str(),
                                             "Gives the output of each step, and the last state."))
      .def(
          "__init__",
          [](Layer* self, Size in, Size hidden, int layers, bool bias, bool batch_first,
             double dropout, bool bidirectional) {
            new (self) Layer(in, hidden, {layers, bias, batch_first, dropout, bidirectional});
          },
          "input_size"_a, "hidden_size"_a, "num_layers"_a = 1, "bias"_a = true,
          "batch_first"_a = false, "dropout"_a = 0.0, "bidirectional"_a = false);
  with_forward(nb::class_<Cell, nn::Module>(m, (name + "Cell").c_str(),
                                            "Takes one step, and gives the next state."))
      .def(nb::init<Size, Size, bool>(), "input_size"_a, "hidden_size"_a, "bias"_a = true);
}

}  // namespace

void bind_layers(nb::module_& m) {
  bind_layer<nn::Linear>(m, "Linear", "`linear` with a weight and a bias of its own.")
      .def(nb::init<Size, Size, bool>(), "in_features"_a, "out_features"_a, "bias"_a = true)
      .def_prop_ro("in_features", [](const nn::Linear& self) { return self.at("weight").shape(1); })
      .def_prop_ro("out_features",
                   [](const nn::Linear& self) { return self.at("weight").shape(0); });
  bind_layer<nn::Embedding>(m, "Embedding", "A table with a row for each index.")
      .def(nb::init<Size, Size, std::optional<Size>>(), "num_embeddings"_a, "embedding_dim"_a,
           "padding_idx"_a = nb::none());
  bind_layer<nn::Dropout>(m, "Dropout", "`dropout`, in train mode only.")
      .def(nb::init<double>(), "p"_a = 0.5);
  bind_convolutions<1>(m, "Conv1d", "ConvTranspose1d");
  bind_convolutions<2>(m, "Conv2d", "ConvTranspose2d");
  bind_convolutions<3>(m, "Conv3d", "ConvTranspose3d");
  bind_norms(m);
  bind_attention(m);
  bind_recurrent<nn::LSTM, nn::LSTMCell, nn::LstmState>(m, "LSTM");
  bind_recurrent<nn::GRU, nn::GRUCell, Array>(m, "GRU");
}

}  // namespace plait::python
