#include "compiler/chain_kernels.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/arithmetic.h"
#include "core/parallel.h"
#include "plait/core/runtime.h"

namespace plait {
namespace {

/// What one piece of a chain passes from a step to the next should stay in the L2 cache, but with
/// few rows, a product would mostly be packing its other operand.
constexpr std::int64_t piece_bytes = 192 << 10;
constexpr std::int64_t min_piece_rows = 96;
constexpr std::int64_t min_shared_rows = 16;
/// The same for all the hidden lines of a band of an image.
constexpr std::int64_t band_bytes = 320 << 10;
/// Between parts, threads can help each other and a call can be cancelled.
constexpr std::int64_t max_part_lines = 64;

/// `start_of` gives where row 0 of a hidden buffer would be.
void run_rows_of(const Step& step, Buffers buffers, FunctionRef<std::byte*(std::int64_t)> start_of,
                 std::int64_t first, std::int64_t end) {
  SmallVector<Buffer, 16> arguments;
  for (const std::int32_t place : step.buffers) {
    const std::int64_t i = place - std::ssize(buffers);
    arguments.push_back(i < 0 ? buffers[place] : Buffer{start_of(i)});
  }
  step.kernel->run_rows(arguments, first, end);
}

class RowChain final : public Kernel {
 public:
  RowChain(std::vector<Step> steps, Dims hidden_row_bytes, Kernel::Rows rows)
      : steps_(std::move(steps)), hidden_row_bytes_(std::move(hidden_row_bytes)), rows_(rows) {}

  void run(Buffers buffers, std::byte* /*scratch*/) const override {
    const std::int64_t matrices = rows_.count / rows_.per_matrix;
    const std::int64_t widest = std::ranges::max(hidden_row_bytes_);
    std::int64_t pieces =
        divide_up(rows_.per_matrix, std::max(piece_bytes / widest, min_piece_rows));
    const std::int64_t threads = get_num_threads();
    while (matrices * pieces % threads != 0 && matrices * pieces < 8 * threads &&
           rows_.per_matrix / pieces >= 2 * min_shared_rows)
      ++pieces;
    parallel_for(matrices * pieces, rows_.count * widest,
                 [&](std::int64_t begin, std::int64_t end) {
                   SmallVector<memory::Block, 4> blocks;
                   for (const std::int64_t bytes : hidden_row_bytes_)
                     blocks.push_back(memory::Block(divide_up(rows_.per_matrix, pieces) * bytes));
                   for (std::int64_t i = begin; i < end; ++i) {
                     const auto row_at = [&](std::int64_t piece) {
                       return i / pieces * rows_.per_matrix + rows_.per_matrix * piece / pieces;
                     };
                     run_piece(buffers, blocks, row_at(i % pieces), row_at(i % pieces + 1));
                   }
                 });
  }

 private:
  void run_piece(Buffers buffers, std::span<const memory::Block> hidden, std::int64_t first,
                 std::int64_t end) const {
    // A kernel sees a whole matrix, of which only these rows are there.
    const auto start_of = [&](std::int64_t i) {
      return hidden[i].data() - first * hidden_row_bytes_[i];
    };
    for (const Step& step : steps_) run_rows_of(step, buffers, start_of, first, end);
  }

  std::vector<Step> steps_;
  Dims hidden_row_bytes_;
  Kernel::Rows rows_;
};

class LineChain final : public Kernel {
 public:
  LineChain(std::vector<Step> steps, std::vector<LineStage> stages, std::int64_t images)
      : steps_(std::move(steps)), stages_(std::move(stages)), images_(images) {
    const auto fits = [&](std::int64_t lines) {
      std::int64_t bytes = 0;
      for (std::size_t i = 0; i + 1 < stages_.size(); ++i) bytes += held_bytes(i, lines);
      return lines <= stages_.back().lines && bytes <= band_bytes;
    };
    while (fits(band_lines_ + 1)) ++band_lines_;
  }

