// Pooling, its transposes, and depthwise convolution: windows that keep channels apart.

#include <cstring>

#include "backend/cpu/canvas.h"
#include "backend/cpu/epilogue.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/simd/loops.h"
#include "core/allocator.h"
#include "core/parallel.h"
#include "core/storage.h"
#include "plait/core/odometer.h"

namespace plait::cpu_backend {
namespace {

using Task = WindowRow::Task;

/// Slides a window over dense channels-last images, one row of places at a time.
class Slider {
 public:
  Slider(DType dtype, const Shape& image, const Shape& places, const Window& window)
      : dtype_(dtype),
        image_(with_three_axes(Layout::row_major(image)).shape),
        places_(with_three_axes(Layout::row_major(places)).shape),
        window_(with_three_axes(window)) {}

  /// If an epilogue has a program, each row goes to that, and not to `places`.
  struct Call {
    Task task;
    std::byte* image;
    std::byte* places;
    const std::byte* second = nullptr;
    const Epilogue* epilogue = nullptr;
    Buffers buffers{};
  };

  void run(const Call& call) const {
    // Spreads add into windows that overlap, so one thread takes each whole image.
    const std::int64_t rows_per_task = spreads(call.task) ? image_rows() : 1;
    const std::int64_t cycles =
        checked_size(places_) * window_[0].size * window_[1].size * window_[2].size / 4;
    parallel_for(places_[0] * image_rows() / rows_per_task, cycles,
                 [&](std::int64_t begin, std::int64_t end) {
                   run_rows(call, begin * rows_per_task, end * rows_per_task);
                 });
  }

  void run_rows(const Call& call, std::int64_t begin, std::int64_t end) const {
    const auto& [task, image, places, second, epilogue, buffers] = call;
    const TileKernel* const program = epilogue ? epilogue->program() : nullptr;
    const WindowLoop loop = window_loop(task, dtype_);
    const std::int64_t item = item_size(dtype_);
    const Shape rows{places_[0], places_[2], places_[3]};
    const std::int64_t row_size = places_[4] * places_[1];
    const std::int64_t image_bytes = image_[1] * image_[2] * image_[3] * image_[4] * item;
    const WindowAxis& across = window_[2];
    const memory::Block finished(program ? row_size * item : 0);
    Odometer<0> position(rows, {}, begin);
    for (std::int64_t row = begin; row < end; ++row, position.advance()) {
      if (spreads(task) && row % image_rows() == 0)
        std::memset(image + row / image_rows() * image_bytes, 0, image_bytes);
      const auto lines = lines_at(position.index());
      const auto finish = epilogue ? epilogue->finish(buffers, row * row_size, 0) : std::nullopt;
      loop({image, program ? finished.data() : places + row * row_size * item, second, lines.data(),
            std::ssize(lines), image_[1], image_[4], places_[4], across.size, across.stride,
            across.dilation, across.pad_before, finish ? &*finish : nullptr});
      if (program)
        program->run_epilogue(buffers, {finished.data(), image_[1] * item, item},
                              {row * places_[4], places_[4], 0, image_[1]});
    }
  }

 private:
  static bool spreads(Task task) { return task == Task::spread_sum || task == Task::spread_select; }
  std::int64_t image_rows() const { return places_[2] * places_[3]; }

  SmallVector<WindowRow::Line, 16> lines_at(const Dims& position) const {
    const auto pixel = [&](int axis, std::int64_t tap) {
      const WindowAxis& along = window_[axis];
      const std::int64_t index =
          position[1 + axis] * along.stride + tap * along.dilation - along.pad_before;
      return index < image_[2 + axis] ? index : -1;
    };
    SmallVector<WindowRow::Line, 16> lines;
    for (std::int64_t i = 0; i < window_[0].size; ++i) {
      for (std::int64_t j = 0; j < window_[1].size; ++j) {
        if (pixel(0, i) < 0 || pixel(1, j) < 0) continue;
        const std::int64_t line = (position[0] * image_[2] + pixel(0, i)) * image_[3] + pixel(1, j);
        lines.push_back({line * image_[4] * image_[1],
                         (i * window_[1].size + j) * window_[2].size * image_[1]});
      }
    }
    return lines;
  }

