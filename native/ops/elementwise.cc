#include "ops/elementwise.h"

#include <cmath>
#include <numbers>

namespace scoria::ops {
namespace {

Tensors runFormula(Call& c) {
  Sweep sweep{c[0].shape()};
  for (size_t i = 1; i < c.inputs.size(); ++i) sweep.shape = broadcastShapes(sweep.shape, c[i].shape());
  Terms terms(c.attributes);
  const Expr value = applyFormula(c.op, sweep, c.inputs, terms);
  return {evaluate(c.context, sweep, value, terms.type)};
}

Tensors formulaGradient(Backward& b) {
  Program program;
  Terms terms(b.attributes);
  const std::array inputs{&terms.x, &terms.y, &terms.z};
  int16_t slot = 0;
  for (; slot < static_cast<int16_t>(b.inputCount()); ++slot) {
    terms.type = b.outline(slot).dtype;
    *inputs.at(slot) = emit(program, {.code = Code::Load, .type = terms.type, .slot = slot});
  }
  const Expr value = b.op.formula->forGradient(terms);
  emit(program, {.code = Code::Store, .type = terms.type, .slot = slot}, value);
  return pullBack(b, program);
}

// A scalar for arithmetic. A negative one wraps into an unsigned type, so that adding it subtracts.
Expr operandOf(Terms& t) {
  const double value = t.real();
  return !isSigned(t.type) && value < 0 ? -t.x.like(-value) : t.x.like(value);
}

// A bound stays within an integer dtype's own range.
Expr boundOf(Terms& t) { return constant(*t.x.program, isFloat(t.type) ? t.x.type() : t.type, t.real()); }

Expr predicate(Terms& t, Expr truth) {
  t.type = DType::Bool;
  return truth;
}

Expr scalarPower(Terms& t) {
  const double exponent = t.real();
  require(isFloat(t.type) || (exponent >= 0 && exponent == std::trunc(exponent)), Status::DType, "a power of ",
          exponent, " needs a float type, got ", t.type);
  return powerOf(t.x, exponent);
}

Expr equalToScalar(Terms& t) {
  const double value = t.real();
  if (isFloat(t.type)) return cast(equal(t.x, value), t.x.type());
  const bool possible =
      visitComputeType(t.type, [&]<class T>(T) { return static_cast<double>(convert<T>(value)) == value; });
  t.type = DType::F32;
  return possible ? cast(equal(t.x, value), DType::F32) : constant(*t.x.program, DType::F32, 0);
}

// max(x, 0) + log(1 + exp(-|x|)), with selects that keep it smooth at 0. The last term gives back what rounding
// 1 + u loses.
Expr softplus(Terms& t) {
  const Expr u = exp(select(t.x > 0, -t.x, t.x)), w = 1 + u;
  return select(t.x > 0, t.x, 0) + (log(w) + (u - (w - 1)) / w);
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
Expr geluGate(Expr x) {
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return sigmoid(x * (x * x * (kSlope * 0.044715) + kSlope));
}

// jax.lax.clamp gives no gradient to anything at a tie.
Expr clampForGradient(Terms& t) {
  const Expr low = t.x, x = t.y, high = t.z;
  return select(both(x < low, low < high), low, 0) + select(both(low < x, x < high), x, 0) + select(high < x, high, 0);
}

}  // namespace

Expr powerOf(Expr x, double exponent) {
  if (exponent == 0) return x.like(1);
  if (exponent == 1) return x;
  if (exponent == 2) return x * x;
  if (exponent == 3) return x * x * x;
  if (exponent == -1) return 1 / x;
  return pow(x, exponent);
}

Expr applyFormula(const Op& op, Sweep& sweep, std::span<const Tensor> inputs, Terms& terms) {
  const Formula& formula = *op.formula;
  const bool conditional = formula.domain == Formula::Conditional;
  require(!conditional || inputs[0].dtype == DType::Bool, Status::DType, "the predicate must be Bool, got ",
          inputs[0].dtype);
  if (formula.domain == Formula::Floats) needFloat(inputs[0]);
  const std::array values{&terms.x, &terms.y, &terms.z};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (i > 0 || !conditional) needSameDType(inputs[i], inputs.back());
    *values.at(i) = sweep.load(inputs[i].operand());
  }
  terms.type = inputs.back().dtype;
  return formula.value(terms);
}

#define OF_TERMS(...) [](Terms& t) { return __VA_ARGS__; }
#define ELEMENTWISE(name, domain, saved, ...)                                                     \
  constexpr Formula k##name##Formula{Formula::domain, __VA_ARGS__};                               \
  constinit const Op k##name {                                                                    \
    #name, Op::Primitive, runFormula, formulaGradient, saved, nullptr, nullptr, &k##name##Formula \
  }

