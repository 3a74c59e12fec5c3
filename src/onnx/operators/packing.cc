// Codes of a few bits, packed into words.

#include <algorithm>
#include <bit>

#include "onnx/operators/common.h"
#include "plait/routines/structure.h"

namespace plait::onnx {
namespace {

/// The digits of each element on the last axis, least significant first, in its place.
Array digits_of(const Array& x, std::int64_t radix, std::int64_t count) {
  Shape shape = x.shape();
  shape.back() *= count;
  const Array weights = pow(radix, arange(count));
  return reshape(floor_divide(expand_dims(astype(x, int64), -1), weights) % radix, shape);
}

/// The reverse, after zeros complete the last group.
Array from_digits(const Array& digits, std::int64_t radix, std::int64_t count) {
  Shape shape = digits.shape();
  shape.back() = divide_up(shape.back(), count);
  const Array whole = resized(astype(digits, int64), -1, shape.back() * count);
  shape.push_back(count);
  return sum(reshape(whole, shape) * pow(radix, arange(count)), -1);
}

/// Each group of codes is one number of `width` bits.
struct Grouping {
  explicit Grouping(const Call& call) {
    const bool has_bits = call.find<std::int64_t>("bits") != nullptr;
    radix = has_bits ? std::int64_t{1} << std::min<std::int64_t>(call.count("bits"), 9)
                     : call.count("radix");
    size = has_bits ? 1 : call.count("group_size");
    if (radix < 2 || radix > 256 || static_cast<double>(size) * std::log2(radix) >= 63)
      fail<FormatError>("cannot pack groups of {} codes in base {}", size, radix);
    std::uint64_t states = 1;
    for (std::int64_t i = 0; i < size; ++i) states *= radix;
    width = std::bit_width(states - 1);
  }

  std::int64_t radix;
  std::int64_t size;
  std::int64_t width;
};

Results pack(const Call& call) {
  const Grouping group(call);
  const int axis = call.axis(-1, call[0].ndim());
  const DType word = call.dtype("output_type", uint8);
  const Array bits =
      digits_of(from_digits(moveaxis(call[0], axis, -1), group.radix, group.size), 2, group.width);
  return moveaxis(astype(from_digits(bits, 2, 8 * item_size(word)), word), -1, axis);
}

Results unpack(const Call& call) {
  const Grouping group(call);
  const int axis = call.axis(-1, call[0].ndim());
  const std::int64_t count = call.number(1);
  const Array bits = digits_of(moveaxis(call[0], axis, -1), 2, 8 * call[0].itemsize());
  const Array groups =
      from_digits(part(bits, -1, 0, divide_up(count, group.size) * group.width), 2, group.width);
  return moveaxis(astype(part(digits_of(groups, group.radix, group.size), -1, 0, count), uint8), -1,
                  axis);
}

// GGUF's formats. Each function takes the payload, and gives the values of its blocks in order.

std::vector<Array> fields_of(const Array& payload, const Dims& widths) {
  const std::int64_t bytes = std::reduce(widths.begin(), widths.end());
  return parts(reshape(payload, {payload.size() / bytes, bytes}), 1, widths);
}

Array half_float(const Array& bytes) {
  return wide(bit_cast(astype(from_digits(bytes, 256, 2), uint16), float16));
}

/// Each run of bytes holds that many codes in its low bits, then as many in the next bits, and so
/// on.
Array planes(const Array& bytes, std::int64_t run, int bits) {
  const Array runs = reshape(bytes, {bytes.shape(0), bytes.shape(1) / run, 1, run});
  const Array codes = runs >> expand_dims(arange(0, 8, bits, uint8), 1) & ((1 << bits) - 1);
  return reshape(codes, {bytes.shape(0), bytes.shape(1) * 8 / bits});
}

/// 32 elements: a scale, an offset in the "_1" formats, fifth bits in the "q5" ones, and the codes.
Array small_blocks(const Array& payload, std::string_view format) {
  const bool is_mx = format == "mxfp4";
  const bool has_offset = format.ends_with("_1");
  const bool has_fifth_bits = format.starts_with("q5");
  const auto fields = fields_of(payload, {is_mx ? 1 : 2, has_offset ? 2 : 0, has_fifth_bits ? 4 : 0,
                                          format == "q8_0" ? 32 : 16});
  Array codes = format == "q8_0" ? astype(fields[3], int8) : planes(fields[3], 16, 4);
  if (has_fifth_bits) codes = codes + 16 * planes(fields[2], 1, 1);
  if (format == "iq4_nl")
    codes = take(
        vector_of(Dims{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}),
        codes, 0);
  // Twice the values of a 4-bit float. Its scale is a power of 2.
  if (is_mx)
    codes =
        take(vector_of(Dims{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}), codes, 0);
  const int middle = format == "q4_0" ? 8 : format == "q5_0" ? 16 : 0;
  const Array scale =
      is_mx ? astype(pow(2.0, astype(fields[0], float64) - 128), float32) : half_float(fields[0]);
  const Array values = (astype(codes, float32) - middle) * scale;
  return has_offset ? values + half_float(fields[1]) : values;
}

/// 256 elements, in groups whose scales and minima are themselves codes.
Array large_blocks(const Array& payload, std::string_view format) {
  const auto per_element = [](const Array& unit, const Array& codes) {
    return repeat(half_float(unit) * codes, 256 / codes.shape(1), 1);
  };
  if (format == "q2_k") {
    const auto f = fields_of(payload, {16, 64, 2, 2});
    return per_element(f[2], f[0] & 15) * planes(f[1], 32, 2) - per_element(f[3], f[0] >> 4);
  }
  if (format == "q6_k") {
    const auto f = fields_of(payload, {128, 64, 16, 2});
    return per_element(f[3], astype(f[2], int8)) *
           (astype(planes(f[0], 64, 4) + 16 * planes(f[1], 32, 2), float32) - 32);
  }
  // Of eight 6-bit codes, the last four have their top bits above the first four.
  const auto f = fields_of(payload, {2, 2, 4, 4, 4, format == "q5_k" ? 32 : 0, 128});
  const auto six_bits = [](const Array& first, const Array& low) {
    return concat({first & 63, low + 16 * (first >> 6)}, 1);
  };
  const Array codes =
      format == "q5_k" ? planes(f[6], 32, 4) + 16 * planes(f[5], 32, 1) : planes(f[6], 32, 4);
  return per_element(f[0], six_bits(f[2], f[4] & 15)) * codes -
         per_element(f[1], six_bits(f[3], f[4] >> 4));
}

Results dequantize_packed(const Call& call) {
  const std::string_view format =
      call.choice("format",
                  {"gguf:q4_0", "gguf:q4_1", "gguf:q5_0", "gguf:q5_1", "gguf:q8_0", "gguf:iq4_nl",
                   "gguf:mxfp4", "gguf:q2_k", "gguf:q4_k", "gguf:q5_k", "gguf:q6_k"})
          .substr(5);
  const Array values = (format.ends_with("_k") ? large_blocks : small_blocks)(call[0], format);
  return astype(reshape(values, call.required<Dims>("shape")), call.dtype("output_dtype", float32),
                false);
}

constexpr auto packing_table = std::to_array<Operator>({
    {"DequantizePacked", dequantize_packed},
    {"Pack", pack},
    {"Unpack", unpack, 1U << 1},
});

}  // namespace

Family packing_operators() { return packing_table; }

}  // namespace plait::onnx