  DType dtype_;
  Shape image_;
  Shape places_;
  Window3 window_;
};

/// Weights of (channels, 1, taps...) are an image of one pixel for each tap.
ArrayType as_image(ArrayType weights) {
  std::swap(weights.layout.shape[0], weights.layout.shape[1]);
  std::swap(weights.layout.strides[0], weights.layout.strides[1]);
  return weights;
}

class DepthwiseKernel final : public Kernel {
 public:
  DepthwiseKernel(const primitive::Convolution& op, Signature& types)
      : image_(*types.inputs[0]),
        weights_(as_image(*types.inputs[1])),
        slider_(types.result.dtype, types.inputs[0]->shape(), op.shape, op.window),
        epilogue_(std::move(types.epilogue), op.shape[1]),
        pixels_(checked_size(op.shape) / op.shape[1]),
        width_(op.shape.back()) {
    // A packed matrix's key starts with a positive count, and Winograd's with a negative one.
    const Layout& layout = types.inputs[1]->layout;
    key_ = {0, layout.offset};
    for (const Dims* dims : {&layout.shape, &layout.strides})
      key_.append(dims->begin(), dims->end());
  }

  std::int64_t scratch_bytes() const override { return image_.scratch_bytes(); }
  void run(Buffers buffers, std::byte* scratch) const override {
    with_call(buffers, scratch, [&](const Slider::Call& call) { slider_.run(call); });
  }
  /// Its rows are pixels, and it takes only whole lines of them.
  Rows rows() const override { return scratch_bytes() == 0 ? Rows{pixels_, pixels_} : Rows{}; }
  void run_rows(Buffers buffers, std::int64_t first, std::int64_t end) const override {
    with_call(buffers, nullptr, [&](const Slider::Call& call) {
      slider_.run_rows(call, first / width_, end / width_);
    });
  }

 private:
  void with_call(Buffers buffers, std::byte* scratch,
                 FunctionRef<void(const Slider::Call&)> use) const {
    const Buffer& taps = buffers[1];
    const auto draw = [&](const std::byte*) {
      memory::Block block(weights_.scratch_bytes());
      weights_.draw(taps.data, block.data());
      return Storage::Derivation{std::move(block)};
    };
    std::shared_ptr<const memory::Block> kept;
    if (taps.steady && weights_.scratch_bytes() > 0) {
      Dims key = key_;
      key.push_back(taps.data - taps.steady->read(cpu));
      kept = taps.steady->derived(key, draw);
    }
    const memory::Block drawn(kept ? 0 : weights_.scratch_bytes());
    use({Task::weighted_sum, image_.draw(buffers[0].data, scratch),
         epilogue_.program() ? nullptr : epilogue_.results(buffers),
         kept ? kept->data() : weights_.draw(taps.data, drawn.data()), &epilogue_, buffers});
  }

  Canvas image_;
  Canvas weights_;
  Slider slider_;
  Epilogue epilogue_;
  std::int64_t pixels_;
  std::int64_t width_;
  Dims key_;
};

}  // namespace

KernelPointer make_kernel(const primitive::Pool& op, Signature& types) {
  const bool has_keys = types.inputs.size() == 2;
  const bool is_transposed = op.is_transposed;
  const Canvas values(*types.inputs[0]);
  const Canvas keys(*types.inputs.back());
  const bool has_one_layout = *types.inputs[0] == *types.inputs.back();
  const Slider slider(types.result.dtype, op.shape,
                      (is_transposed ? *types.inputs[0] : types.result).shape(), op.window);

  return kernel_of(
      [=](Buffers buffers, std::byte* scratch) {
        std::byte* source = values.draw(buffers[0].data, scratch);
        std::byte* result = buffers[has_keys ? 2 : 1].data;
        if (!has_keys) {
          return is_transposed ? slider.run({Task::spread_sum, result, source})
                               : slider.run({Task::sum, source, result});
        }
        if (!is_transposed && has_one_layout && buffers[0].data == buffers[1].data) {
          return slider.run({Task::max, source, result});
        }
        const std::byte* key_data = keys.draw(buffers[1].data, scratch + values.scratch_bytes());
        is_transposed ? slider.run({Task::spread_select, result, source, key_data})
                      : slider.run({Task::select, source, result, key_data});
      },
      values.scratch_bytes() + (has_keys ? keys.scratch_bytes() : 0));
}

KernelPointer make_depthwise_kernel(const primitive::Convolution& op, Signature& types) {
  return std::make_unique<DepthwiseKernel>(op, types);
}

}  // namespace plait::cpu_backend
