#include "plait/ops/pointwise.h"

#include "ops/apply.h"
#include "ops/write.h"
#include "plait/ops/creation.h"
#include "plait/ops/movement.h"

namespace plait {
namespace {

/// 0 for bool, 1 for integers and 2 for the rest.
int category(DType dtype) { return dtype == bool_ ? 0 : is_kind(dtype, Kind::integer) ? 1 : 2; }

bool is_weak(const Operand& operand) { return !operand.array() || operand.array()->body().is_weak; }

DType dtype_of_operand(const Operand& operand) {
  return operand.array() ? operand.array()->dtype() : operand.number().dtype();
}

/// Whether the result stands in for a plain float too: it comes from such arrays and numbers alone.
bool stays_weak(std::span<const Operand> values) {
  return std::all_of(values.begin(), values.end(), is_weak) &&
         std::any_of(values.begin(), values.end(),
                     [](const Operand& operand) { return operand.array(); });
}

DType common_dtype(const ScalarInfo& function, std::span<const Operand> values) {
  if (stays_weak(values)) return float64;
  std::optional<DType> strong;
  DType weak = bool_;
  for (const Operand& operand : values) {
    const DType dtype = dtype_of_operand(operand);
    if (is_weak(operand)) {
      weak = std::max(weak, dtype);
    } else {
      strong = strong ? promote_types(*strong, dtype) : dtype;
    }
  }
  DType dtype = strong.value_or(bool_);
  // A comparison has no dtype to keep, so it takes the one in which the number is exact.
  if (function.returns_bool && category(dtype) < 2) dtype = promote_types(dtype, weak);
  if (category(weak) > category(dtype)) dtype = weak == float64 ? default_float() : weak;
  return function.accepts == Kind::floating && category(dtype) < 2 ? default_float() : dtype;
}

/// A function's operands as arrays of the dtype that it computes in.
class Promoted {
 public:
  Promoted(const ScalarInfo& function, std::span<const Operand> operands) {
    const std::size_t first_value = function.has_condition ? 1 : 0;
    const DType dtype = common_dtype(function, operands.subspan(first_value));
    Device device = cpu;
    for (const Operand& operand : operands)
      device = is_weak(operand) ? device : operand.array()->device();
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Array* array = operands[i].array();
      const DType wanted = i < first_value ? bool_ : dtype;
      if (!array || array->dtype() != wanted) {
        converted_[i] =
            array ? astype(*array, wanted) : full({}, operands[i].number(), wanted, device);
        array = &converted_[i];
      }
      inputs.push_back(array);
    }
  }

  Inputs inputs;

 private:
  std::array<Array, max_arity> converted_;
};

/// The usual small powers, which are much quicker as products. Null for the others.
Array small_power(const Array& base, Scalar exponent) {
  const auto power = exponent.as<double>();
  if (power == 2) return square(base);
  if (power == 3) return square(base) * base;
  if (power == 4) return square(square(base));
  return power == 0.5 ? sqrt(base) : Array();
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
  const ScalarFunction function{row_};
  if (std::ssize(operands) != arity())
    fail<TypeError>("{}: takes {} operands, got {}", name(), arity(), operands.size());
  Promoted promoted(info(function), operands);
  Array result;
  if (function == function_of<scalar::Pow> && !operands[1].array())
    result = small_power(*promoted.inputs[0], operands[1].number());
  if (result.is_null()) result = apply(primitive::Pointwise{function}, std::move(promoted.inputs));
  result.body().is_weak = result.dtype() == float64 && result.ndim() == 0 &&
                          stays_weak(operands.subspan(info(function).has_condition ? 1 : 0));
  return result;
}

const Array& PointwiseFunction::update(const Array& target, const Operand& operand) const {
  const ScalarFunction function{row_};
  if (arity() != 2) fail<TypeError>("{}: takes {} operands, got 2", name(), arity());
  const Promoted promoted(info(function), std::array{Operand(target), operand});
  if (const DType dtype = promoted.inputs[0]->dtype(); category(dtype) > category(target.dtype())) {
    fail<TypeError>("{}: the result is {}, which cannot be written in place to {}", name(), dtype,
                    target.dtype());
  }
  write_result(primitive::Pointwise{function}, promoted.inputs, target);
  return target;
}

}  // namespace plait
