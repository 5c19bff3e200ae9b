// Vulkan bounds the error of sin and cos only between -pi and pi, and loosely.

// The binary fraction of 2/pi, after a word of zeros.
const uint kTwoOverPi[8] = {0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u,
                            0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu};

uint twoOverPiFrom(int bit) {
  const int shift = bit & 31;
  return kTwoOverPi[bit >> 5] << shift | kTwoOverPi[(bit >> 5) + 1] >> 1 >> (31 - shift);
}

// Payne and Hanek's reduction: only 96 bits of 2/pi matter, since earlier ones add whole turns.
// Returns an angle within pi/4 of zero.
precise float removeQuarterTurns(uint magnitude, out uint quarters) {
  quarters = 0;
  if (magnitude <= floatBitsToUint(0.785398)) return uintBitsToFloat(magnitude);
  const Unpacked parts = unpackFinite(magnitude);
  const int first = parts.exponent + 7;
  const uint64_t turns = (uint64_t(parts.mantissa * twoOverPiFrom(first)) << 32) +
                         uint64_t(parts.mantissa) * twoOverPiFrom(first + 32) +
                         multiplyHigh(parts.mantissa, twoOverPiFrom(first + 64));
  quarters = uint((turns + (1ul << 61)) >> 62);
  const int64_t fraction = int64_t(turns << 2);
  const uint64_t size = uint64_t(fraction < 0 ? -fraction : fraction);
  const int zeros = 31 - findMSB(uint(size >> 32));
  const uint quarterPi = 0xc90fdaa2u;
  const float angle = float(multiplyHigh(uint(size << zeros >> 32), quarterPi)) * powerOfTwo(-31 - zeros);
  return fraction < 0 ? -angle : angle;
}

// The sine of the magnitude plus some quarter turns.
precise float shiftedSine(uint magnitude, uint shift) {
  if (magnitude >= kInfinityBits) return notANumber();
  uint quarters;
  const float r = removeQuarterTurns(magnitude, quarters);
  quarters += shift;
  const float z = r * r;
  const float odd = r - r * z * (1.0 / 6 - z * (1.0 / 120 - z * (1.0 / 5040 - z * (1.0 / 362880))));
  const float even = 1.0 - z * (0.5 - z * (1.0 / 24 - z * (1.0 / 720 - z * (1.0 / 40320 - z * (1.0 / 3628800)))));
  const float value = (quarters & 1) != 0 ? even : odd;
  return (quarters & 2) != 0 ? -value : value;
}

float sine(float x) {
  return magnitudeOf(x) < floatBitsToUint(1e-4) ? x : shiftedSine(magnitudeOf(x), signOf(x) != 0 ? 2 : 0);
}

float cosine(float x) { return shiftedSine(magnitudeOf(x), 1); }

// For a ratio from 0 to 1. The series starts from the nearest of 0, 1/2 and 1, whose angles are known.
precise float arcTangent(float ratio) {
  if (ratio < 1e-4) return ratio;
  const float centre = ratio < 0.4375 ? 0.0 : ratio < 0.75 ? 0.5 : 1.0;
  const vec2 known = centre == 0.5 ? vec2(0.46364760398864746, 5.0121587e-9)
                                   : centre * vec2(0.7853981852531433, -2.1855695e-8);
  precise float top = ratio - centre;
  precise float bottom = 1.0 + ratio * centre;
  const float t = divide(top, bottom);
  const float z = t * t;
  const float tail = 1.0 / 11 - z * (1.0 / 13 - z * (1.0 / 15 - z * (1.0 / 17 - z * (1.0 / 19))));
  const float series = z * (1.0 / 3 - z * (1.0 / 5 - z * (1.0 / 7 - z * (1.0 / 9 - z * tail))));
  return known.x + (t - (t * series - known.y));
}

precise float angleOf(float y, float x) {
  if (isNaN(x) || isNaN(y)) return notANumber();
  const uint small = min(magnitudeOf(x), magnitudeOf(y));
  const uint large = max(magnitudeOf(x), magnitudeOf(y));
  const float ratio = small == large ? float(large != 0) : divide(uintBitsToFloat(small), uintBitsToFloat(large));
  precise float angle = arcTangent(ratio);
  const vec2 halfPi = vec2(1.5707963705062866, -4.371139e-8);
  if (magnitudeOf(y) > magnitudeOf(x)) angle = halfPi.x + (halfPi.y + (signOf(x) != 0 ? angle : -angle));
  else if (signOf(x) != 0) angle = 2.0 * halfPi.x + (2.0 * halfPi.y - angle);
  return withSign(floatBitsToUint(angle), signOf(y));
}
