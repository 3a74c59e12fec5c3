// Convolution and its two transposes, each as a product over the windows of a canvas.

#include <algorithm>

#include "backend/cpu/canvas.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/phases.h"
#include "backend/cpu/product.h"
#include "backend/cpu/winograd.h"
#include "backend/cpu/winograd_gradient.h"
#include "core/arithmetic.h"

namespace plait::cpu_backend {
namespace {

using primitive::Convolution;
using Role = Convolution::Role;

bool is_depthwise(const Convolution& op, const Signature& types) {
  return op.result == Role::output && op.groups > 1 && op.groups == op.shape[1] &&
         op.groups == types.inputs[0]->shape()[1];
}

/// A canvas seen as a matrix for each group of channels: places by taps.
struct Windows {
  /// `place_counts` is the shape of an image with one pixel for each place.
  Windows(const ArrayType& image, const Window3& window, const Window3& spreads,
          const Shape& place_counts, std::int64_t group_count)
      : canvas(image, placements(window, spreads, place_counts)) {
    const Layout& layout = canvas.layout();
    const std::int64_t channels = layout.shape[1] / group_count;
    groups = {{group_count}, {channels}};
    places = {{layout.shape[0]}, {layout.strides[0]}};
    for (int axis = 0; axis < space_rank; ++axis) {
      places.shape.push_back(place_counts[2 + axis]);
      places.strides.push_back(layout.strides[2 + axis] * window[axis].stride);
      taps.shape.push_back(window[axis].size);
      taps.strides.push_back(layout.strides[2 + axis] * window[axis].dilation);
    }
    taps.shape.push_back(channels);
    taps.strides.push_back(1);
  }

  static std::array<Canvas::Placement, space_rank> placements(const Window3& window,
                                                              const Window3& spreads,
                                                              const Shape& place_counts) {
    std::array<Canvas::Placement, space_rank> result{};
    for (int axis = 0; axis < space_rank; ++axis) {
      const WindowAxis& along = window[axis];
      // A whole last stride, so that a strided window without padding still needs no copy.
      const std::int64_t span = std::max<std::int64_t>(along.extent(), along.stride);
      result[axis] = {(place_counts[2 + axis] - 1) * along.stride + span, along.pad_before,
                      spreads[axis].stride};
    }
    return result;
  }

