#include "kernel/sweep.h"

namespace scoria {
namespace {

int16_t addOperand(Sweep& sweep, Operand& operand) {
  if (operand.layout.shape != sweep.shape) operand.layout = operand.layout.broadcast(sweep.shape);
  if (sweep.operands.empty()) sweep.operands.reserve(4);
  sweep.operands.push_back(operand);
  return static_cast<int16_t>(sweep.operands.size() - 1);
}

}  // namespace

Expr Sweep::load(Operand operand) {
  return emit(program, {.code = Code::Load, .type = operand.dtype, .slot = addOperand(*this, operand)});
}

Expr Sweep::pick(Operand operand, Expr index, Expr outside) {
  if (operand.pickExtent == 0) return outside;
  // A pick's type is the wide one, because the value for an index outside the axis need not be rounded.
  const DType type = computeType(operand.dtype);
  return emit(program, {.code = Code::Pick, .type = type, .slot = addOperand(*this, operand)}, toIndex(index), outside);
}

void Sweep::store(Operand operand, Expr value) {
  operand.access = Access::Write;
  if (value.type() != computeType(operand.dtype)) value = cast(value, operand.dtype);
  emit(program, {.code = Code::Store, .type = operand.dtype, .slot = addOperand(*this, operand)}, value);
}

Expr Sweep::coordinate(int axis) { return offsetIn({shape, Dims::filled(shape.size(), 0).with(axis, 1)}); }

Expr Sweep::offsetIn(const Layout& layout) {
  Operand operand{.dtype = DType::I32, .layout = layout};
  return emit(program, {.code = Code::Index, .type = DType::I32, .slot = addOperand(*this, operand)});
}

void Sweep::permute(const Dims& axes) {
  shape = shape.select(axes);
  for (Operand& operand : operands) operand.layout = operand.layout.permuted(axes);
}

int Sweep::coalesce(int border) {
  Dims joined;
  Dims innermost;  // for each new axis, the old axis whose stride it takes
  int newBorder = 0;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const auto continues = [&](const Operand& operand) {
      return operand.layout.strides[innermost.back()] == operand.layout.strides[axis] * shape[axis];
    };
    if (!joined.empty() && (innermost.back() < border) == (axis < border) && std::ranges::all_of(operands, continues)) {
      joined.back() *= shape[axis];
      innermost.back() = axis;
    } else {
      joined.push(shape[axis]);
      innermost.push(axis);
      newBorder += static_cast<int>(axis < border);
    }
  }
  if (joined.size() == shape.size()) return newBorder;
  shape = joined;
  for (Operand& operand : operands) {
    operand.layout = {shape, operand.layout.strides.select(innermost), operand.layout.offset};
  }
  return newBorder;
}

void Sweep::simplify() {
  // Twice: merging operands makes loads equal, and dropping loads leaves operands unused.
  for (int round = 0; round < 2; ++round) {
    std::vector<Operand> used;
    for (Instruction& instruction : program.code) {
      if (!usesOperand(instruction.code)) continue;
      const Operand& operand = operands[instruction.slot];
      const auto twin = std::ranges::find_if(
          used, [&](const Operand& other) { return other.access == operand.access && other.sameView(operand); });
      instruction.slot = static_cast<int16_t>(twin - used.begin());
      if (twin == used.end()) used.push_back(operand);
    }
    operands = std::move(used);
    if (round == 0) program.simplify();
  }
}

}  // namespace scoria
