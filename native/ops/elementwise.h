#pragma once

#include "ops/compose.h"

namespace scoria {

// What an elementwise op's formula is written in.
struct Terms : AttributeReader {
  using AttributeReader::AttributeReader;
  Expr x, y, z;
  DType type = DType::F32;  // of the inputs, and of the result unless the formula changes it
};

struct Formula {
  using Function = Expr (*)(Terms&);
  enum Domain : uint8_t { Any, Floats, Conditional };  // Conditional: x is Bool, and the others are of any one dtype

  Domain domain;
  Function value;
  // The same function in a form whose derivative is the one wanted at its kinks.
  Function forGradient = value;
};

namespace ops {

// x to a constant power. Small whole and half powers are multiplied out, which is exact or nearly, and quick.
Expr powerOf(Expr x, double exponent);
// At the bound itself these have gradient 1.
inline Expr atLeast(Expr x, double bound) { return select(x < bound, bound, x); }
inline Expr atMost(Expr x, double bound) { return select(x > bound, bound, x); }

// Checks the inputs of an elementwise op, and writes its formula over them into the sweep. Sets the result's dtype.
Expr applyFormula(const Op& op, Sweep& sweep, std::span<const Tensor> inputs, Terms& terms);

extern const Op kScaleWhere;  // x ? y * scale : 0

}  // namespace ops
}  // namespace scoria
