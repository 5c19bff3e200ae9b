// Exp, log and the functions made of them. The built-in ones are too loose, and undefined at the edges.

// The high part has few enough bits for its product with any exponent to be exact.
const float kLn2High = 0.693145751953125;
const float kLn2Low = 1.4286068203094173e-6;

// A pair is an unevaluated sum x + y, with about twice the precision of a float.
precise vec2 exactSum(float a, float b) {
  const float sum = a + b;
  const float fromB = sum - a;
  return vec2(sum, (a - (sum - fromB)) + (b - fromB));
}

precise vec2 halves(float x) {
  const float high = uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u);
  return vec2(high, x - high);
}

// Vulkan's fma need not be fused, so the factors are split instead.
precise vec2 exactProduct(float a, float b) {
  const vec2 u = halves(a);
  const vec2 v = halves(b);
  const float product = a * b;
  return vec2(product, (((u.x * v.x - product) + u.x * v.y) + u.y * v.x) + u.y * v.y);
}

precise vec2 addPairs(vec2 a, vec2 b) {
  const vec2 sum = exactSum(a.x, b.x);
  precise float low = sum.y + (a.y + b.y);
  return exactSum(sum.x, low);
}

precise vec2 multiplyPairs(vec2 a, vec2 b) {
  const vec2 product = exactProduct(a.x, b.x);
  return vec2(product.x, product.y + (a.x * b.y + a.y * b.x));
}

// Accurate enough before its last rounding that a power which is a float comes out exactly.
precise float expOfPair(vec2 x) {
  if (x.x > 89.0) return uintBitsToFloat(kInfinityBits);
  if (x.x < -104.0) return 0.0;
  const float doublings = roundEven(x.x * 1.4426950408889634);
  precise float high = x.x - doublings * kLn2High;
  precise float low = x.y - doublings * kLn2Low;
  const float r = high + low;
  const float tail = 1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040 + r * (1.0 / 40320)));
  const float curve = r * r * (0.5 + r * (1.0 / 6 + r * (1.0 / 24 + r * tail)));
  const float lead = 1.0 + high;
  const float scaled = lead + (((high - (lead - 1.0)) + low) + curve);
  const int k = int(doublings);
  return scaled * powerOfTwo(k >> 1) * powerOfTwo(k - (k >> 1));
}

float exponential(float x) { return isNaN(x) ? x : expOfPair(vec2(x, 0.0)); }

// Writes a positive finite number as (1 + x) * 2^y, with 1 + x between sqrt(1/2) and sqrt(2).
precise vec2 splitAroundOne(uint magnitude) {
  const Unpacked parts = unpackFinite(magnitude);
  const int carry = int(parts.mantissa > 0xb504f3u);
  return vec2(float(parts.mantissa) * powerOfTwo(-23 - carry) - 1.0, float(parts.exponent + carry));
}

// With s = f / (2 + f), log(1 + f) = 2s + 2s^3/3 + ..., and 2s = f - s*f keeps the quotient's error small.
precise float logarithm(float x) {
  const uint bits = floatBitsToUint(x);
  if (magnitudeOf(x) == 0) return withSign(kInfinityBits, kSignBit);
  if (bits >= kInfinityBits) return bits == kInfinityBits ? x : notANumber();
  const vec2 parts = splitAroundOne(bits);
  const float f = parts.x;
  const float s = f / (2.0 + f);
  const float z = s * s;
  const float series = z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9))));
  return parts.y * kLn2High + (f - (s * (f - series) - parts.y * kLn2Low));
}

precise vec2 logAsPair(uint magnitude) {
  const vec2 parts = splitAroundOne(magnitude);
  const float f = parts.x;
  const vec2 bottom = exactSum(2.0, f);
  const float guess = f / bottom.x;
  const vec2 back = multiplyPairs(vec2(guess, 0.0), bottom);
  const vec2 s = vec2(guess, ((f - back.x) - back.y) / bottom.x);
  const vec2 z = multiplyPairs(s, s);
  precise float tail = z.x * (2.0 / 5 + z.x * (2.0 / 7 + z.x * (2.0 / 9 + z.x * (2.0 / 11 + z.x * (2.0 / 13)))));
  const vec2 twoThirds = vec2(0.6666666865348816, -1.9868214925130207e-8);
  const vec2 series = addPairs(vec2(2.0, 0.0), multiplyPairs(z, addPairs(twoThirds, vec2(tail, 0.0))));
  precise vec2 octaves = parts.y * vec2(kLn2High, kLn2Low);
  return addPairs(octaves, multiplyPairs(s, series));
}