ELEMENTWISE(Copy, Any, kSavesNothing, OF_TERMS(t.x));
ELEMENTWISE(Cast, Any, kSavesNothing, [](Terms& t) {
  t.type = t.dtype();
  return t.x.type() == computeType(t.type) ? t.x : cast(t.x, t.type);
});

ELEMENTWISE(Neg, Any, kSavesNothing, OF_TERMS(-t.x));
ELEMENTWISE(Abs, Any, kSavesInputs, OF_TERMS(abs(t.x)));
ELEMENTWISE(AbsUpward, Any, kSavesInputs, OF_TERMS(abs(t.x)), OF_TERMS(select(t.x >= 0, t.x, -t.x)));
ELEMENTWISE(Sign, Any, kSavesNothing, OF_TERMS(sign(t.x)));
ELEMENTWISE(Floor, Floats, kSavesNothing, OF_TERMS(compute(Code::Floor, t.x)));
ELEMENTWISE(Ceil, Floats, kSavesNothing, OF_TERMS(compute(Code::Ceil, t.x)));
ELEMENTWISE(Round, Floats, kSavesNothing, OF_TERMS(compute(Code::Round, t.x)));
ELEMENTWISE(Reciprocal, Floats, kSavesInputs, OF_TERMS(1 / t.x));
ELEMENTWISE(Sqrt, Floats, kSavesInputs, OF_TERMS(sqrt(t.x)));
// Adding zero turns -0 into +0, so that the slope is -Inf at both.
ELEMENTWISE(Rsqrt, Floats, kSavesInputs, OF_TERMS(1 / sqrt(t.x)), OF_TERMS(1 / sqrt(t.x + 0)));
ELEMENTWISE(Exp, Floats, kSavesInputs, OF_TERMS(exp(t.x)));
ELEMENTWISE(Log, Floats, kSavesInputs, OF_TERMS(log(t.x)));
ELEMENTWISE(Sin, Floats, kSavesInputs, OF_TERMS(sin(t.x)));
ELEMENTWISE(Cos, Floats, kSavesInputs, OF_TERMS(cos(t.x)));
ELEMENTWISE(Tan, Floats, kSavesInputs, OF_TERMS(sin(t.x) / cos(t.x)));
ELEMENTWISE(Tanh, Floats, kSavesInputs, OF_TERMS(tanh(t.x)));
ELEMENTWISE(Erf, Floats, kSavesInputs, OF_TERMS(erf(t.x)));
ELEMENTWISE(Sigmoid, Floats, kSavesInputs, OF_TERMS(sigmoid(t.x)));
ELEMENTWISE(ReLU, Any, kSavesInputs, OF_TERMS(select(t.x <= 0, 0, t.x)));
ELEMENTWISE(LeakyReLU, Floats, kSavesInputs, OF_TERMS(select(t.x > 0, t.x, t.x* t.real())));
ELEMENTWISE(Softplus, Floats, kSavesInputs, softplus);
ELEMENTWISE(GELU, Floats, kSavesInputs, OF_TERMS(t.x * 0.5 * (1 + erf(t.x * (std::numbers::sqrt2 / 2)))));
// The gate is flat long before the cube overflows, which would make its slope NaN.
ELEMENTWISE(GELUTanh, Floats, kSavesInputs, OF_TERMS(t.x* geluGate(t.x)),
            OF_TERMS(t.x* geluGate(atMost(atLeast(t.x, -64), 64))));
