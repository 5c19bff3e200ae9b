// Arithmetic on values of any compute type.
#include "float.glsl"
#include "element.glsl"

// The numbering of Combiner.
const uint kAdd = 0, kMul = 1, kMax = 2, kMin = 3, kSet = 4;

uvec2 add(uint type, uvec2 a, uvec2 b) {
  precise float sum = asFloat(a) + asFloat(b);
  if (isFloat(type)) return ofFloat(sum);
  return isLong(type) ? ofLong(asLong(a) + asLong(b)) : ofWord(a.x + b.x);
}

uvec2 multiply(uint type, uvec2 a, uvec2 b) {
  precise float product = asFloat(a) * asFloat(b);
  if (isFloat(type)) return ofFloat(product);
  return isLong(type) ? ofLong(asLong(a) * asLong(b)) : ofWord(a.x * b.x);
}

uvec2 negate(uint type, uvec2 a) {
  if (isFloat(type)) return ofWord(a.x ^ kSignBit);
  return isLong(type) ? ofLong(0ul - asLong(a)) : ofWord(0u - a.x);
}

uvec2 absolute(uint type, uvec2 a) { return isNegative(type, a) ? negate(type, a) : a; }

bool isUnordered(uint type, uvec2 a, uvec2 b) { return isFloat(type) && (isNaN(asFloat(a)) || isNaN(asFloat(b))); }

bool isEqual(uint type, uvec2 a, uvec2 b) {
  if (isFloat(type)) return !isUnordered(type, a, b) && rankOf(asFloat(a)) == rankOf(asFloat(b));
  return isLong(type) ? a == b : a.x == b.x;
}

bool isLess(uint type, uvec2 a, uvec2 b) {
  if (isFloat(type)) return !isUnordered(type, a, b) && rankOf(asFloat(a)) < rankOf(asFloat(b));
  if (isLong(type)) return isSigned(type) ? int64_t(asLong(a)) < int64_t(asLong(b)) : asLong(a) < asLong(b);
  return isSigned(type) ? int(a.x) < int(b.x) : a.x < b.x;
}

// NaN wins, and -0 is below +0.
uvec2 extreme(uint type, bool largest, uvec2 a, uvec2 b) {
  if (!isFloat(type)) return isLess(type, a, b) == largest ? b : a;
  if (isUnordered(type, a, b)) return isNaN(asFloat(a)) ? a : b;
  const bool less = rankOf(asFloat(a)) - int(a.x >> 31) < rankOf(asFloat(b)) - int(b.x >> 31);
  return less == largest ? b : a;
}

uvec2 combine(uint combiner, uint type, uvec2 a, uvec2 b) {
  if (combiner == kAdd) return add(type, a, b);
  if (combiner == kMul) return multiply(type, a, b);
  return combiner == kSet ? b : extreme(type, combiner == kMax, a, b);
}

// Dividing magnitudes avoids every case that SPIR-V leaves undefined, MIN / -1 among them.
uvec2 integerQuotient(uint type, uvec2 a, uvec2 b) {
  if (isZero(type, b)) return uvec2(~0u);
  const uvec2 top = absolute(type, a);
  const uvec2 bottom = absolute(type, b);
  const uvec2 size = isLong(type) ? ofLong(asLong(top) / asLong(bottom)) : ofWord(top.x / bottom.x);
  return isNegative(type, a) != isNegative(type, b) ? negate(type, size) : size;
}

uvec2 integerRemainder(uint type, uvec2 a, uvec2 b) {
  return add(type, a, negate(type, multiply(type, integerQuotient(type, a, b), b)));
}

uvec2 integerPower(uint type, uvec2 base, uvec2 exponent) {
  const uvec2 one = ofWord(1);
  if (isNegative(type, exponent)) {
    if (!isEqual(type, absolute(type, base), one)) return uvec2(0);
    return (exponent.x & 1) != 0 ? base : one;
  }
  uvec2 result = one;
  for (uint64_t rest = asLong(extendToLong(type, exponent)); rest != 0; rest >>= 1) {
    if ((uint(rest) & 1) != 0) result = multiply(type, result, base);
    base = multiply(type, base, base);
  }
  return result;
}
