#include "backend/cpu/eager.h"

#include <algorithm>
#include <cstring>

#include "backend/cpu/tile_code.h"
#include "core/allocator.h"
#include "core/arithmetic.h"
#include "core/parallel.h"
#include "ir/prepared_ops.h"

namespace plait::cpu_backend {
namespace {

/// Threads take whole multiples of this many elements.
constexpr std::int64_t chunk = 1024;
/// A long formula fills the CPU's window, so that it would not load its input in time by itself.
constexpr int min_long_cost = 4;
constexpr std::int64_t fetch_distance = 2048;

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
                 const std::byte* const ahead = part[0].data + fetch_distance;
                 Lookahead lookahead{&ahead, 1, Lookahead::unit};
                 if (cost >= min_long_cost) part[3].lookahead = &lookahead;
                 loop(part[3], part[0], part[1], part[2], 1,
                      std::min(end * chunk, size) - begin * chunk);
               });
}

bool run_pointwise(ScalarFunction function, InputTypes inputs, const ArrayType& result,
                   Buffers buffers) {
  const DType dtype = inputs.back()->dtype;
  if (dtype != compute_type(dtype) && dtype != bool_) return false;
  const TileLoop loop =
      dtype == result.dtype ? function_loop(function, dtype) : predicate_loop(function, dtype);
  if (!loop) return false;
  std::array<Splat, max_arity> splats;
  const Patch out = flat(result, buffers[inputs.size()]);
  std::array patches{out, out, out, out};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->dtype != dtype) return false;
    patches[i] = flat(*inputs[i], buffers[i]);
    if (inputs[i]->layout.steps_like(result.layout)) continue;
    if (inputs[i]->layout.size() != 1) return false;
    splats[i] = Splat(patches[i].data, item_size(dtype));
    patches[i] = splats[i].patch();
  }
  run_flat(loop, patches, result.layout.size(), info(function).cost);
  return true;
}

bool run_copy(const ArrayType& input, const ArrayType& result, Buffers buffers) {
  if (!input.layout.steps_like(result.layout)) return false;
  const TileLoop loop = input.dtype == result.dtype
                            ? move_loop(item_size(result.dtype))
                            : plain_loops().convert(input.dtype, result.dtype);
  if (loop)
    run_flat(loop, {flat(input, buffers[0]), {}, {}, flat(result, buffers[1])},
             result.layout.size(), 1);
  return loop != nullptr;
}

/// A small copy between matrices is one call of a loop, whatever their strides.
bool run_small_move(const ArrayType& input, const ArrayType& result, Buffers buffers) {
  const int rank = result.layout.rank();
  if (rank == 0 || rank > 2 || input.dtype != result.dtype || result.layout.size() > chunk)
    return false;
  const std::int64_t item = item_size(result.dtype);
  const auto patch = [&](const ArrayType& type, const Buffer& buffer) {
    return Patch{flat(type, buffer).data, type.layout.strides[0] * item,
                 type.layout.strides.back() * item};
  };
  const Patch in = patch(input, buffers[0]);
  move_loop(item)(patch(result, buffers[1]), in, in, in, rank == 2 ? result.shape()[0] : 1,
                  result.shape().back());
  return true;
}

bool run_full(const Scalar& value, const ArrayType& result, Buffers buffers) {
  const Patch out = flat(result, buffers[0]);
  if (const std::int64_t size = result.layout.size();
      size <= chunk && (value == Scalar(0) || value == Scalar(0.0))) {
    std::memset(out.data, 0, size * out.column_stride);
    return true;
  }
  value.store(result.dtype, out.data);
  if (const std::int64_t rest = result.layout.size() - 1; rest > 0) {
    std::array<std::byte, 16> element{};
    std::memcpy(element.data(), out.data, out.column_stride);
    run_flat(move_loop(out.column_stride), {Patch{element.data(), 0, 0}, {}, {}, out}, rest + 1, 1);
  }
  return true;
}

/// A tile program can write around the caches. That gains nothing in place, and a cast is bound by
/// its arithmetic.
bool is_worth_streaming(InputTypes inputs, const ArrayType& result, Buffers buffers) {
  const std::int64_t size = result.layout.size();
  if (size <= chunk || inputs.empty() || !outgrows_caches(size * item_size(result.dtype)))
    return false;
  return inputs.back()->dtype == result.dtype &&
         std::ranges::count(buffers, buffers.back().data, &Buffer::data) == 1;
}

bool run_directly(const Op& op, InputTypes inputs, const ArrayType& result, Buffers buffers) {
  if (op.is<primitive::Copy>() && run_small_move(*inputs[0], result, buffers)) return true;
  if (!result.layout.is_dense()) return false;
  if (is_worth_streaming(inputs, result, buffers)) return false;
  if (const auto* pointwise = op.get_if<primitive::Pointwise>())
    return run_pointwise(pointwise->function, inputs, result, buffers);
  if (const auto* full = op.get_if<primitive::Full>())
    return run_full(full->value, result, buffers);
  return op.is<primitive::Copy>() && run_copy(*inputs[0], result, buffers);
}

}  // namespace

void run_eagerly(const Backend& backend, const Op& op, InputTypes inputs, const ArrayType& result,
                 Buffers buffers) {
  if (run_directly(op, inputs, result, buffers)) return;

  thread_local PreparedOps kept;
  kept.run(backend, op, inputs, result, buffers, [](const Kernel& kernel, Buffers firsts) {
    kernel.run(firsts, memory::Block(kernel.scratch_bytes()).data());
  });
}

}  // namespace plait::cpu_backend
