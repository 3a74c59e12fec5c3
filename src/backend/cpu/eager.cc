#include "backend/cpu/eager.h"

#include <cstring>

#include "backend/cpu/tile_code.h"
#include "core/arithmetic.h"
#include "core/parallel.h"

namespace plait::cpu_backend {
namespace {

/// Threads take whole multiples of this many elements.
constexpr std::int64_t chunk = 1024;

Patch flat(const ArrayType& type, const Buffer& buffer) {
  const std::int64_t item = item_size(type.dtype);
  return {buffer.data + type.layout.offset * item, 0, item};
}

/// The last patch is the result.
void run_flat(TileLoop loop, const std::array<Patch, max_arity + 1>& patches, std::int64_t size,
              int cost) {
  if (size <= chunk) return loop(patches[3], patches[0], patches[1], patches[2], 1, size);
  parallel_for(divide_up(size, chunk), size / splat_width * (cost + 4),
               [&](std::int64_t begin, std::int64_t end) {
                 std::array<Patch, max_arity + 1> part = patches;
                 for (Patch& patch : part) patch.data += begin * chunk * patch.column_stride;
                 loop(part[3], part[0], part[1], part[2], 1,
                      std::min(end * chunk, size) - begin * chunk);
               });
}

bool run_pointwise(ScalarFunction function, InputTypes inputs, const ArrayType& result,
                   Buffers buffers) {
  const DType dtype = result.dtype;
  if (dtype != float32 && dtype != float64 && dtype != int32 && dtype != int64) return false;
  std::array<Splat, max_arity> splats;
  std::array<Patch, max_arity + 1> patches{};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->dtype != dtype) return false;
    patches[i] = flat(*inputs[i], buffers[i]);
    if (inputs[i]->layout.steps_like(result.layout)) continue;
    if (inputs[i]->layout.size() != 1) return false;
    splats[i] = Splat(patches[i].data, item_size(dtype));
    patches[i] = splats[i].patch();
  }
  patches.back() = flat(result, buffers[inputs.size()]);
  run_flat(tile_loops().function(function, dtype), patches, result.layout.size(),
           info(function).cost);
  return true;
}

bool run_copy(const ArrayType& input, const ArrayType& result, Buffers buffers) {
  if (!input.layout.steps_like(result.layout)) return false;
  const TileLoop loop = input.dtype == result.dtype
                            ? tile_loops().move(item_size(result.dtype))
                            : tile_loops().convert(input.dtype, result.dtype);
  if (loop)
    run_flat(loop, {flat(input, buffers[0]), {}, {}, flat(result, buffers[1])},
             result.layout.size(), 1);
  return loop != nullptr;
}

bool run_full(const Scalar& value, const ArrayType& result, Buffers buffers) {
  const Patch out = flat(result, buffers[0]);
  value.store(result.dtype, out.data);
  if (const std::int64_t rest = result.layout.size() - 1; rest > 0) {
    std::array<std::byte, 8> element{};
    std::memcpy(element.data(), out.data, out.column_stride);
    run_flat(tile_loops().move(out.column_stride), {Patch{element.data(), 0, 0}, {}, {}, out},
             rest + 1, 1);
  }
  return true;
}

/// Joins small vectors, as shape arithmetic does.
bool run_concat(InputTypes inputs, const ArrayType& result, Buffers buffers) {
  if (result.layout.rank() != 1 || result.layout.size() > chunk) return false;
  Patch out = flat(result, buffers[inputs.size()]);
  const TileLoop move = tile_loops().move(out.column_stride);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Layout& layout = inputs[i]->layout;
    if (layout.size() == 0) continue;
    Patch in = flat(*inputs[i], buffers[i]);
    in.column_stride *= layout.strides[0];
    move(out, in, in, in, 1, layout.size());
    out.data += layout.size() * out.column_stride;
  }
  return true;
}

}  // namespace

bool run_directly(const Op& op, InputTypes inputs, const ArrayType& result, Buffers buffers) {
  if (!result.layout.is_dense()) return false;
  if (const auto* pointwise = op.get_if<primitive::Pointwise>()) {
    return run_pointwise(pointwise->function, inputs, result, buffers);
  }
  if (const auto* full = op.get_if<primitive::Full>())
    return run_full(full->value, result, buffers);
  if (op.is<primitive::Copy>()) return run_copy(*inputs[0], result, buffers);
  return op.is<primitive::Concat>() && run_concat(inputs, result, buffers);
}

}  // namespace plait::cpu_backend
