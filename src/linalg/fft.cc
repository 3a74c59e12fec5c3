#include "plait/linalg/fft.h"

#include <cmath>

#include "core/axes.h"
#include "linalg/dft.h"
#include "ops/apply.h"
#include "ops/indexing.h"
#include "ops/promotion.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"
#include "plait/routines/manipulation.h"

namespace plait::fft {
namespace {

/// `x` cut, or padded with zeros, to `length` on one axis.
Array resized(const Array& x, std::int64_t length, int axis) {
  if (length < 1) fail<ValueError>("fft: needs a length of 1 or more, got {}", length);
  const std::int64_t size = x.shape(axis);
  const int along = normalize_axis("fft", axis, x.ndim());
  if (length <= size) return slice_axis(x, along, {0, length});
  std::vector<std::pair<std::int64_t, std::int64_t>> widths(x.ndim());
  widths[along].second = length - size;
  return pad(x, widths);
}

/// The forward transform of all of an axis, scaled as `norm` says for the given direction.
Array transformed(const Array& x, int axis, std::string_view norm, bool is_inverse) {
  if (norm != "backward" && norm != "forward" && norm != "ortho")
    fail<ValueError>(R"(fft: norm must be "backward", "forward" or "ortho", got "{}")", norm);
  const Array lines = moveaxis(astype(x, complex_type(inexact_type(x.dtype())), false), axis, -1);
  Array result =
      moveaxis(apply(primitive::External{&dft, {}, lines.shape(), lines.dtype()}, lines), -1, axis);
  const auto n = static_cast<double>(lines.shape(-1));
  if (norm == "ortho") return result * (1 / std::sqrt(n));
  return (norm == "backward") == is_inverse ? result * (1 / n) : result;
}

Array first_half(const Array& spectrum, int axis) {
  return copy(resized(spectrum, spectrum.shape(axis) / 2 + 1, axis));
}

const Array& checked_real(const Array& x) {
  if (is_kind(x.dtype(), Kind::complex))
    fail<TypeError>("fft: this transform needs a real signal, got {}", x.dtype());
  return x;
}

/// The Hermitian sequence of length `n` that starts with `half`.
Array mirrored(const Array& half, Length length, int axis) {
  const std::int64_t n = length.value_or(2 * (half.shape(axis) - 1));
  const Array first = resized(half, n < 1 ? n : n / 2 + 1, axis);
  return concat({first, conj(slice_axis(first, normalize_axis("fft", axis, half.ndim()),
                                        {(n - 1) / 2, 0, -1}))},
                axis);
}

/// The axes of a transform over several, each with any length that was asked for.
std::vector<std::pair<int, Length>> steps_of(const Array& x, const Lengths& lengths,
                                             const Axes& axes) {
  Dims list = axes.list.value_or(all_axes(lengths ? static_cast<int>(lengths->size()) : x.ndim()));
  if (lengths && lengths->size() != list.size())
    fail<ShapeError>("fft: lengths {} do not fit axes {}", *lengths, list);
  std::vector<std::pair<int, Length>> steps;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const int axis =
        normalize_axis("fft", axes.list ? list[i] : list[i] - std::ssize(list), x.ndim());
    steps.emplace_back(axis, !lengths              ? Length()
                             : (*lengths)[i] == -1 ? x.shape(axis)
                                                   : (*lengths)[i]);
  }
  return steps;
}

using OneAxis = Array (*)(const Array&, Length, int, std::string_view);

Array along_each(OneAxis transform, Array x, std::span<const std::pair<int, Length>> steps,
                 std::string_view norm) {
  for (auto step = steps.rbegin(); step != steps.rend(); ++step)
    x = transform(x, step->second, step->first, norm);
  return x;
}

Array shifted(const Array& x, const Axes& axes, int direction) {
  const Dims list = axes.list.value_or(all_axes(x.ndim()));
  Dims shifts;
  for (const std::int64_t axis : list)
    shifts.push_back(direction * (x.shape(static_cast<int>(axis)) / 2));
  return roll(x, shifts, list);
}

Array frequencies(const Array& counts, std::int64_t n, double d, std::optional<DType> dtype) {
  if (n < 1) fail<ValueError>("fftfreq: needs a length of 1 or more, got {}", n);
  return astype(counts / (static_cast<double>(n) * d), dtype.value_or(default_float()), false);
}

}  // namespace

Array fft(const Array& x, Length n, int axis, std::string_view norm) {
  return transformed(resized(x, n.value_or(x.shape(axis)), axis), axis, norm, false);
}

Array ifft(const Array& x, Length n, int axis, std::string_view norm) {
  return conj(transformed(conj(resized(x, n.value_or(x.shape(axis)), axis)), axis, norm, true));
}

Array rfft(const Array& x, Length n, int axis, std::string_view norm) {
  return first_half(fft(checked_real(x), n, axis, norm), axis);
}
Array irfft(const Array& x, Length n, int axis, std::string_view norm) {
  return real(ifft(mirrored(x, n, axis), {}, axis, norm));
}
Array hfft(const Array& x, Length n, int axis, std::string_view norm) {
  return real(fft(mirrored(x, n, axis), {}, axis, norm));
}
Array ihfft(const Array& x, Length n, int axis, std::string_view norm) {
  return first_half(ifft(checked_real(x), n, axis, norm), axis);
}

Array fftn(const Array& x, const Lengths& s, const Axes& axes, std::string_view norm) {
  return along_each(fft, x, steps_of(x, s, axes), norm);
}
Array ifftn(const Array& x, const Lengths& s, const Axes& axes, std::string_view norm) {
  return along_each(ifft, x, steps_of(x, s, axes), norm);
}

Array rfftn(const Array& x, const Lengths& s, const Axes& axes, std::string_view norm) {
  const auto steps = steps_of(x, s, axes);
  if (steps.empty()) fail<ShapeError>("rfftn: needs an axis");
  return along_each(fft, along_each(rfft, x, std::span(steps).last(1), norm),
                    std::span(steps).first(steps.size() - 1), norm);
}

Array irfftn(const Array& x, const Lengths& s, const Axes& axes, std::string_view norm) {
  const auto steps = steps_of(x, s, axes);
  if (steps.empty()) fail<ShapeError>("irfftn: needs an axis");
  return along_each(irfft, along_each(ifft, x, std::span(steps).first(steps.size() - 1), norm),
                    std::span(steps).last(1), norm);
}

Array fftfreq(std::int64_t n, double d, std::optional<DType> dtype, Device device) {
  return ifftshift(frequencies(arange(-(n / 2), n - n / 2, 1, float64, device), n, d, dtype));
}

Array rfftfreq(std::int64_t n, double d, std::optional<DType> dtype, Device device) {
  return frequencies(arange(0, n / 2 + 1, 1, float64, device), n, d, dtype);
}

Array fftshift(const Array& x, const Axes& axes) { return shifted(x, axes, 1); }
Array ifftshift(const Array& x, const Axes& axes) { return shifted(x, axes, -1); }

}  // namespace plait::fft
