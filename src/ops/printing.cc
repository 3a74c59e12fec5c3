#include "plait/core/printing.h"

#include <algorithm>
#include <mutex>
#include <ostream>

#include "core/fail.h"
#include "core/storage.h"
#include "ops/number_format.h"

namespace plait {
namespace {

std::mutex options_mutex;
PrintOptions shared_options;

/// Lays out the elements that are shown, in brackets, wrapped and abridged.
class Printer {
 public:
  /// The text will follow `indent` columns, and `suffix` columns will follow it.
  Printer(const Array& x, const PrintOptions& options, std::string_view comma, std::int64_t indent,
          std::int64_t suffix)
      : x_(x),
        options_(options),
        comma_(comma),
        indent_(indent),
        limit_(options.linewidth - suffix) {
    std::vector<Scalar> numbers;
    collect(read_on_host(x, "print"), 0, numbers);
    words_ = format_numbers(numbers, x.dtype(), options);
  }

  std::string print() && {
    if (x_.size() == 0) return "[]";
    if (x_.ndim() == 0) return words_[0].substr(words_[0].find_first_not_of(' '));
    print_axis(0);
    return std::move(out_);
  }

 private:
  static constexpr std::int64_t gap = -1;

  /// The indices that are shown on an axis, with a gap where the middle is left out.
  Dims shown(int axis) const {
    const std::int64_t size = x_.shape()[axis];
    const std::int64_t edge =
        x_.size() > options_.threshold && size > 2 * options_.edgeitems ? options_.edgeitems : size;
    Dims indices;
    for (std::int64_t i = 0; i < edge; ++i) indices.push_back(i);
    if (edge < size) indices.push_back(gap);
    for (std::int64_t i = std::max(edge, size - edge); i < size; ++i) indices.push_back(i);
    return indices;
  }

  void collect(const std::byte* first, int axis, std::vector<Scalar>& numbers) const {
    if (x_.size() == 0) return;
    if (axis == x_.ndim()) return numbers.push_back(Scalar::load(x_.dtype(), first));
    for (const std::int64_t i : shown(axis)) {
      if (i != gap)
        collect(first + i * x_.layout().strides[axis] * item_size(x_.dtype()), axis + 1, numbers);
    }
  }

  void new_line(int breaks, int depth) {
    out_.erase(out_.find_last_not_of(' ') + 1);
    out_.append(breaks, '\n');
    line_start_ = std::ssize(out_);
    out_.append(indent_ + depth, ' ');
  }

  void print_axis(int axis) {
    const int inner_axes = x_.ndim() - axis - 1;
    out_ += '[';
    const Dims indices = shown(axis);
    for (const std::int64_t& index : indices) {
      const std::string word = index == gap ? "..." : inner_axes == 0 ? words_[next_word_++] : "";
      if (&index != indices.begin()) {
        out_ += comma_;
        // Every line leaves room for all of the closing brackets.
        const bool is_full =
            std::ssize(out_) - line_start_ + 1 + std::ssize(word) > limit_ - x_.ndim();
        inner_axes > 0 || is_full ? new_line(std::max(inner_axes, 1), axis + 1)
                                  : out_.push_back(' ');
      }
      out_ += word;
      if (word.empty()) print_axis(axis + 1);
    }
    out_ += ']';
  }

  const Array& x_;
  const PrintOptions& options_;
  std::string_view comma_;
  std::int64_t indent_;
  std::int64_t limit_;
  std::vector<std::string> words_;
  std::size_t next_word_ = 0;
  std::string out_;
  std::int64_t line_start_ = -indent_;
};

void check(const PrintOptions& options) {
  if (options.precision < 0 || options.precision > 100 || options.edgeitems < 1) {
    fail<ValueError>(
        "printing needs a precision from 0 to 100 and edgeitems of 1 or more, got {} and {}",
        options.precision, options.edgeitems);
  }
}

}  // namespace

PrintOptions get_printoptions() {
  const std::lock_guard lock(options_mutex);
  return shared_options;
}

void set_printoptions(const PrintOptions& options) {
  check(options);
  const std::lock_guard lock(options_mutex);
  shared_options = options;
}

std::string to_string(const Array& x, const PrintOptions& options) {
  check(options);
  if (x.is_traced()) return repr(x);
  std::string shown = Printer(x, options, "", 0, 0).print();
  return x.ndim() == 0 && shown.ends_with('.') ? shown + '0' : shown;
}

std::ostream& operator<<(std::ostream& stream, const Array& x) { return stream << to_string(x); }

std::string repr(const Array& x) {
  if (x.is_traced()) return text("Array(traced {})", x.type());
  constexpr std::string_view prefix = "Array(";
  const PrintOptions options = get_printoptions();
  const std::string start =
      std::string(prefix) + Printer(x, options, ",", prefix.size(), 1).print() + ",";
  const bool hides_shape = x.size() > options.threshold || (x.size() == 0 && x.ndim() != 1);
  const std::string end =
      (hides_shape ? text("shape={}, ", x.shape()) : "") +
      text(x.device() == cpu ? "dtype={})" : "dtype={}, device='{}')", x.dtype(), x.device());
  const bool fits =
      std::cmp_less_equal(start.size() - start.rfind('\n') + end.size(), options.linewidth);
  return start + (fits ? " " : "\n" + std::string(prefix.size(), ' ')) + end;
}

std::string describe(const Array& x, std::int64_t start, std::int64_t count) {
  const Layout& layout = x.layout();
  const char* order = x.is_contiguous()                      ? "row-major"
                      : x.is_contiguous(Order::column_major) ? "column-major"
                      : layout.is_dense()                    ? "dense, permuted"
                                                             : "strided";
  std::string out = text("shape: {}\nstrides: {}\noffset: {}\ndtype: {}\ndevice: {}\norder: {}\n",
                         layout.shape, layout.strides, layout.offset, x.dtype(), x.device(), order);
  if (x.is_traced()) return out + "storage: none, as it is traced";
  const std::int64_t size = x.body().storage->bytes() / item_size(x.dtype());
  start = std::clamp<std::int64_t>(start, 0, size);
  count = std::clamp<std::int64_t>(count, 0, size - start);
  const Array raw = make_array({x.dtype(), x.device(), {{count}, {1}, start}}, x.body().storage);
  return out + text("storage[{}:{}] of {}: {}", start, start + count, size, to_string(raw));
}

}  // namespace plait
