#include "backend/cpu/kernels.h"
#include "backend/cpu/product.h"

namespace plait::cpu_backend {
namespace {

/// The micro-kernel has floats only, and its vectors run along the columns.
bool suits_micro_kernel(const ArrayType& result) {
  return (result.dtype == float32 || result.dtype == float64) && result.shape().back() > 1;
}

Layout axes_of(const Layout& layout, int begin, int end, std::int64_t offset = 0) {
  return {{layout.shape.begin() + begin, layout.shape.begin() + end},
          {layout.strides.begin() + begin, layout.strides.begin() + end},
          offset};
}

/// The sum of products over a space of (batch..., rows, depth, columns).
TileProgram as_reduction(const Layout& a, const Layout& b, const ArrayType& result) {
  const int rank = a.rank();
  const auto access = [](int buffer, const Layout& layout, int missing_axis) {
    TileProgram::Access lifted{buffer, layout.offset, layout.strides};
    lifted.strides.insert(lifted.strides.begin() + missing_axis, 0);
    return lifted;
  };
  TileProgram program;
  program.shape = a.shape;
  program.shape.push_back(b.shape.back());
  program.reduced = axis_bit(rank - 1);
  const DType dtype = result.dtype;
  const auto products = program.compute(
      primitive::Pointwise{function_of<scalar::Multiply>}, dtype,
      {program.load(dtype, access(0, a, rank)), program.load(dtype, access(1, b, rank - 2))});
  program.store(
      program.compute(primitive::Reduce{function_of<scalar::Add>, 0, dtype}, dtype, {products}),
      access(2, result.layout, rank - 1));
  return program;
}

}  // namespace

std::int64_t epilogue_width(const primitive::Matmul&, const Signature& types) {
  return suits_micro_kernel(types.result) ? types.result.shape().back() : 0;
}

KernelPointer make_kernel(const primitive::Matmul&, Signature& types) {
  const Layout& a = types.inputs[0]->layout;
  const Layout& b = types.inputs[1]->layout;
  if (!suits_micro_kernel(types.result))
    return std::make_unique<TileKernel>(as_reduction(a, b, types.result));

  const int rank = a.rank();
  Product product{.dtype = types.result.dtype,
                  .a_batch = axes_of(a, 0, rank - 2, a.offset),
                  .a_rows = axes_of(a, rank - 2, rank - 1),
                  .a_depth = axes_of(a, rank - 1, rank),
                  .b_batch = axes_of(b, 0, rank - 2, b.offset),
                  .b_depth = axes_of(b, rank - 2, rank - 1),
                  .b_column_stride = b.strides.back(),
                  .columns = b.shape.back()};
  return kernel_of(
      [runner = ProductRunner(std::move(product), std::move(types.epilogue))](
          Buffers buffers, std::byte*) { runner.run(buffers[0].data, buffers[1], buffers); });
}

}  // namespace plait::cpu_backend