  void run(Buffers buffers, std::byte* /*scratch*/) const override {
    // Two parts both compute the lines at their border, so there are few.
    const std::int64_t lines = stages_.back().lines;
    const std::int64_t threads = get_num_threads();
    const std::int64_t even = images_ >= 4 * threads ? 1 : threads / std::gcd(threads, images_);
    const std::int64_t parts = std::min(lines, round_up(divide_up(lines, max_part_lines), even));
    const std::int64_t cycles = images_ * stages_[0].lines * stages_[0].line_bytes;
    parallel_for(images_ * parts, cycles, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i)
        run_part(buffers, i / parts,
                 {lines * (i % parts) / parts, lines * (i % parts + 1) / parts});
    });
  }

 private:
  using Span = Layout::Span;

  /// The most of a stage that so many lines of the last one read.
  std::int64_t held_bytes(std::size_t stage, std::int64_t lines) const {
    for (std::size_t i = stages_.size() - 1; i > stage; --i)
      lines = std::min((lines - 1) * stages_[i].window.stride + stages_[i].window.extent(),
                       stages_[i - 1].lines);
    return lines * stages_[stage].line_bytes;
  }

  /// The lines of a stage that some lines of the last one read.
  Span needed(std::size_t stage, Span lines) const {
    for (std::size_t i = stages_.size() - 1; i > stage; --i) {
      const WindowAxis& window = stages_[i].window;
      const auto inside = [&](std::int64_t line) {
        return std::clamp<std::int64_t>(line - window.pad_before, 0, stages_[i - 1].lines);
      };
      lines = {inside(lines.begin * window.stride),
               inside((lines.end - 1) * window.stride + window.extent())};
    }
    return lines;
  }

  void run_part(Buffers buffers, std::int64_t image, Span part) const {
    SmallVector<memory::Block, 4> hidden;
    for (std::size_t i = 0; i + 1 < stages_.size(); ++i)
      hidden.push_back(memory::Block(held_bytes(i, band_lines_)));
    SmallVector<Span, 4> held(stages_.size());
    const auto start_of = [&](std::int64_t i) {
      return hidden[i].data() - (image * stages_[i].lines + held[i].begin) * stages_[i].line_bytes;
    };
    for (std::int64_t line = part.begin; line < part.end; line += band_lines_) {
      for (std::size_t i = 0; const LineStage& stage : stages_) {
        const Span wanted = needed(i, {line, std::min(line + band_lines_, part.end)});
        const Span old = std::exchange(held[i], wanted);
        // The lines that two bands share move to the top, and are not computed again.
        const std::int64_t first = std::max(wanted.begin, old.end);
        if (first > wanted.begin)
          std::memmove(hidden[i].data(),
                       hidden[i].data() + (wanted.begin - old.begin) * stage.line_bytes,
                       (first - wanted.begin) * stage.line_bytes);
        const auto pixel = [&](std::int64_t at) {
          return (image * stage.lines + at) * stage.pixels;
        };
        if (first < wanted.end)
          run_rows_of(steps_[i], buffers, start_of, pixel(first), pixel(wanted.end));
        ++i;
      }
    }
  }

  std::vector<Step> steps_;
  std::vector<LineStage> stages_;
  std::int64_t images_;
  /// The lines of the last stage that are made at a time.
  std::int64_t band_lines_ = 1;
};

}  // namespace

std::shared_ptr<const Kernel> make_row_chain(std::vector<Step> steps, Dims hidden_row_bytes,
                                             Kernel::Rows rows) {
  return std::make_shared<RowChain>(std::move(steps), std::move(hidden_row_bytes), rows);
}

std::shared_ptr<const Kernel> make_line_chain(std::vector<Step> steps,
                                              std::vector<LineStage> stages, std::int64_t images) {
  return std::make_shared<LineChain>(std::move(steps), std::move(stages), images);
}

}  // namespace plait
