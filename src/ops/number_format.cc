#include "ops/number_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "plait/core/type_info.h"

namespace plait {
namespace {

/// A finite number's text, in the pieces that line up.
struct Digits {
  std::string whole;
  std::string fraction;
  int exponent = 0;
};

class FloatFormat {
 public:
  FloatFormat(std::span<const double> values, DType dtype, const PrintOptions& options,
              bool always_signs)
      : dtype_(dtype), precision_(options.precision), always_signs_(always_signs) {
    double least = INFINITY;
    double most = 0;
    for (const double value : values) {
      if (!std::isfinite(value) || value == 0) continue;
      least = std::min(least, std::abs(value));
      most = std::max(most, std::abs(value));
    }
    const double too_large = std::pow(10, std::min(8.0, std::floor(-std::log10(finfo(dtype).eps))));
    is_scientific_ = most >= too_large ||
                     (!options.suppress && (least < rounded(1e-4) || rounded(most / least) > 1e3));

    for (const double value : values) {
      if (!std::isfinite(value)) continue;
      const Digits digits = shortest(value);
      left_ = std::max(left_, digits.whole.size());
      right_ = std::max(right_, digits.fraction.size());
      exponent_ = std::max(exponent_, std::to_string(std::abs(digits.exponent)).size());
    }
    for (const double value : values) {
      if (!std::isfinite(value)) left_ += std::max(width(), special(value).size()) - width();
    }
  }

  std::string operator()(double value) const {
    if (!std::isfinite(value)) return fmt::format("{:>{}}", special(value), width());
    const Digits digits =
        is_scientific_ ? with_decimals(value, static_cast<int>(right_)) : shortest(value);
    const std::string text =
        fmt::format("{:>{}}.{:<{}}", digits.whole, left_, digits.fraction, right_);
    return is_scientific_ ? text + fmt::format("e{:+0{}}", digits.exponent, exponent_ + 1) : text;
  }

 private:
  std::size_t width() const { return left_ + 1 + right_ + (is_scientific_ ? 2 + exponent_ : 0); }

  std::string special(double value) const {
    return (value < 0       ? "-"
            : always_signs_ ? "+"
                            : "") +
           std::string(std::isnan(value) ? "nan" : "inf");
  }

  double rounded(double value) const {
    double element = 0;
    Scalar(value).store(dtype_, &element);
    return Scalar::load(dtype_, &element).as<double>();
  }

  std::string text_of(double value, int decimals) const {
    return is_scientific_ ? fmt::format("{:.{}e}", value, decimals)
                          : fmt::format("{:.{}f}", value, decimals);
  }

  Digits with_decimals(double value, int decimals) const {
    const std::string text =
        (always_signs_ && !std::signbit(value) ? "+" : "") + text_of(value, decimals);
    const std::size_t point = std::min(text.find_first_of(".e"), text.size());
    return {text.substr(0, point), decimals > 0 ? text.substr(point + 1, decimals) : "",
            is_scientific_ ? std::stoi(text.substr(text.find('e') + 1)) : 0};
  }

  Digits shortest(double value) const {
    int decimals = 0;
    for (; decimals < precision_; ++decimals) {
      const std::string text = text_of(value, decimals);
      double read = 0;
      std::from_chars(text.data(), text.data() + text.size(), read);
      if (rounded(read) == value) break;
    }
    Digits digits = with_decimals(value, decimals);
    digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
    return digits;
  }

  DType dtype_;
  int precision_;
  bool always_signs_;
  bool is_scientific_;
  std::size_t left_ = 0;
  std::size_t right_ = 0;
  std::size_t exponent_ = 2;
};

std::vector<std::string> format_inexact(std::span<const Scalar> numbers, DType dtype,
                                        const PrintOptions& options) {
  std::vector<double> reals;
  std::vector<double> imaginaries;
  for (const Scalar& number : numbers) {
    reals.push_back(number.as<std::complex<double>>().real());
    imaginaries.push_back(number.as<std::complex<double>>().imag());
  }
  const FloatFormat real(reals, real_type(dtype), options, false);
  const FloatFormat imaginary(imaginaries, real_type(dtype), options, true);
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::string& text = texts.emplace_back(real(reals[i]));
    if (!is_kind(dtype, Kind::complex)) continue;
    text += imaginary(imaginaries[i]);
    text.insert(text.find_last_not_of(' ') + 1, 1, 'j');
  }
  return texts;
}

}  // namespace

std::vector<std::string> format_numbers(std::span<const Scalar> numbers, DType dtype,
                                        const PrintOptions& options) {
  if (is_kind(dtype, Kind::inexact)) return format_inexact(numbers, dtype, options);
  std::vector<std::string> texts;
  std::size_t width = 0;
  for (const Scalar& number : numbers) {
    texts.push_back(dtype == bool_    ? (number.as<bool>() ? " True" : "False")
                    : dtype == uint64 ? std::to_string(number.as<std::uint64_t>())
                                      : std::to_string(number.bits()));
    width = std::max(width, texts.back().size());
  }
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

}  // namespace plait
