#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "core/function_ref.h"
#include "ir/tile_program.h"

namespace plait {

/// Memory that a kernel reads or fills. The kernel was told the layout when it was prepared.
struct Buffer {
  /// Where offset 0 is.
  std::byte* data = nullptr;
  /// Set if the bytes rarely change, so that what a kernel derives from them is worth keeping.
  const Storage* steady = nullptr;
};

using Buffers = std::span<const Buffer>;

/// Work that is ready to run. It never changes, so many threads can run it at once.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual std::int64_t scratch_bytes() const { return 0; }
  virtual void run(Buffers buffers, std::byte* scratch) const = 0;
  /// Whether `run` never waits for its device, and always queues the same work for the same
  /// addresses.
  virtual bool only_queues() const { return false; }
  /// Whether its scratch is the host's, wherever its buffers are.
  virtual bool has_host_scratch() const { return false; }
  /// Runs once, and again while `advance` says so. That may change what `buffers` holds.
  virtual void repeat(Buffers buffers, std::byte* scratch, FunctionRef<bool()> advance) const {
    do run(buffers, scratch);
    while (advance());
  }

  /// The place of a buffer that it reads only through `Storage::derived` when that is steady, or
  /// -1. Such a buffer may come with no `data`, and then starts where its storage does.
  virtual int packed_buffer() const { return -1; }

  /// Some kernels go through their space row by row, in the order of their result's memory.
  struct Rows {
    /// 0 if it cannot run some of them alone.
    std::int64_t count = 0;
    /// For a batch of products, and otherwise 0.
    std::int64_t per_matrix = 0;
  };
  virtual Rows rows() const { return {}; }
  /// Runs some rows of one matrix, on the calling thread.
  virtual void run_rows(Buffers /*buffers*/, std::int64_t /*first*/, std::int64_t /*end*/) const {}
};

/// Fills memory on one kind of device, and decides nothing about meaning.
///
/// An op's buffers are its inputs and then its result. A buffer that is written overlaps no other,
/// except that a load and a store of a tile program may name the same elements, and so may the
/// first input and the result of `Update` and `Scatter`.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Runs an op once. The result of an elementwise one, or of `Scatter`, may have any strides.
  virtual void run(const Op& op, InputTypes inputs, const ArrayType& result,
                   Buffers buffers) const = 0;

  virtual std::unique_ptr<Kernel> prepare(const Op& op, InputTypes inputs,
                                          const ArrayType& result) const = 0;
  virtual std::unique_ptr<Kernel> prepare(TileProgram program) const = 0;
  /// A product whose result goes to `epilogue` and not to a buffer. The epilogue's space is that
  /// result in memory order, and its last axis is the result's innermost.
  virtual std::unique_ptr<Kernel> prepare(const Op& op, InputTypes inputs, const ArrayType& result,
                                          TileProgram epilogue) const = 0;

  /// (query, key, value), each of (batch, heads, length, size): attention with no mask, if it has
  /// one kernel for that. Otherwise null.
  virtual std::unique_ptr<Kernel> prepare_attention(InputTypes /*inputs*/,
                                                    const ArrayType& /*result*/,
                                                    double /*scale*/) const {
    return nullptr;
  }

  /// Whether its products take float16, bfloat16 and `allows_tf32`.
  virtual bool multiplies_narrow_floats() const { return false; }
  /// Whether it multiplies uint8 by int8 faster than int16 by int8. That may depend on the int8s,
  /// whose storage is given if it is steady.
  virtual bool multiplies_bytes(const Storage* /*steady*/) const { return false; }
  /// The length of the rows that `op` would hand to an epilogue, or 0 if it takes none.
  virtual std::int64_t epilogue_width(const Op& op, InputTypes inputs,
                                      const ArrayType& result) const = 0;
  /// Whether a tile program can go on after reducing one axis of `length`, which has `inner`
  /// elements nested inside each step.
  virtual bool can_stage(std::int64_t length, std::int64_t inner) const = 0;
};

/// Throws if the device is not available.
PLAIT_API const Backend& backend_of(Device device);

/// The primitives that no back end is asked to compute.
template <class P>
concept HasNoKernel = std::is_base_of_v<primitive::View, P> ||
    is_one_of<P, primitive::Input, primitive::Constant, primitive::Transfer, primitive::Call,
              primitive::Result>;

/// Whether an op's result is all zeros, as it is a sum over no elements.
inline bool sums_nothing(const Op& op, InputTypes inputs) {
  if (!op.is<primitive::Reduce>() && !op.is<primitive::Matmul>() &&
      !op.is<primitive::Convolution>() && !op.is<primitive::Pool>())
    return false;
  return std::any_of(inputs.begin(), inputs.end(),
                     [](const ArrayType* input) { return input->layout.size() == 0; });
}

}  // namespace plait
