// Fourier transforms, windows and mel filters.

#include <numbers>

#include "onnx/operators/common.h"

namespace plait::onnx {
namespace {

constexpr double turn = 2 * std::numbers::pi;
/// A transform of this length or less is one product. It is also the greatest prime factor.
constexpr std::int64_t max_direct_length = 4096;

/// exp(sign 2 pi i j k / n), for each j and k.
Array roots(std::int64_t rows, std::int64_t columns, std::int64_t n, int sign, DType dtype) {
  const Array angles = astype(expand_dims(arange(rows), 1) * arange(columns) % n, float64) *
                       (sign * turn / static_cast<double>(n));
  return astype(cos(angles) + sin(angles) * std::complex(0.0, 1.0), dtype);
}

/// Along the last axis, as matrix products, so that the core needs no FFT library. A length of n =
/// p q is q transforms of length p, a twist, and p of length q.
Array transformed(const Array& x, int sign) {
  const std::int64_t n = x.shape(-1);
  auto p = static_cast<std::int64_t>(std::sqrt(n));
  while (p > 1 && n % p != 0) --p;
  if (n <= 64 || p == 1) {
    if (n > max_direct_length)
      fail<UnsupportedError>("a length with the prime factor {} is not supported", n);
    return matmul(x, roots(n, n, n, sign, x.dtype()));
  }
  Shape shape = x.shape();
  shape.back() = p;
  shape.push_back(n / p);
  const Array twisted =
      transformed(matrix_transpose(reshape(x, shape)), sign) * roots(n / p, p, n, sign, x.dtype());
  return reshape(matrix_transpose(transformed(matrix_transpose(twisted), sign)), x.shape());
}

/// ONNX keeps the parts of a complex number on a last axis. One part is a real number.
Array as_complex(const Array& parts) {
  const Array x = astype(wide(parts), complex_type(parts.dtype()));
  const Array real_part = x[{ellipsis, 0}];
  return parts.shape(-1) == 1 ? real_part : real_part + x[{ellipsis, 1}] * std::complex(0.0, 1.0);
}

Array as_parts(const Array& x, const Array& like) {
  return cast_like(stack({real(x), imag(x)}, -1), like);
}

Array spectrum(const Array& x, bool is_one_sided) {
  const Array all = transformed(x, -1);
  return is_one_sided ? part(all, -1, 0, x.shape(-1) / 2 + 1) : all;
}

Results fourier(const Call& call) {
  const std::int64_t given = call.opset() < 20   ? call.integer("axis", 1)
                             : call.has_input(2) ? call.number(2)
                                                 : -2;
  const int axis = normalize_axis("DFT", given, call[0].ndim());
  const Array x = moveaxis(as_complex(call[0]), axis, -1);
  const bool is_one_sided = call.flag("onesided");
  const bool gives_real = is_one_sided && call.flag("inverse");
  const std::int64_t n = call.has_input(1) ? call.number(1)
                         : gives_real      ? 2 * (x.shape(-1) - 1)
                                           : x.shape(-1);
  if (n < 1) fail<ValueError>("the length must be 1 or more, got {}", n);
  if (!call.flag("inverse"))
    return as_parts(moveaxis(spectrum(resized(x, -1, n), is_one_sided), -1, axis), call[0]);
  if (!gives_real)
    return as_parts(moveaxis(transformed(resized(x, -1, n), 1) / n, -1, axis), call[0]);
  const Array half = resized(x, -1, n / 2 + 1);
  const Array whole = concat({half, conj(flip(part(half, -1, 1, (n - 1) / 2), -1))}, -1);
  return cast_like(expand_dims(moveaxis(real(transformed(whole, 1)) / n, -1, axis), -1), call[0]);
}

Results short_time_fourier(const Call& call) {
  // Exporters often leave out the last axis of a real signal.
  const Array signal =
      as_complex(call[0].ndim() == 2 ? expand_dims(call[0], 2) : call.of_rank(0, 3));
  const std::int64_t length = call.has_input(3)   ? call.number(3)
                              : call.has_input(2) ? call[2].shape(0)
                                                  : signal.shape(1);
  const Array starts = arange(0, signal.shape(1) - length + 1, call.number(1));
  const Array frames = take(signal, expand_dims(starts, 1) + arange(length), 1);
  return as_parts(
      spectrum(call.has_input(2) ? frames * wide(call[2]) : frames, call.flag("onesided", true)),
      call[0]);
}

/// a - b cos(t) + c cos(2 t)
Results cosine_window(const Call& call, double a, double b, double c) {
  const std::int64_t size = call.number(0);
  const Array angles = arange(0, size, 1, float64) *
                       (turn / static_cast<double>(size - !call.flag("periodic", true)));
  return astype(a - b * cos(angles) + c * cos(2 * angles), call.dtype("output_datatype", float32));
}

Results hamming_window(const Call& call) {
  if (call.opset() < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(call, call.real("alpha", 0.54F), call.real("beta", 0.46F), 0);
}

/// Triangles between bins that are evenly spaced on the mel scale.
Results mel_filters(const Call& call) {
  const std::int64_t count = call.number(0);
  const std::int64_t length = call.number(1);
  const auto mel = [&](std::size_t i) {
    return 2595 * std::log10(1 + call.known(i).item<double>() / 700);
  };
  const Array mels = mel(3) + arange(0, count + 2, 1, float64) *
                                  ((mel(4) - mel(3)) / static_cast<double>(count + 2));
  const Array corners = floor((length + 1) * 700 * (pow(10.0, mels / 2595) - 1) / call.number(2));
  const Array left = part(corners, 0, 0, count);
  const Array top = part(corners, 0, 1, count);
  const Array right = part(corners, 0, 2, count);
  const Array bins = expand_dims(arange(0, length / 2 + 1, 1, float64), 1);
  const Array slope =
      where(bins < top, (bins - left) / (top - left), (right - bins) / (right - top));
  return astype(where(bins == top, 1, maximum(slope, 0)), call.dtype("output_datatype", float32));
}

constexpr auto signal_table = std::to_array<Operator>({
    {"BlackmanWindow", [](const Call& c) { return cosine_window(c, 0.42, 0.5, 0.08); }, 1},
    {"DFT", fourier, Operator::all_but_first},
    {"HammingWindow", hamming_window, 1},
    {"HannWindow", [](const Call& c) { return cosine_window(c, 0.5, 0.5, 0); }, 1},
    {"MelWeightMatrix", mel_filters, ~0U},
    {"STFT", short_time_fourier, 0b1010},
});

}  // namespace

Family signal_operators() { return signal_table; }

}  // namespace plait::onnx
