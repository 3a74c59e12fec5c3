#pragma once

// Modules with PyTorch's parameter names, layouts, defaults and initial distributions.

#include "plait/nn/functions.h"
#include "plait/nn/module.h"

namespace plait::nn {

class PLAIT_API Linear : public Module {
 public:
  Linear(std::int64_t in_features, std::int64_t out_features, bool bias = true);
  Array operator()(const Array& x) const { return linear(x, at("weight"), at("bias")); }
};

/// The base of the six below. They also take an image with no batch axis.
class PLAIT_API Convolution : public Module {
 public:
  Array operator()(const Array& x) const;

 protected:
  Convolution(int rank, bool is_transposed, std::int64_t in_channels, std::int64_t out_channels,
              const Dims& kernel_size, ConvOptions options, bool bias);

 private:
  bool is_transposed_;
  ConvOptions options_;
};

template <int Rank, bool IsTransposed>
struct ConvolutionOf : Convolution {
  ConvolutionOf(std::int64_t in_channels, std::int64_t out_channels, const Dims& kernel_size,
                const ConvOptions& options = {}, bool bias = true)
      : Convolution(Rank, IsTransposed, in_channels, out_channels, kernel_size, options, bias) {}
};

using Conv1d = ConvolutionOf<1, false>;
using Conv2d = ConvolutionOf<2, false>;
using Conv3d = ConvolutionOf<3, false>;
using ConvTranspose1d = ConvolutionOf<1, true>;
using ConvTranspose2d = ConvolutionOf<2, true>;
using ConvTranspose3d = ConvolutionOf<3, true>;

class PLAIT_API Embedding : public Module {
 public:
  Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim,
            std::optional<std::int64_t> padding_idx = {});
  Array operator()(const Array& indices) const {
    return embedding(indices, at("weight"), padding_idx_);
  }

 private:
  std::optional<std::int64_t> padding_idx_;
};

class PLAIT_API Dropout : public Module {
 public:
  explicit Dropout(double p = 0.5);
  Array operator()(const Array& x) const { return dropout(x, p_, p_ > 0 && is_training()); }

 private:
  double p_;
};

/// It takes any number of spatial axes.
class PLAIT_API BatchNorm : public Module {
 public:
  explicit BatchNorm(std::int64_t num_features, double eps = 1e-5, double momentum = 0.1,
                     bool affine = true, bool track_running_stats = true);
  Array operator()(const Array& x) const;

 private:
  double eps_;
  double momentum_;
};

using BatchNorm1d = BatchNorm;
using BatchNorm2d = BatchNorm;
using BatchNorm3d = BatchNorm;

class PLAIT_API LayerNorm : public Module {
 public:
  explicit LayerNorm(const Shape& normalized_shape, double eps = 1e-5,
                     bool elementwise_affine = true, bool bias = true);
  Array operator()(const Array& x) const;

 private:
  Shape shape_;
  double eps_;
};

class PLAIT_API RMSNorm : public Module {
 public:
  explicit RMSNorm(const Shape& normalized_shape, std::optional<double> eps = {},
                   bool elementwise_affine = true);
  Array operator()(const Array& x) const;

 private:
  Shape shape_;
  std::optional<double> eps_;
};

class PLAIT_API GroupNorm : public Module {
 public:
  GroupNorm(std::int64_t num_groups, std::int64_t num_channels, double eps = 1e-5,
            bool affine = true);
  Array operator()(const Array& x) const {
    return group_norm(x, groups_, at("weight"), at("bias"), eps_);
  }

 private:
  std::int64_t groups_;
  double eps_;
};

}  // namespace plait::nn
