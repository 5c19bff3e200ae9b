#pragma once

#include "kernel/expr.h"
#include "kernel/operand.h"

namespace scoria {

// A program, run at every position of a shape. Each operand's layout has that shape.
// A stored operand overlaps a loaded one only where both are the same view.
struct Sweep {
  Dims shape;
  Program program;
  std::vector<Operand> operands;

  // These broadcast the operand to the sweep's shape.
  Expr load(Operand operand);
  Expr pick(Operand operand, Expr index, Expr outside);
  void store(Operand operand, Expr value);
  // The position along one axis, as I32.
  Expr coordinate(int axis);
  // The offset that a layout gives each position, as I32.
  Expr offsetIn(const Layout& layout);
  Expr scalar(DType type, double value) { return constant(program, type, value); }

  void permute(const Dims& axes);
  // Drops axes of extent 1 and joins neighbours that every operand walks as one. No axis before `border` joins one
  // after it. Returns where the border is then.
  int coalesce(int border = 0);
  // Simplifies the program, merges repeated operands and drops unused ones.
  void simplify();
};

}  // namespace scoria
