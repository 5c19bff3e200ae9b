// A pointwise program: the one form of every elementwise op, fused chain, GEMM epilogue and reduction prologue.
#pragma once

#include <array>
#include <vector>

#include "base/dtype.h"

namespace scoria {

// Each code's name and number of arguments. shaders/program.glsl has a function op<Name> for each.
#define SCORIA_CODES(X)                                                        \
  X(Load, 0)    /* the element of operand `slot` */                            \
  X(Pick, 2)    /* the same, a steps along its picked axis; b if outside it */ \
  X(Index, 0)   /* the element's offset in operand `slot`, as I32 */           \
  X(Scalar, 0)  /* `bits`, passed at run time */                               \
  X(Product, 0) /* the GEMM's accumulator */                                   \
  X(Store, 1)                                                                  \
  X(Cast, 1)                                                                   \
  X(Neg, 1)                                                                    \
  X(Abs, 1)                                                                    \
  X(Sign, 1)                                                                   \
  X(Floor, 1)                                                                  \
  X(Ceil, 1)                                                                   \
  X(Round, 1)                                                                  \
  X(Sqrt, 1)                                                                   \
  X(Exp, 1)                                                                    \
  X(Log, 1)                                                                    \
  X(Tanh, 1)                                                                   \
  X(Sigmoid, 1)                                                                \
  X(Erf, 1)                                                                    \
  X(Sin, 1)                                                                    \
  X(Cos, 1)                                                                    \
  X(Add, 2)                                                                    \
  X(Sub, 2)                                                                    \
  X(Mul, 2)                                                                    \
  X(Div, 2)                                                                    \
  X(Rem, 2)                                                                    \
  X(Pow, 2)                                                                    \
  X(Atan2, 2)                                                                  \
  X(Max, 2)                                                                    \
  X(Min, 2)                                                                    \
  X(And, 2) /* of integers' bits */                                            \
  X(Eq, 2)                                                                     \
  X(Ne, 2)                                                                     \
  X(Lt, 2)                                                                     \
  X(Le, 2)                                                                     \
  X(Select, 3)

enum class Code : uint8_t {
#define X(name, arity) name,
  SCORIA_CODES(X)
#undef X
};

constexpr int arityOf(Code code) {
#define X(name, arity) arity,
  constexpr std::array arities{SCORIA_CODES(X)};
#undef X
  return arities[static_cast<size_t>(code)];
}

constexpr const char* nameOf(Code code) {
#define X(name, arity) #name,
  constexpr std::array names{SCORIA_CODES(X)};
#undef X
  return names[static_cast<size_t>(code)];
}

constexpr bool usesOperand(Code code) {
  return code == Code::Load || code == Code::Pick || code == Code::Index || code == Code::Store;
}

// Defines one value, held in computeType(type). Arguments are the positions of earlier instructions.
// Only Cast and Store round to a narrow type. Comparisons give 0 or 1.
struct Instruction {
  Code code = Code::Scalar;
  DType type = DType::F32;
  int16_t slot = 0;
  std::array<int16_t, 3> args{};
  uint64_t bits = 0;

  bool operator==(const Instruction&) const = default;
};

// Every load sees memory as it was before any store, wherever the store stands in the list.
struct Program {
  std::vector<Instruction> code;
  int result = -1;  // the value that a reduction folds, or that a GEMM's diagonal receives

  DType typeOf(int value) const { return computeType(code[value].type); }
  int append(const Instruction& instruction);
  // Merges repeated instructions and drops those that no store and no result needs.
  void simplify();
};

}  // namespace scoria
