#include "ir/backend.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/eager.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/panels.h"
#include "backend/cpu/simd/loops.h"
#include "backend/cpu/tile_kernel.h"
#include "core/driver.h"

namespace plait {
namespace cpu_backend {
namespace {

/// A sum of nothing.
KernelPointer make_zeros(std::size_t buffer, const ArrayType& result) {
  return kernel_of(
      [buffer, bytes = result.layout.size() * item_size(result.dtype)](
          Buffers buffers, std::byte*) { std::memset(buffers[buffer].data, 0, bytes); });
}

KernelPointer prepare_op(const Op& op, Signature types) {
  if (sums_nothing(op, types.inputs)) return make_zeros(types.inputs.size(), types.result);
  return op.visit([&]<class P>(const P& primitive) -> KernelPointer {
    if constexpr (TileProgram::takes<P>) {
      return std::make_unique<TileKernel>(TileProgram::of(op, types.inputs, types.result));
    } else if constexpr (HasNoKernel<P>) {
      fail<ValueError>("{} has nothing to compute", P::name);
    } else {
      return make_kernel(primitive, types);
    }
  });
}

class CpuBackend final : public Backend {
 public:
  void run(const Op& op, InputTypes inputs, const ArrayType& result,
           Buffers buffers) const override {
    run_eagerly(*this, op, inputs, result, buffers);
  }

  KernelPointer prepare(const Op& op, InputTypes inputs, const ArrayType& result) const override {
    return prepare_op(op, {inputs, result});
  }
  KernelPointer prepare(TileProgram program) const override {
    return std::make_unique<TileKernel>(std::move(program));
  }
  KernelPointer prepare(const Op& op, InputTypes inputs, const ArrayType& result,
                        TileProgram epilogue) const override {
    return prepare_op(op, {inputs, result, std::move(epilogue)});
  }

  std::int64_t epilogue_width(const Op& op, InputTypes inputs,
                              const ArrayType& result) const override {
    return op.visit([&](const auto& primitive) -> std::int64_t {
      if constexpr (requires(Signature types) { cpu_backend::epilogue_width(primitive, types); }) {
        return sums_nothing(op, inputs) ? 0
                                        : cpu_backend::epilogue_width(primitive, {inputs, result});
      }
      return 0;
    });
  }

  bool multiplies_bytes(const Storage* steady) const override {
    const ProductLoops loops = product_loops(uint32);
    return loops.multiply_small ? steady && has_small_bytes(*steady) : loops.multiply != nullptr;
  }

  // A tile holds the whole axis, as one row or as one row for each step, and should fit in L2.
  bool can_stage(std::int64_t length, std::int64_t inner) const override {
    return length <= (inner == 1 ? 16384 : 128);
  }
};

}  // namespace
}  // namespace cpu_backend

const Backend& backend_of(Device device) {
  static const cpu_backend::CpuBackend on_cpu;
  return device == cpu ? on_cpu : *parts_of(device).backend;
}

}  // namespace plait
