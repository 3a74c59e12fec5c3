// Quantised arithmetic.

#include <algorithm>

#include "core/storage.h"
#include "ir/backend.h"
#include "onnx/known_values.h"
#include "onnx/operators/common.h"
#include "ops/integer_matmul.h"
#include "plait/core/memory.h"
#include "plait/routines/structure.h"

namespace plait::onnx {
namespace {

/// A scale or a zero point, shaped for `x`: one for all, one for each place on an axis, or one for
/// each block of it. If it is null, zero.
Array spread(const Array& setting, const Array& x, std::int64_t axis, std::int64_t block = 0) {
  if (setting.is_null()) return zeros({}, x.dtype());
  if (setting.size() == 1) return reshape(setting, {});
  const int along = normalize_axis("quantization", axis, x.ndim());
  if (block > 0) return part(repeat(setting, block, along), along, 0, x.shape(along));
  return setting.ndim() == 1 ? on_axis(setting, along, x.ndim()) : setting;
}

/// `x` is already in units of the scale.
Array quantized(const Array& x, const Array& zero_point, DType dtype, bool saturates = true) {
  if (is_kind(dtype, Kind::floating))
    return cast_saturating(wide(x) + wide(zero_point), dtype, saturates);
  const Array shifted = round(wide(x)) + astype(zero_point, float32);
  return astype(clip(shifted, iinfo(dtype).min, iinfo(dtype).max), dtype);
}

Array centred(const Array& x, const Array& zero_point, DType dtype) {
  return astype(x, dtype, false) - astype(zero_point, dtype, false);
}

/// The scale or the zero point of QuantizeLinear or DequantizeLinear.
Array setting_of(const Call& call, std::size_t input) {
  return spread(call.optional(input), call[0], call.integer("axis", 1),
                call.integer("block_size", 0));
}

Results quantize(const Call& call) {
  const DType precision = call.dtype("precision", call[1].dtype());
  const DType dtype = call.has_input(2) ? call[2].dtype() : call.dtype("output_dtype", uint8);
  const Array units =
      astype(call[0], precision, false) / astype(setting_of(call, 1), precision, false);
  return quantized(units, setting_of(call, 2), dtype, call.flag("saturate", true));
}

Results dequantize(const Call& call) {
  return astype(centred(call[0], setting_of(call, 2), float32) * setting_of(call, 1),
                call.dtype("output_dtype", call[1].dtype()), false);
}

/// The codes, the scale and the zero point, for a range that holds `x` and 0.
std::array<Array, 3> quantized_to_fit(const Array& x) {
  const Array low = minimum(min(x), 0);
  const Array range = maximum(max(x), 0) - low;
  const Array scale = where(range == 0, 1, range / 255);
  const Array zero_point = quantized(-low / scale, zeros({}, uint8), uint8);
  return {quantized(x / scale, zero_point, uint8), scale, zero_point};
}

Results quantize_dynamically(const Call& call) {
  const auto [codes, scale, zero_point] = quantized_to_fit(call[0]);
  return {codes, scale, zero_point};
}

/// Null unless its elements can never change.
const Storage* constant_storage(const Array& x) {
  return is_constant(x) ? x.body().storage.get() : nullptr;
}

/// The storage of a constant matrix keeps them, as each new shape of a model needs them again.
Array column_sums(const Array& b, bool keeps_axis) {
  const auto compute = [&] { return sum(b, -2, keeps_axis, int32); };
  const Storage* const storage = constant_storage(b);
  if (!storage || b.ndim() > 2) return compute();
  const Tracer::Pause pause;
  const Layout& layout = b.layout();
  const std::int64_t bytes = b.shape(1) * item_size(int32);
  const auto kept = storage->derived(
      {layout.offset, b.shape(0), b.shape(1), layout.strides[0], layout.strides[1]},
      [&](const std::byte* /*weights*/) {
        memory::Block block(bytes);
        std::copy_n(read_on_host(compute(), "matmul"), bytes, block.data());
        return Storage::Derivation{std::move(block)};
      });
  const Array sums = empty({b.shape(1)}, int32, cpu);
  std::copy_n(kept->data(), bytes, sums.body().storage->write(cpu));
  detail::freeze(sums);
  return sums;
}

/// `(a - zero) @ b`, with the bytes of `a` as they are but for their sign.
Array byte_product(const Array& a, const Array& zero, const Array& b) {
  const int shift = a.dtype() == int8 ? 128 : 0;
  const Array codes = shift == 0 ? a : astype(astype(a, int32) + shift, uint8);
  return widening_matmul(codes, b) - (astype(zero, int32) + shift) * column_sums(b, a.ndim() > 1);
}

/// Exact, in int32. A zero point may be for each row of `a`, or each column of `b`.
Array integer_product(const Array& a, const Array& a_zero, const Array& b, const Array& b_zero) {
  if (a.itemsize() != 1 || b.itemsize() != 1 || !is_kind(a.dtype(), Kind::integer) ||
      !is_kind(b.dtype(), Kind::integer))
    fail<UnsupportedError>("needs integers of 8 bits, got {} and {}", a.dtype(), b.dtype());
  const Array zero = spread(a_zero, a, -2);
  const Array left = copy(centred(a, zero, int16));
  // The weights stay as they are, so that they are packed once. Their zero point is taken off
  // after.
  const bool takes_bytes = b.dtype() == int8 && b.ndim() > 1 && a.shape(-1) % 4 == 0 &&
                           backend_of(a.device()).multiplies_bytes(constant_storage(b));
  const Array sums = takes_bytes ? byte_product(a, zero, b) : widening_matmul(left, b);
  if (b_zero.is_null() ||
      (is_constant(b_zero) && std::ranges::count(b_zero.to_vector<int>(), 0) == b_zero.size()))
    return sums;
  return sums - sum(left, -1, b.ndim() > 1, int32) * astype(spread(b_zero, b, -1), int32);
}

/// Exact: float64 holds every sum.
Array integer_convolution(const Call& call, const Array& x, const Array& x_zero,
                          const Array& weight, const Array& weight_zero) {
  return astype(convolved(call, centred(x, spread(x_zero, x, 1), float64),
                          centred(weight, spread(weight_zero, weight, 0), float64), {}),
                int32);
}

Array rescaled(const Array& sums, const Array& factor) { return astype(sums, float32) * factor; }

Results linear_matmul(const Call& call) {
  const Array factor =
      wide(spread(call[1], call[0], -2)) * wide(spread(call[4], call[3], -1)) / wide(call[6]);
  return quantized(rescaled(integer_product(call[0], call[2], call[3], call[5]), factor), call[7],
                   call[7].dtype());
}

Results linear_conv(const Call& call) {
  const Array sums = integer_convolution(call, call[0], call[2], call[3], call[5]);
  const Array factor = call[1] * spread(call[4], sums, 1) / call[6];
  return quantized(rescaled(sums + spread(call.optional(8), sums, 1), factor), call[7],
                   call[7].dtype());
}

// ONNX Runtime's

Results dynamic_matmul(const Call& call) {
  const auto [codes, scale, zero_point] = quantized_to_fit(call[0]);
  return plus(
      rescaled(integer_product(codes, zero_point, call[1], call.optional(3)), scale * call[2]),
      call.optional(4));
}

Results matmul_to_float(const Call& call) {
  const Array sums = integer_product(call[0], call.optional(4), call[1], call.optional(5));
  return cast_like(plus(rescaled(sums, wide(call[2]) * call[3]), call.optional(6)), call[2]);
}

/// Inputs `first` to `first + 2` are codes, their scale and their zero point.
Array real_values(const Call& call, std::size_t first) {
  return centred(call[first], spread(call.optional(first + 2), call[first], 0), float32) *
         call[first + 1];
}

Array requantized(const Call& call, const Array& x, std::size_t scale) {
  return quantized(x / call[scale], spread(call.optional(scale + 1), call[0], 0), call[0].dtype());
}

template <Array (*F)(const Operand&, const Operand&)>
Results linear_binary(const Call& call) {
  return requantized(call, F(real_values(call, 0), real_values(call, 3)), 6);
}

Results linear_global_pool(const Call& call) {
  Dims axes = spatial_axes(call[0]);
  for (std::int64_t& axis : axes) axis -= call.flag("channels_last");
  return requantized(call, mean(real_values(call, 0), axes, keepdims), 3);
}

Results linear_gemm(const Call& call) {
  const auto operand = [&](std::size_t i, std::string_view flag) {
    return call.flag(flag) ? matrix_transpose(call[i]) : call[i];
  };
  const Array sums =
      plus(integer_product(operand(0, "transA"), call[2], operand(3, "transB"), call[5]),
           call.optional(6));
  const Array y = rescaled(sums, call[1] * call[4] * call.real("alpha", 1));
  return call.has_input(7) ? requantized(call, y, 7) : y;
}

constexpr auto quantized_table = std::to_array<Operator>({
    {"ConvInteger",
     [](const Call& c) -> Results {
       return integer_convolution(c, c[0], c.optional(2), c[1], c.optional(3));
     }},
    {"DequantizeLinear", dequantize, 0, Nature::has_no_weights},
    {"DynamicQuantizeLinear", quantize_dynamically},
    {"MatMulInteger",
     [](const Call& c) -> Results {
       return integer_product(c[0], c.optional(2), c[1], c.optional(3));
     }},
    {"QLinearConv", linear_conv, 0, Nature::has_no_weights},
    {"QLinearMatMul", linear_matmul, 0, Nature::has_no_weights},
    {"QuantizeLinear", quantize},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul},
    {"com.microsoft.MatMulIntegerToFloat", matmul_to_float},
    {"com.microsoft.QGemm", linear_gemm, 0, Nature::has_no_weights},
    {"com.microsoft.QLinearAdd", linear_binary<add>},
    {"com.microsoft.QLinearGlobalAveragePool", linear_global_pool},
    {"com.microsoft.QLinearMul", linear_binary<multiply>},
});

}  // namespace

Family quantized_operators() { return quantized_table; }

}  // namespace plait::onnx
