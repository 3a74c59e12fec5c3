#include <vector>

#include "backend/cpu/dense_input.h"
#include "backend/cpu/kernels.h"

namespace plait::cpu_backend {

KernelPointer make_kernel(const primitive::External& op, Signature& types) {
  std::vector<DenseInput> inputs;
  std::vector<ArrayType> input_types;
  std::int64_t scratch_bytes = 0;
  for (const ArrayType* type : types.inputs) {
    scratch_bytes +=
        inputs.emplace_back(*type, type->dtype, all_axes(type->layout.rank())).scratch_bytes();
    input_types.push_back(*type);
  }
  return kernel_of(
      [op, inputs, input_types](Buffers buffers, std::byte* scratch) {
        SmallVector<const std::byte*, 4> data;
        for (const DenseInput& input : inputs) {
          data.push_back(input.get(buffers[data.size()], scratch));
          scratch += input.scratch_bytes();
        }
        op.routine->run({input_types, data, buffers[inputs.size()].data, op.arguments});
      },
      scratch_bytes);
}

}  // namespace plait::cpu_backend
