// Writes pointwise programs as ordinary arithmetic.
#pragma once

#include "base/element.h"
#include "kernel/program.h"

namespace scoria {

// One value of a program that is being written.
struct Expr {
  Program* program = nullptr;
  int id = -1;

  explicit operator bool() const { return program != nullptr; }
  DType type() const { return program->typeOf(id); }
  // A constant of this value's type.
  Expr like(double value) const;
};

inline Expr emit(Program& program, Instruction instruction, Expr a = {}, Expr b = {}, Expr c = {}) {
  const std::array args{a, b, c};
  for (int i = 0; i < arityOf(instruction.code); ++i) instruction.args[i] = static_cast<int16_t>(args[i].id);
  return {&program, program.append(instruction)};
}

inline Expr constant(Program& program, DType type, double value) {
  return emit(program, {.code = Code::Scalar, .type = type, .bits = scalarBits(type, value)});
}

inline Expr Expr::like(double value) const { return constant(*program, type(), value); }

inline Expr compute(Code code, Expr a, Expr b = {}) {
  const bool compares = code >= Code::Eq && code <= Code::Le;
  return emit(*a.program, {.code = code, .type = compares ? DType::Bool : a.type()}, a, b);
}

inline Expr cast(Expr x, DType to) {
  const bool exact = x.type() == to || x.program->code[x.id].type == to;
  return exact ? x : emit(*x.program, {.code = Code::Cast, .type = to}, x);
}

inline Expr select(Expr condition, Expr a, Expr b) {
  return emit(*a.program, {.code = Code::Select, .type = a.type()}, condition, a, b);
}
inline Expr select(Expr condition, Expr a, double b) { return select(condition, a, a.like(b)); }
inline Expr select(Expr condition, double a, Expr b) { return select(condition, b.like(a), b); }

#define SCORIA_UNARY(name, code) \
  inline Expr name(Expr x) { return compute(Code::code, x); }
SCORIA_UNARY(operator-, Neg)
SCORIA_UNARY(abs, Abs)
SCORIA_UNARY(sign, Sign)
SCORIA_UNARY(sqrt, Sqrt)
SCORIA_UNARY(exp, Exp)
SCORIA_UNARY(log, Log)
SCORIA_UNARY(tanh, Tanh)
SCORIA_UNARY(sigmoid, Sigmoid)
SCORIA_UNARY(erf, Erf)
SCORIA_UNARY(sin, Sin)
SCORIA_UNARY(cos, Cos)
#undef SCORIA_UNARY

#define SCORIA_BINARY(name, code, first, second)                                  \
  inline Expr name(Expr a, Expr b) { return compute(Code::code, first, second); } \
  inline Expr name(Expr a, double b) { return name(a, a.like(b)); }               \
  inline Expr name(double a, Expr b) { return name(b.like(a), b); }
SCORIA_BINARY(operator+, Add, a, b)
SCORIA_BINARY(operator-, Sub, a, b)
SCORIA_BINARY(operator*, Mul, a, b)
SCORIA_BINARY(operator/, Div, a, b)
SCORIA_BINARY(operator%, Rem, a, b)
SCORIA_BINARY(pow, Pow, a, b)
SCORIA_BINARY(max, Max, a, b)
SCORIA_BINARY(min, Min, a, b)
SCORIA_BINARY(equal, Eq, a, b)
SCORIA_BINARY(differ, Ne, a, b)
SCORIA_BINARY(operator<, Lt, a, b)
SCORIA_BINARY(operator<=, Le, a, b)
SCORIA_BINARY(operator>, Lt, b, a)
SCORIA_BINARY(operator>=, Le, b, a)
#undef SCORIA_BINARY

inline Expr both(Expr a, Expr b) { return min(a, b); }
inline Expr either(Expr a, Expr b) { return max(a, b); }
inline Expr isNaN(Expr x) { return differ(x, x); }

// Any integer as an I32. One that does not fit stays out of range instead of wrapping into it.
inline Expr toIndex(Expr x) {
  if (x.type() == DType::I32) return x;
  if (x.type() == DType::I64) x = max(x, INT32_MIN);
  return cast(min(x, INT32_MAX), DType::I32);
}

}  // namespace scoria
