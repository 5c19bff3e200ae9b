// One function for each Code. When a pipeline is made, the linker fills program() with calls to them.
// The including shader's parameters end with `uint sweep[]`: a Divisor for each axis, then operands and scalars.
#include "arithmetic.glsl"
#include "exponential.glsl"
#include "trigonometry.glsl"

layout(constant_id = 0) const int kRank = 1;

uint coordinates[8];

// Sets the coordinates along axes first to last-1 from a row-major position over them. The sweep's axes start at `axes`.
void moveAlong(uint axes, uint position, const int first, const int last) {
  [[unroll]] for (int axis = last - 1; axis > first; --axis) {
    const uint at = axes + 3 * axis;
    coordinates[axis] = peel(position, Divisor(p.sweep[at], p.sweep[at + 1], p.sweep[at + 2]));
  }
  if (first < last) coordinates[first & 7] = position;
}

void moveTo(uint position, const int first, const int last) { moveAlong(0, position, first, last); }

// An operand's record: its address (or, without a buffer, its offset), its strides, then a picked extent and stride.
uint64_t baseOf(uint record) { return packUint2x32(uvec2(p.sweep[record], p.sweep[record + 1])); }

uint offsetIn(uint record) {
  uint offset = 0;
  [[unroll]] for (int axis = 0; axis < kRank; ++axis) offset += coordinates[axis] * p.sweep[record + 2 + axis];
  return offset;
}

// `type` is the operand's dtype for an op on memory, and the target for a cast. Otherwise it is the compute type of
// the arguments. `aux` is the position of a record or scalar, or the type that a cast comes from.
#define SIGNATURE(Type, name) Type name(const uint type, const uint aux, const Type a, const Type b, const Type c)

#ifdef WIDE
// A value is that of four neighbours along the last axis, and each op runs on them in turn.
#define Value Four
#define NO_VALUE Four(uvec2(0), uvec2(0), uvec2(0), uvec2(0))
const uint kWidth = 4;
const int kLast = (kRank - 1) & 7;

#define AT(name, member) four.member = name##Once(type, aux, a.member, b.member, c.member), ++coordinates[kLast]
#define OP(name)                                        \
  SIGNATURE(uvec2, name##Once);                         \
  SIGNATURE(Four, name) {                               \
    Four four;                                          \
    AT(name, x), AT(name, y), AT(name, z), AT(name, w); \
    coordinates[kLast] -= 4;                            \
    return four;                                        \
  }                                                     \
  SIGNATURE(uvec2, name##Once)

SIGNATURE(Four, opLoadPacked) { return loadFour(type, baseOf(aux), offsetIn(aux)); }
SIGNATURE(Four, opStorePacked) {
  storeFour(type, baseOf(aux), offsetIn(aux), a);
  return a;
}
#else
#define Value uvec2
#define NO_VALUE uvec2(0)
const uint kWidth = 1;
#define OP(name) SIGNATURE(uvec2, name)
#endif

OP(opLoad) { return loadElement(type, baseOf(aux), offsetIn(aux)); }
OP(opPick) {
  if (a.x >= p.sweep[aux + 2 + kRank]) return b;
  return loadElement(type, baseOf(aux), offsetIn(aux) + a.x * p.sweep[aux + 3 + kRank]);
}
OP(opIndex) { return ofWord(p.sweep[aux] + offsetIn(aux)); }
OP(opScalar) { return uvec2(p.sweep[aux], p.sweep[aux + 1]); }
// Arguments that a code does not take hold the product. A paired GEMM's second F32 product is in the upper word.
OP(opProduct) { return aux == 0 ? a : a.yx; }
OP(opStore) {
  storeElement(type, baseOf(aux), offsetIn(aux), a);
  return a;
}
OP(opCast) { return convert(type, aux, a); }

OP(opNeg) { return negate(type, a); }
OP(opAbs) { return absolute(type, a); }
OP(opSign) {
  if (isZero(type, a) || isUnordered(type, a, a)) return a;
  const uvec2 one = ofWord(isFloat(type) ? kOneBits : 1);
  return isNegative(type, a) ? negate(type, one) : one;
}
OP(opFloor) { return ofFloat(roundDown(asFloat(a))); }
OP(opCeil) { return ofFloat(roundUp(asFloat(a))); }
OP(opRound) { return ofFloat(roundAway(asFloat(a))); }
OP(opSqrt) { return ofFloat(squareRoot(asFloat(a))); }
OP(opExp) { return ofFloat(exponential(asFloat(a))); }
OP(opLog) { return ofFloat(logarithm(asFloat(a))); }
OP(opTanh) { return ofFloat(hyperbolicTangent(asFloat(a))); }
OP(opSigmoid) { return ofFloat(sigmoid(asFloat(a))); }
OP(opErf) { return ofFloat(errorFunction(asFloat(a))); }
OP(opSin) { return ofFloat(sine(asFloat(a))); }
OP(opCos) { return ofFloat(cosine(asFloat(a))); }

OP(opAdd) { return add(type, a, b); }
OP(opSub) { return add(type, a, negate(type, b)); }
OP(opMul) { return multiply(type, a, b); }
OP(opDiv) { return isFloat(type) ? ofFloat(divide(asFloat(a), asFloat(b))) : integerQuotient(type, a, b); }
OP(opRem) { return isFloat(type) ? ofFloat(floatRemainder(asFloat(a), asFloat(b))) : integerRemainder(type, a, b); }
OP(opPow) { return isFloat(type) ? ofFloat(power(asFloat(a), asFloat(b))) : integerPower(type, a, b); }
OP(opAtan2) { return ofFloat(angleOf(asFloat(a), asFloat(b))); }
OP(opMax) { return extreme(type, true, a, b); }
OP(opMin) { return extreme(type, false, a, b); }
OP(opAnd) { return a & b; }
OP(opEq) { return ofBool(isEqual(type, a, b)); }
OP(opNe) { return ofBool(!isEqual(type, a, b)); }
OP(opLt) { return ofBool(isLess(type, a, b)); }
OP(opLe) { return ofBool(isLess(type, a, b) || isEqual(type, a, b)); }
OP(opSelect) { return a.x != 0 ? b : c; }

// Runs the program at the current coordinates and returns its result.
Value program(const Value product) { return product; }
