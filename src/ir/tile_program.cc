#include "ir/tile_program.h"

namespace plait {
namespace {

using InstructionKind = TileProgram::Instruction::Kind;

/// An iteration space over a shape, with its axes in a chosen order.
struct Space {
  TileProgram start(AxisMask reduced = 0) const {
    TileProgram program;
    program.accesses.reserve(max_arity + 1);
    program.code.reserve(max_arity + 2);
    for (const std::int64_t axis : order) {
      if (has_axis(reduced, axis)) program.reduced |= axis_bit(std::ssize(program.shape));
      program.shape.push_back(shape[axis]);
    }
    return program;
  }

  TileProgram::Access access(int buffer, const Layout& layout) const {
    return {buffer, layout.offset, layout.broadcast(shape).permuted(order).strides};
  }

  const Shape& shape;
  Dims order;
};

}  // namespace

TileProgram TileProgram::of(const Op& op, InputTypes inputs, const ArrayType& result) {
  const auto* reduce = op.get_if<primitive::Reduce>();
  const Layout& widest = reduce ? inputs[0]->layout : result.layout;
  const Space space{widest.shape, widest.memory_order()};

  TileProgram program = space.start(reduce ? reduce->axes : 0);
  SmallVector<Register, max_arity> operands;
  int buffer = 0;
  for (const ArrayType* input : inputs) {
    operands.push_back(program.load(input->dtype, space.access(buffer++, input->layout)));
  }
  program.store(program.compute(op, result.dtype, operands), space.access(buffer, result.layout));
  return program;
}

TileProgram TileProgram::copy(int from, const ArrayType& source, int to, const ArrayType& target) {
  const ArrayType* input = &source;
  TileProgram program = of(primitive::Copy{target.dtype, {}}, {&input, 1}, target);
  program.accesses[0].buffer = from;
  program.accesses[1].buffer = to;
  return program;
}

TileProgram::Register TileProgram::add(Instruction instruction) {
  code.push_back(std::move(instruction));
  return static_cast<Register>(code.size() - 1);
}

TileProgram::Register TileProgram::load(DType dtype, Access access) {
  accesses.push_back(std::move(access));
  return add({.kind = InstructionKind::load,
              .dtype = dtype,
              .access = static_cast<int>(accesses.size() - 1)});
}

TileProgram::Register TileProgram::compute(const Op& op, DType dtype,
                                           SmallVector<Register, max_arity> operands) {
  if (const auto* full = op.get_if<primitive::Full>()) {
    return add({.kind = InstructionKind::constant, .dtype = dtype, .value = full->value});
  }
  if (const auto* pointwise = op.get_if<primitive::Pointwise>()) {
    return add({InstructionKind::function, dtype, std::move(operands), pointwise->function});
  }
  const Register cast = code[operands[0]].dtype == dtype
                            ? operands[0]
                            : add({InstructionKind::convert, dtype, std::move(operands)});
  const auto* reduce = op.get_if<primitive::Reduce>();
  return reduce ? add({InstructionKind::reduce, dtype, {cast}, reduce->combine}) : cast;
}

void TileProgram::store(Register value, Access access) {
  accesses.push_back(std::move(access));
  add({InstructionKind::store,
       code[value].dtype,
       {value},
       {},
       static_cast<int>(accesses.size() - 1)});
}

}  // namespace plait