ELEMENTWISE(SiLU, Floats, kSavesInputs, OF_TERMS(t.x* sigmoid(t.x)));

ELEMENTWISE(Add, Any, kSavesNothing, OF_TERMS(t.x + t.y));
ELEMENTWISE(Sub, Any, kSavesNothing, OF_TERMS(t.x - t.y));
ELEMENTWISE(Mul, Any, kSavesInputs, OF_TERMS(t.x* t.y));
ELEMENTWISE(Div, Any, kSavesInputs, OF_TERMS(t.x / t.y));
ELEMENTWISE(Remainder, Any, kSavesInputs, OF_TERMS(t.x % t.y));
ELEMENTWISE(Power, Any, kSavesInputs, OF_TERMS(pow(t.x, t.y)));
ELEMENTWISE(Atan2, Floats, kSavesInputs, OF_TERMS(compute(Code::Atan2, t.x, t.y)));
ELEMENTWISE(Maximum, Any, kSavesInputs, OF_TERMS(max(t.x, t.y)));
ELEMENTWISE(Minimum, Any, kSavesInputs, OF_TERMS(min(t.x, t.y)));
ELEMENTWISE(BitAnd, Any, kSavesNothing, [](Terms& t) {
  require(!isFloat(t.type), Status::DType, "it needs integers, got ", t.type);
  return compute(Code::And, t.x, t.y);
});

ELEMENTWISE(Eq, Any, kSavesNothing, OF_TERMS(predicate(t, equal(t.x, t.y))));
ELEMENTWISE(Ne, Any, kSavesNothing, OF_TERMS(predicate(t, differ(t.x, t.y))));
ELEMENTWISE(Lt, Any, kSavesNothing, OF_TERMS(predicate(t, t.x < t.y)));
ELEMENTWISE(Le, Any, kSavesNothing, OF_TERMS(predicate(t, t.x <= t.y)));
ELEMENTWISE(Gt, Any, kSavesNothing, OF_TERMS(predicate(t, t.x > t.y)));
ELEMENTWISE(Ge, Any, kSavesNothing, OF_TERMS(predicate(t, t.x >= t.y)));
ELEMENTWISE(Select, Conditional, savesInput(0), OF_TERMS(select(t.x, t.y, t.z)));
ELEMENTWISE(ScaleWhere, Conditional, savesInput(0), OF_TERMS(select(t.x, t.y* t.real(), 0)));
ELEMENTWISE(Clamp, Any, kSavesInputs, OF_TERMS(min(max(t.y, t.x), t.z)), clampForGradient);

ELEMENTWISE(AddScalar, Any, kSavesNothing, OF_TERMS(t.x + operandOf(t)));
ELEMENTWISE(SubScalar, Any, kSavesNothing, OF_TERMS(t.x - operandOf(t)));
ELEMENTWISE(Scale, Any, kSavesNothing, OF_TERMS(t.x* operandOf(t)));
ELEMENTWISE(DivScalar, Any, kSavesNothing, OF_TERMS(t.x / operandOf(t)));
ELEMENTWISE(Pow, Any, kSavesInputs, scalarPower);
ELEMENTWISE(ClampMin, Any, kSavesInputs, OF_TERMS(max(t.x, boundOf(t))), OF_TERMS(select(t.x >= t.real(), t.x, 0)));
ELEMENTWISE(ClampMax, Any, kSavesInputs, OF_TERMS(min(t.x, boundOf(t))), OF_TERMS(select(t.x <= t.real(), t.x, 0)));

constexpr Formula kEqualFormula{Formula::Any, equalToScalar};
constinit const Op kEqual{.name = "Equal", .kind = Op::Opaque, .run = runFormula, .formula = &kEqualFormula};

}  // namespace scoria::ops
