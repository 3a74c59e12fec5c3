// The functions of layers, but for norms and attention.

#include "plait/nn/functions.h"

#include <algorithm>

#include "core/axes.h"
#include "nn/labels.h"
#include "nn/wide.h"
#include "ops/indexing.h"
#include "plait/ops/gradients.h"
#include "plait/ops/matmul.h"
#include "plait/ops/operators.h"
#include "plait/ops/random.h"
#include "plait/ops/reduction.h"
#include "plait/routines/structure.h"

namespace plait::nn {
namespace {

/// Pooling is separable, so it goes one axis at a time.
template <Array (*Reduce)(const Array&, const Axes&, bool)>
Array adaptive_pool(const char* name, const Array& x, const Dims& output_size) {
  const std::int64_t rank = x.ndim() - 2;
  if (rank < 1 || (output_size.size() != 1 && std::ssize(output_size) != rank) ||
      *std::ranges::min_element(output_size) < 1)
    fail<ShapeError>("{}: cannot pool (batch, channels, space...) of {} to {}", name, x.shape(),
                     output_size);
  return in_wide_floats(
      name,
      [](Array x, const std::vector<std::int64_t>& sizes) {
        for (int axis = x.ndim() - 1; axis >= 2; --axis) {
          const std::int64_t length = x.shape(axis);
          const std::int64_t count = sizes[(axis - 2) % sizes.size()];
          std::vector<Array> windows;
          for (std::int64_t i = 0; i < count; ++i)
            windows.push_back(Reduce(
                slice_axis(x, axis, {i * length / count, ((i + 1) * length + count - 1) / count}),
                axis, keepdims));
          x = count == 1 ? windows[0] : concat(windows, axis);
        }
        return x;
      },
      x, std::vector(output_size.begin(), output_size.end()));
}

}  // namespace

Array linear(const Array& x, const Array& weight, const Array& bias) {
  if (weight.ndim() != 2 || x.ndim() == 0 || x.shape(-1) != weight.shape(1)) {
    fail<ShapeError>(
        "linear: an input of {} does not fit a weight of {}, which is (outputs, inputs)", x.shape(),
        weight.shape());
  }
  const Array product = matmul(x, matrix_transpose(weight));
  return bias.is_null() ? product : product + bias;
}

Array embedding(const Array& indices, const Array& weight,
                std::optional<std::int64_t> padding_idx) {
  if (weight.ndim() != 2)
    fail<ShapeError>("embedding: needs a weight of (count, size), got {}", weight.shape());
  const std::int64_t count = weight.shape(0);
  if (padding_idx && (*padding_idx < -count || *padding_idx >= count))
    fail<IndexError>("embedding: padding_idx {} is out of range for {} rows", *padding_idx, count);
  return composite(
      "embedding",
      [](const Array& indices, const Array& weight, std::optional<std::int64_t> padding) {
        const Array labels = as_labels("embedding", indices, weight.shape(0));
        const Array rows = take(weight, labels, 0);
        return padding ? where(expand_dims(labels == *padding, -1), stop_gradient(rows), rows)
                       : rows;
      },
      indices, weight, padding_idx ? std::optional((*padding_idx + count) % count) : padding_idx);
}

Array one_hot(const Array& indices, std::int64_t num_classes) {
  return composite(
      "one_hot",
      [](const Array& indices, std::int64_t count) {
        const Array classes = arange(count, {}, 1, int64, indices.device());
        return astype(
            expand_dims(take(classes, as_labels("one_hot", indices, count)), -1) == classes, int64);
      },
      indices, num_classes);
}

Array dropout(const Array& x, double p, bool training, const Array& key) {
  if (!(p >= 0 && p <= 1)) fail<ValueError>("dropout: p must be from 0 to 1, got {}", p);
  if (!training || p == 0) return x;
  const DeviceScope scope(x.device());
  return in_wide_floats(
      "dropout",
      [](const Array& x, const Array& draws, const Array& p) {
        return where(draws < p, 0, x * where(p == 1, 0, 1 / (1 - p)));
      },
      x, random::uniform(x.shape(), 0, 1, float32, key), float_argument(p));
}

Array adaptive_avg_pool(const Array& x, const Dims& output_size) {
  return adaptive_pool<mean>("adaptive_avg_pool", x, output_size);
}
Array adaptive_max_pool(const Array& x, const Dims& output_size) {
  return adaptive_pool<max>("adaptive_max_pool", x, output_size);
}

}  // namespace plait::nn
