#include "linalg/dft.h"

#include <algorithm>
#include <bit>
#include <kissfft/kissfft.hh>
#include <memory>
#include <numbers>

#include "core/parallel.h"

namespace plait::fft {
namespace {

using Complex = std::complex<double>;

/// KissFFT takes time in proportion to each prime factor.
bool has_large_factor(std::uint64_t n) {
  for (std::uint64_t factor = 2; factor <= 47; ++factor) {
    while (n % factor == 0) n /= factor;
  }
  return n > 1;
}

/// Transforms lines of one length. Where KissFFT would be slow, Bluestein's algorithm turns the
/// transform into a convolution with a chirp, of a length that is a power of two.
class Transform {
 public:
  explicit Transform(std::size_t n)
      : n_(n),
        padded_(has_large_factor(n) ? std::bit_ceil(2 * n - 1) : n),
        kiss_(padded_, false),
        in_(padded_),
        out_(padded_) {
    if (padded_ == n) return;
    // k^2 is kept modulo 2n, so that the angles stay exact.
    for (std::size_t k = 0, square = 0; k < n; square = (square + 2 * k++ + 1) % (2 * n)) {
      chirp_.push_back(std::polar(
          1.0, -std::numbers::pi * static_cast<double>(square) / static_cast<double>(n)));
      in_[k] = in_[(padded_ - k) % padded_] = std::conj(chirp_[k]) / static_cast<double>(padded_);
    }
    filter_.resize(padded_);
    kiss_.transform(in_.data(), filter_.data());
  }

  std::size_t size() const { return n_; }

  template <class T>
  void run(const T* line, T* result) {
    std::fill(std::copy_n(line, n_, in_.begin()), in_.end(), 0);
    for (std::size_t k = 0; k < chirp_.size(); ++k) in_[k] *= chirp_[k];
    n_ == 1 ? void(out_ = in_) : kiss_.transform(in_.data(), out_.data());
    if (!chirp_.empty()) {  // The inverse transform is the conjugate of the forward one of the
                            // conjugate.
      for (std::size_t k = 0; k < padded_; ++k) in_[k] = std::conj(out_[k] * filter_[k]);
      kiss_.transform(in_.data(), out_.data());
      for (std::size_t k = 0; k < n_; ++k) out_[k] = std::conj(out_[k]) * chirp_[k];
    }
    std::transform(out_.data(), out_.data() + n_, result, [](Complex z) { return T(z); });
  }

 private:
  std::size_t n_;
  std::size_t padded_;
  kissfft<double> kiss_;
  std::vector<Complex> in_;
  std::vector<Complex> out_;
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

/// The twiddle factors cost more than one transform, so each thread keeps those of a few lengths.
Transform& transform_of(std::size_t n) {
  thread_local std::array<std::unique_ptr<Transform>, 3> recent;
  const auto found = std::find_if(recent.begin(), recent.end() - 1,
                                  [&](const auto& known) { return known && known->size() == n; });
  std::rotate(recent.begin(), found, found + 1);
  if (!recent[0] || recent[0]->size() != n) recent[0] = std::make_unique<Transform>(n);
  return *recent[0];
}

template <class T>
void transform_lines(const Routine::Call& call) {
  const std::int64_t n = call.input_types[0].shape().back();
  const std::int64_t size = call.input_types[0].layout.size();
  parallel_for(size / n, 30 * size, [&](std::int64_t begin, std::int64_t end) {
    Transform& transform = transform_of(n);
    for (std::int64_t line = begin; line < end; ++line)
      transform.run(call.input<T>(0) + line * n, call.result<T>() + line * n);
  });
}

}  // namespace

constinit const Routine dft{"fft", [](const Routine::Call& call) {
                              call.input_types[0].dtype == complex64
                                  ? transform_lines<std::complex<float>>(call)
                                  : transform_lines<Complex>(call);
                            }};

}  // namespace plait::fft
