#include "backend/cpu/epilogue.h"

#include <algorithm>
#include <cmath>

namespace plait::cpu_backend {

/// Reads a program from its store back to its product, and peels off the stages of a `Finish`.
class Epilogue::Matcher {
 public:
  explicit Matcher(const TileProgram& program) : program_(program) {}

  bool match(Epilogue& found) {
    const auto& code = program_.code;
    const Instruction& store = code.back();
    if (store.dtype != float32 || std::ranges::count(code, Kind::store, &Instruction::kind) != 1)
      return false;
    value_ = &operand(store, 0);
    Finish finish;
    if (is<scalar::Relu>(*value_)) {
      finish.clamps = true;
      value_ = &operand(*value_, 0);
    } else if (is<scalar::Clip>(*value_)) {
      finish = {
          .clamps = true, .low = number(operand(*value_, 1)), .high = number(operand(*value_, 2))};
      value_ = &operand(*value_, 0);
    }
    const Operand gate = take_gate();
    const Operand residual = take_term(true);
    const Operand bias = take_term(false);
    const Operand results = in_memory(store, true);
    if (value_->kind != Kind::product || std::isnan(finish.low) || std::isnan(finish.high) ||
        results.buffer < 0)
      return false;
    // The results are summed up in their own place.
    for (const Operand& read : {gate, residual, bias}) {
      if (read.buffer == results.buffer) return false;
    }
    found.results_ = results;
    found.finish_ = finish;
    found.bias_ = bias;
    found.residual_ = residual;
    found.gate_ = gate;
    return true;
  }

 private:
  using Instruction = TileProgram::Instruction;
  using Kind = Instruction::Kind;

  template <class F>
  static bool is(const Instruction& instruction) {
    return instruction.kind == Kind::function && instruction.function == function_of<F>;
  }
  /// NaN if it is not a constant.
  static float number(const Instruction& instruction) {
    return instruction.kind == Kind::constant ? instruction.value.as<float>() : NAN;
  }
  const Instruction& operand(const Instruction& instruction, std::size_t i) const {
    return program_.code[instruction.operands[i]];
  }

  /// The memory of a float32 load or store, if it is the whole matrix, or else one row for all.
  Operand in_memory(const Instruction& instruction, bool is_whole) const {
    if (instruction.access < 0 || instruction.dtype != float32) return {};
    const TileProgram::Access& access = program_.accesses[instruction.access];
    if (!program_.lies_as_matrix(access, is_whole)) return {};
    return {access.buffer, access.offset * item_size(float32)};
  }

  Operand take_term(bool is_whole) {
    for (std::size_t side = 0; side < 2 && is<scalar::Add>(*value_); ++side) {
      if (const Operand term = in_memory(operand(*value_, side), is_whole); term.buffer >= 0) {
        value_ = &operand(*value_, 1 - side);
        return term;
      }
    }
    return {};
  }

  Operand take_gate() {
    if (!is<scalar::Where>(*value_)) return {};
    const Instruction& condition = operand(*value_, 0);
    const float other = number(operand(*value_, 2));
    if (!is<scalar::Greater>(condition) || number(operand(condition, 1)) != 0 || other != 0 ||
        std::signbit(other))
      return {};
    const Operand gate = in_memory(operand(condition, 0), true);
    if (gate.buffer >= 0) value_ = &operand(*value_, 1);
    return gate;
  }

  const TileProgram& program_;
  const Instruction* value_ = nullptr;
};

Epilogue::Epilogue(std::optional<TileProgram> program, std::int64_t widest, bool allows_finish) {
  if (program && !(allows_finish && Matcher(*program).match(*this)))
    program_.emplace(*std::move(program), widest);
}

std::optional<Finish> Epilogue::finish(Buffers buffers, std::int64_t offset,
                                       std::int64_t column) const {
  std::optional<Finish> finish = finish_;
  if (!finish) return finish;
  const auto at = [&](Operand operand, std::int64_t place) {
    return operand.buffer < 0 ? nullptr
                              : reinterpret_cast<const float*>(address(buffers, operand)) + place;
  };
  finish->bias = at(bias_, column);
  finish->residual = at(residual_, offset);
  finish->gate = at(gate_, offset);
  return finish;
}

}  // namespace plait::cpu_backend
