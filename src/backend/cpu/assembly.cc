// Kernels that assemble their result from strided copies.

#include <vector>

#include "backend/cpu/kernels.h"
#include "backend/cpu/tile_kernel.h"

namespace plait::cpu_backend {

KernelPointer make_kernel(const primitive::Update& op, Signature& types) {
  const ArrayType region{types.result.dtype, types.result.device, op.region};
  std::optional<TileKernel> write;
  if (op.region.size() > 0) write.emplace(TileProgram::copy(1, *types.inputs[1], 2, region));
  return kernel_of([keep = TileKernel(TileProgram::copy(0, *types.inputs[0], 2, types.result)),
                    write = std::move(write)](Buffers buffers, std::byte*) {
    if (buffers[0].data != buffers[2].data) keep.run(buffers, nullptr);
    if (write) write->run(buffers, nullptr);
  });
}

KernelPointer make_kernel(const primitive::Concat& op, Signature& types) {
  const int count = static_cast<int>(types.inputs.size());
  std::vector<TileKernel> copies;
  copies.reserve(count);
  ArrayType part = types.result;
  for (int i = 0; i < count; ++i) {
    part.layout.shape = types.inputs[i]->shape();
    if (part.layout.size() > 0)
      copies.emplace_back(TileProgram::copy(i, *types.inputs[i], count, part));
    part.layout.offset += part.layout.shape[op.axis] * part.layout.strides[op.axis];
  }
  return kernel_of([copies = std::move(copies)](Buffers buffers, std::byte*) {
    for (const TileKernel& copy : copies) copy.run(buffers, nullptr);
  });
}

}  // namespace plait::cpu_backend
