#include "plait/ops/pointwise.h"

#include <algorithm>

#include "ir/type_rules.h"
#include "ops/apply.h"
#include "ops/promotion.h"
#include "ops/write.h"
#include "plait/ops/movement.h"
#include "plait/ops/operators.h"

namespace plait {
namespace {

/// Whether the result stands in for a plain float too: it comes from such arrays and real numbers
/// alone.
bool stays_weak(std::span<const Operand> values) {
  const auto is_weak_real = [](const Operand& operand) {
    return operand.is_weak() && operand.dtype() != complex128;
  };
  return std::all_of(values.begin(), values.end(), is_weak_real) &&
         std::any_of(values.begin(), values.end(),
                     [](const Operand& operand) { return operand.array(); });
}

DType common_dtype(const ScalarInfo& function, std::span<const Operand> values) {
  if (function.accepts == Kind::boolean) return bool_;
  if (stays_weak(values)) return float64;
  const DType dtype = function.returns_bool ? comparison_type(values) : result_type(values);
  return function.accepts == Kind::floating ? inexact_type(dtype) : dtype;
}

/// A function, and its operands as arrays of the dtype that it computes in.
class Promoted {
 public:
  Promoted(ScalarFunction requested, std::span<const Operand> operands) : op{requested} {
    const ScalarInfo& function = info(requested);
    if (std::ssize(operands) != function.arity)
      fail<TypeError>("{}: takes {} operands, got {}", function.name, function.arity,
                      operands.size());
    const std::size_t first_value = function.has_condition ? 1 : 0;
    dtype = common_dtype(function, operands.subspan(first_value));
    if (dtype == bool_) op.function = function.on_bools;
    const Device device = device_of(operands);
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Array* array = operands[i].array();
      const DType wanted = i < first_value ? bool_ : dtype;
      if (!array) array = &(converted_[i] = full({}, operands[i].number(), wanted, device));
      if (array->device() != device && operands[i].is_weak())
        array = &(converted_[i] = array->to_device(device));
      if (array->dtype() != wanted) array = &(converted_[i] = astype(*array, wanted));
      inputs.push_back(array);
    }
  }

  primitive::Pointwise op;
  DType dtype;
  Inputs inputs;

 private:
  /// Plain numbers, and the arrays that stand in for them, go where the other operands are.
  static Device device_of(std::span<const Operand> operands) {
    std::optional<Device> of_weak;
    for (const Operand& operand : operands) {
      if (!operand.is_weak()) return operand.array()->device();
      if (operand.array() && of_weak.value_or(cpu) == cpu) of_weak = operand.array()->device();
    }
    return of_weak ? *of_weak : default_device();
  }

  std::array<Array, max_arity> converted_;
};

/// The usual small powers, which are much quicker as products. Null for the others.
Array small_power(const Array& base, Scalar exponent) {
  const double power =
      exponent.dtype() == complex128 || base.dtype() == bool_ ? 0 : exponent.as<double>();
  if (power == 2) return square(base);
  if (power == 3) return square(base) * base;
  if (power == 4) return square(square(base));
  if (power == 0.5) return apply(primitive::Pointwise{function_of<scalar::HalfPower>}, base);
  return {};
}

/// A step in float32 is too small for a narrow float to see, so it is scaled up to that one's last
/// place.
Array narrow_nextafter(const Array& from, const Array& towards) {
  const FloatInfo limits = finfo(from.dtype());
  const Array x = astype(from, float64);
  const Array next = astype(nextafter(astype(from, float32), astype(towards, float32)), float64);
  const Array size = maximum(abs(next - x) * (limits.eps / finfo(float32).eps),
                             limits.smallest_normal * limits.eps);
  const Array moved = where(isinf(x), copysign(limits.max, x), x + copysign(size, next - x));
  return astype(where(next == x, next, where(isnan(next), next, copysign(moved, next))),
                from.dtype());
}

Array call(ScalarFunction function, std::span<const Operand> operands);

/// No dtype holds both int64 and uint64, and float64 would make neighbours equal. So a negative
/// element is compared with 0, and any other as a uint64. Null for other operands.
Array compare_mixed_signs(ScalarFunction comparison, std::span<const Operand> operands) {
  const std::size_t side = operands[0].dtype() == int64 ? 0 : 1;
  const Array* x = operands[side].array();
  if (!x || x->dtype() != int64 || operands[1 - side].dtype() != uint64) return {};
  const Array wrapped = astype(*x, uint64);
  std::array if_negative{operands[0], operands[1]};
  std::array otherwise = if_negative;
  if_negative[1 - side] = 0;
  otherwise[side] = wrapped;
  return where(*x < 0, call(comparison, if_negative), call(comparison, otherwise));
}

/// The commonest operands are arrays of one wide float, and need no promotion.
bool are_ready(ScalarFunction function, std::span<const Operand> operands) {
  const ScalarInfo& row = info(function);
  const auto is_like_first = [&](const Operand& operand) {
    return !operand.is_weak() && operand.dtype() == operands[0].dtype();
  };
  return std::ssize(operands) == row.arity && std::ranges::all_of(operands, is_like_first) &&
         (operands[0].dtype() == float32 || operands[0].dtype() == float64) &&
         row.accepts != Kind::boolean && !row.has_condition && !row.returns_real;
}

Array promote_and_call(ScalarFunction function, std::span<const Operand> operands) {
  if (const Array* x = operands.size() == 1 ? operands[0].array() : nullptr;
      x && is_kind(x->dtype(), Kind::real)) {
    if (function == function_of<scalar::Real>) return *x;
    if (function == function_of<scalar::Imag>)
      return broadcast_to(zeros({}, x->dtype(), x->device()), x->shape());
  }
  if (const ScalarInfo& row = info(function);
      row.returns_bool && row.accepts == Kind::ordered && operands.size() == 2) {
    if (Array exact = compare_mixed_signs(function, operands); !exact.is_null()) return exact;
  }
  Promoted promoted(function, operands);
  Array result;
  if (function == function_of<scalar::Pow> && !operands[1].array())
    result = small_power(*promoted.inputs[0], operands[1].number());
  if (function == function_of<scalar::NextAfter> && widened(promoted.dtype) != promoted.dtype) {
    result = narrow_nextafter(*promoted.inputs[0], *promoted.inputs[1]);
  }

  if (result.is_null()) result = apply(promoted.op, std::move(promoted.inputs));
  result.body().is_weak = result.dtype() == float64 && result.ndim() == 0 &&
                          stays_weak(operands.subspan(info(function).has_condition ? 1 : 0));
  return result;
}

Array call(ScalarFunction function, std::span<const Operand> operands) {
  if (!are_ready(function, operands)) return promote_and_call(function, operands);
  Inputs inputs;
  for (const Operand& operand : operands) inputs.push_back(operand.array());
  return apply(primitive::Pointwise{function}, std::move(inputs));
}

}  // namespace

