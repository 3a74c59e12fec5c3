#include "backend/cpu/kernels.h"
#include "backend/cpu/product.h"

namespace plait::cpu_backend {
namespace {

/// The layout of the words along a last axis of narrow integers, if each is one aligned int32.
std::optional<Layout> in_words(const ArrayType& type) {
  const std::int64_t length = 4 / item_size(type.dtype);
  Layout layout = type.layout;
  if (layout.strides.back() != 1 || layout.shape.back() % length != 0 ||
      layout.offset % length != 0 || (length == 4 && !product_loops(uint32).multiply))
    return std::nullopt;
  layout.shape.back() /= length;
  layout.offset /= length;
  for (int axis = 0; axis < layout.rank() - 1; ++axis) {
    if (layout.shape[axis] > 1 && layout.strides[axis] % length != 0) return std::nullopt;
    layout.strides[axis] /= length;
  }
  return layout;
}

bool is_widening(const Signature& types) { return types.inputs[0]->dtype != types.result.dtype; }

/// The micro-kernel has floats and words of integers, and its vectors run along the columns.
bool suits_micro_kernel(const Signature& types) {
  const DType dtype = types.result.dtype;
  return types.result.shape().back() > 1 && (dtype == float32 || dtype == float64 ||
                                             (is_widening(types) && in_words(*types.inputs[0])));
}

Layout axes_of(const Layout& layout, int begin, int end, std::int64_t offset = 0) {
  return {{layout.shape.begin() + begin, layout.shape.begin() + end},
          {layout.strides.begin() + begin, layout.strides.begin() + end},
          offset};
}

}  // namespace

std::int64_t epilogue_width(const primitive::Matmul&, const Signature& types) {
  return suits_micro_kernel(types) ? types.result.shape().back() : 0;
}

KernelPointer make_kernel(const primitive::Matmul& op, Signature& types) {
  if (!suits_micro_kernel(types))
    return std::make_unique<TileKernel>(TileProgram::of_matmul(op, types.inputs, types.result));
  const Layout a = is_widening(types) ? *in_words(*types.inputs[0]) : types.inputs[0]->layout;
  const Layout& b = types.inputs[1]->layout;

  const int rank = a.rank();
  Product product{.dtype = types.result.dtype,
                  .a_batch = axes_of(a, 0, rank - 2, a.offset),
                  .a_rows = axes_of(a, rank - 2, rank - 1),
                  .a_depth = axes_of(a, rank - 1, rank),
                  .b_batch = axes_of(b, 0, rank - 2, b.offset),
                  .b_depth = axes_of(b, rank - 2, rank - 1),
                  .b_column_stride = b.strides.back(),
                  .columns = b.shape.back()};
  product.term = op.term;
  product.b_dtype = types.inputs[1]->dtype;
  if (is_widening(types)) {
    product.word_length = 4 / item_size(types.inputs[0]->dtype);
    product.b_byte_stride = product.b_depth.strides[0];
    product.b_depth.shape[0] /= product.word_length;
    product.b_depth.strides[0] *= product.word_length;
  }
  return make_product_kernel(std::move(product), std::move(types.epilogue));
}

}  // namespace plait::cpu_backend