precise float power(float x, float y) {
  const uint base = magnitudeOf(x);
  if (magnitudeOf(y) == 0 || floatBitsToUint(x) == kOneBits) return 1.0;
  if (isNaN(x) || isNaN(y)) return notANumber();
  if (y == 2.0) return x * x;

  const bool whole = magnitudeOf(roundAway(y)) == magnitudeOf(y);
  const bool odd = whole && magnitudeOf(y) < 0x4b800000u && (int(y) & 1) != 0;
  const uint signBit = odd ? signOf(x) : 0;
  if (base == 0 || base == kInfinityBits) {
    return withSign((base == 0) == (signOf(y) != 0) ? kInfinityBits : 0, signBit);
  }
  if (signOf(x) != 0 && !whole) return notANumber();
  // Past this bound every base but 1 overflows or underflows.
  const float bounded = withSign(min(magnitudeOf(y), floatBitsToUint(1e12)), signOf(y));
  return withSign(floatBitsToUint(expOfPair(multiplyPairs(logAsPair(base), vec2(bounded, 0.0)))), signBit);
}

precise float hyperbolicTangent(float x) {
  if (isNaN(x) || magnitudeOf(x) < floatBitsToUint(1e-4)) return x;
  const float size = uintBitsToFloat(min(magnitudeOf(x), floatBitsToUint(10.0)));
  const float z = size * size;
  // Five levels of Lambert's continued fraction.
  precise float near = size - size * (z * (315.0 + 14.0 * z) / (945.0 + z * (420.0 + 15.0 * z)));
  precise float far = 1.0 - 2.0 / (expOfPair(vec2(2.0 * size, 0.0)) + 1.0);
  return withSign(floatBitsToUint(size < 0.75 ? near : far), signOf(x));
}

precise float sigmoid(float x) {
  const float small = exponential(withSign(magnitudeOf(x), kSignBit));
  precise float bottom = 1.0 + small;
  return divide(signOf(x) != 0 ? small : 1.0, bottom);
}

precise float errorFunction(float x) {
  if (isNaN(x) || magnitudeOf(x) == 0) return x;
  // Here the series would pass through subnormal numbers, which a device may flush.
  if (magnitudeOf(x) < floatBitsToUint(1e-30)) {
    const Unpacked parts = unpackFinite(magnitudeOf(x));
    return withSign(packNearest(uint(float(parts.mantissa) * (64 * 1.1283791670955126)), parts.exponent - 29), signOf(x));
  }
  const float size = uintBitsToFloat(min(magnitudeOf(x), floatBitsToUint(4.0)));
  if (size < 1.0) {
    const float z = size * size;
    const float tail = 1.0 / 9360 - z * (1.0 / 75600 - z * (1.0 / 685440 - z * (1.0 / 6894720 - z / 76204800)));
    const float series = 1.0 / 3 - z * (1.0 / 10 - z * (1.0 / 42 - z * (1.0 / 216 - z * (1.0 / 1320 - z * tail))));
    return x + x * (0.12837916709551257 - 1.1283791670955126 * (z * series));
  }
  // Interpolates log(erfc(1 + t)) at the Chebyshev nodes of [0, 3].
  const float t = size - 1.0;
  const float tail = 0.000336385926 + t * (-3.84546421e-05 + t * (2.63924322e-06 + t * -7.58268205e-08));
  const float middle = -0.0415904572 + t * (0.0101048603 + t * (-0.00208173208 + t * tail));
  precise float logTail = -1.8496055 + t * (-2.63896807 + t * (-0.843100849 + t * middle));
  precise float result = 1.0 - expOfPair(vec2(logTail, 0.0));
  return withSign(floatBitsToUint(result), signOf(x));
}