PointwiseFunction::PointwiseFunction(std::string_view name) {
  while (row_ < scalar_table.size() &&
         (scalar_table[row_].name != name || scalar_table[row_].home == scalar::Home::internal))
    ++row_;
  if (row_ == scalar_table.size())
    fail<ValueError>(R"(no pointwise function is called "{}")", name);
}

std::vector<PointwiseFunction> PointwiseFunction::all() {
  std::vector<PointwiseFunction> functions;
  for (const ScalarInfo& row : scalar_table) {
    if (row.home != scalar::Home::internal) functions.emplace_back(row.name);
  }
  return functions;
}

std::string_view PointwiseFunction::name() const { return scalar_table[row_].name; }
int PointwiseFunction::arity() const { return scalar_table[row_].arity; }
bool PointwiseFunction::is_activation() const {
  return scalar_table[row_].home == scalar::Home::nn;
}

Array PointwiseFunction::operator()(std::span<const Operand> operands) const {
  return call(ScalarFunction{row_}, operands);
}

const Array& PointwiseFunction::update(const Array& target, const Operand& operand) const {
  const Promoted promoted(ScalarFunction{row_}, std::array{Operand(target), operand});
  if (kind_rank(promoted.dtype) > kind_rank(target.dtype())) {
    fail<TypeError>("{}: the result is {}, which cannot be written in place to {}", name(),
                    promoted.dtype, target.dtype());
  }
  if (const Array* other = operand.array();
      other && other->shape() != target.shape() &&
      broadcast_shapes(name(), target.shape(), other->shape()) != target.shape()) {
    fail<ShapeError>("{}: an operand of {} cannot be applied in place to {}", name(),
                     other->shape(), target.shape());
  }
  write_result(promoted.op, promoted.inputs, target);
  return target;
}

Array clip(const Array& x, const std::optional<Operand>& min, const std::optional<Operand>& max) {
  // An integer beyond an integer dtype's range bounds nothing.
  const auto binds = [&](const std::optional<Operand>& bound, bool is_min) {
    if (!bound || bound->array() || !is_kind(x.dtype(), Kind::integer) ||
        !is_kind(bound->dtype(), Kind::integer))
      return bound.has_value();
    const IntegerInfo range = iinfo(x.dtype());
    const auto number = bound->number().as<double>();
    return is_min ? !(number < static_cast<double>(range.min))
                  : !(number > static_cast<double>(range.max));
  };
  const bool has_min = binds(min, true);
  const bool has_max = binds(max, false);
  const Array result = has_min && has_max
                           ? call(function_of<scalar::Clip>, std::array{Operand(x), *min, *max})
                       : has_min ? maximum(x, *min)
                       : has_max ? minimum(x, *max)
                                 : astype(x, x.dtype());
  return kind_rank(result.dtype()) == kind_rank(x.dtype()) ? astype(result, x.dtype(), false)
                                                           : result;
}

}  // namespace plait