  Canvas canvas;
  Layout groups;
  Layout places;
  Layout taps;
};

Layout pick_axes(const Layout& layout, const Dims& axes) {
  Layout picked;
  for (const std::int64_t axis : axes) {
    picked.shape.push_back(layout.shape[axis]);
    picked.strides.push_back(layout.strides[axis]);
  }
  return picked;
}

/// The input's gradient is a plain convolution of the output's, spread out by the stride, with
/// weights that are flipped in space.
Window3 transposed(Window3 window, Layout& weight) {
  for (int axis = 0; axis < space_rank; ++axis) {
    WindowAxis& along = window[axis];
    along.pad_before = static_cast<std::int32_t>(along.extent() - 1 - along.pad_before);
    along.stride = 1;
    weight.offset += (along.size - 1) * weight.strides[2 + axis];
    weight.strides[2 + axis] *= -1;
  }
  return window;
}

/// Both ways give a matrix of (taps, input channels) by output channels, which is then reordered.
KernelPointer weight_kernel(const Signature& types, const WinogradProblem& problem,
                            const Canvas& canvas, ProductRunner direct) {
  ArrayType matrix = types.result;
  Dims order = channels_last(matrix.layout.rank());
  std::rotate(order.begin(), order.begin() + 1, order.end());
  matrix.layout = Layout::dense(matrix.shape(), order);
  const std::int64_t matrix_bytes =
      round_up(matrix.layout.size() * item_size(matrix.dtype), memory::alignment);
  std::optional<WinogradGradient> fast;
  if (const std::int64_t size = problem.best_tile_size())
    fast.emplace(problem, size, *types.inputs[1]);

  const std::int64_t other_bytes =
      std::max(canvas.scratch_bytes(), fast ? fast->scratch_bytes() : 0);
  return kernel_of(
      [=, direct = std::move(direct),
       reorder = TileKernel(TileProgram::copy(2, matrix, 0, types.result))](Buffers buffers,
                                                                            std::byte* scratch) {
        const std::array ends{buffers[2], Buffer{}, Buffer{scratch}};
        if (!fast || !fast->run(buffers[0].data, buffers[1].data, scratch, scratch + matrix_bytes))
          direct.run(canvas.draw(buffers[0].data, scratch + matrix_bytes), buffers[1], ends);
        reorder.run(ends, nullptr);
      },
      matrix_bytes + other_bytes);
}

}  // namespace

std::int64_t epilogue_width(const Convolution& op, const Signature&) {
  return op.result != Role::weight && op.shape[1] > 1 ? op.shape[1] : 0;
}

KernelPointer make_kernel(const Convolution& op, Signature& types) {
  if (is_depthwise(op, types)) return make_depthwise_kernel(op, types);
  if (has_phases(op)) return make_phased_kernel(op, types);

  // The operands are (input, weight), (weight, output) or (input, output). Windows go over the
  // first image among them, and the other operand is `b`.
  const int image_index = op.result == Role::input ? 1 : 0;
  Layout b = with_three_axes(types.inputs[1 - image_index]->layout);
  const Window3 forward = with_three_axes(op.window);
  const Window3 window = op.result == Role::input ? transposed(forward, b) : forward;
  const Shape place_counts =
      op.result == Role::weight ? b.shape : with_three_axes(types.result.layout).shape;
  const Windows windows(*types.inputs[image_index], window,
                        op.result == Role::input ? forward : Window3{}, place_counts, op.groups);

  const int grouped_axis = op.result == Role::weight ? 1 : 0;  // The output channels.
  const int column_axis = op.result == Role::output ? 0 : 1;
  b.shape[grouped_axis] /= op.groups;
  Product product{
      .dtype = types.result.dtype,
      .a_batch = windows.groups,
      .a_rows = op.result == Role::weight ? windows.taps : windows.places,
      .a_depth = op.result == Role::weight ? windows.places : windows.taps,
      .b_batch = {{op.groups}, {b.shape[grouped_axis] * b.strides[grouped_axis]}, b.offset},
      .b_depth = pick_axes(
          b, op.result == Role::weight ? Dims{0, 2, 3, 4} : Dims{2, 3, 4, 1 - column_axis}),
      .b_column_stride = b.strides[column_axis],
      .columns = b.shape[column_axis],
      .is_side_by_side = true};

  const bool is_plain = op.groups == 1 && forward[1].stride == 1 && forward[2].stride == 1;
  const WinogradProblem problem{*types.inputs[image_index], window, place_counts,
                                is_plain ? b.shape[column_axis] : 0};
  if (op.result == Role::output && op.groups == 1 && windows.canvas.scratch_bytes() == 0 &&
      problem.best_tile_size() == 0) {
    product.a_batch.offset = types.inputs[0]->layout.offset;
    return make_product_kernel(std::move(product), std::move(types.epilogue));
  }
  ProductRunner direct(std::move(product), types.epilogue);
  if (op.result == Role::weight)
    return weight_kernel(types, problem, windows.canvas, std::move(direct));

  std::optional<Winograd> fast;
  if (const std::int64_t size = problem.best_tile_size()) {
    Layout weight = pick_axes(b, {column_axis, 1 - column_axis, 2, 3, 4});
    weight.offset = b.offset;
    fast.emplace(problem, size, weight, types.epilogue);
  }
  const std::int64_t scratch_bytes = fast ? fast->scratch_bytes() : windows.canvas.scratch_bytes();
  const int packed_buffer = !fast && direct.keeps_b() ? 1 - image_index : -1;
  return kernel_of(
      [canvas = windows.canvas, image_index, fast = std::move(fast), direct = std::move(direct)](
          Buffers buffers, std::byte* scratch) {
        std::byte* const image = buffers[image_index].data;
        const Buffer& other = buffers[1 - image_index];
        if (fast && fast->run(image, other, buffers, scratch)) return;
        const memory::Block rarely_needed(fast ? canvas.scratch_bytes() : 0);
        direct.run(canvas.draw(image, fast ? rarely_needed.data() : scratch), other, buffers);
      },
      scratch_bytes, packed_buffer);
}

}  // namespace plait::cpu_backend
