// The exact float operations. Vulkan leaves their special values and rounding open, so they work on the bits.
const uint kSignBit = 0x80000000u;
const uint kInfinityBits = 0x7f800000u;
const uint kNaNBits = 0x7fc00000u;
const uint kOneBits = 0x3f800000u;

uint magnitudeOf(float x) { return floatBitsToUint(x) & ~kSignBit; }
uint signOf(float x) { return floatBitsToUint(x) & kSignBit; }
bool isNaN(float x) { return magnitudeOf(x) > kInfinityBits; }
float withSign(uint magnitude, uint signBit) { return uintBitsToFloat(magnitude | signBit); }
float notANumber() { return uintBitsToFloat(kNaNBits); }
float powerOfTwo(int exponent) { return uintBitsToFloat(uint(exponent + 127) << 23); }

// An integer that orders like the float, with the two zeros equal.
int rankOf(float x) { return signOf(x) != 0 ? -int(magnitudeOf(x)) : int(magnitudeOf(x)); }

// The number mantissa * 2^(exponent-23), with bit 23 of the mantissa set.
struct Unpacked {
  uint mantissa;
  int exponent;
};

Unpacked unpackFinite(uint magnitude) {
  const int shift = max(23 - findMSB(magnitude), 0);
  return Unpacked((magnitude << shift & 0x7fffffu) | 0x800000u, max(int(magnitude >> 23), 1) - 127 - shift);
}

// Rounds to nearest even. The count is from 1 to 31, and the bits are below 2^31.
uint dropBits(uint bits, int count) { return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count; }

// The float nearest to mantissa * 2^scale, for a mantissa from 1 to 2^31-1.
uint packNearest(uint mantissa, int scale) {
  const int top = findMSB(mantissa);
  const int exponent = top + scale;
  if (exponent < -150) return 0;
  if (exponent > 127) return kInfinityBits;
  return (uint(max(exponent + 126, 0)) << 23) + dropBits(mantissa << (30 - top), 7 + max(-126 - exponent, 0));
}

// Correctly rounded: the device's quotient is only a guess, which the integer remainder puts right.
float divide(float x, float y) {
  const uint a = magnitudeOf(x);
  const uint b = magnitudeOf(y);
  const uint signBit = signOf(x) ^ signOf(y);
  if (max(a, b) > kInfinityBits || (a == b && (a == 0 || a == kInfinityBits))) return notANumber();
  if (a == kInfinityBits || b == 0) return withSign(kInfinityBits, signBit);
  if (a == 0 || b == kInfinityBits) return withSign(0, signBit);

  const Unpacked top = unpackFinite(a);
  const Unpacked bottom = unpackFinite(b);
  const int divisor = int(bottom.mantissa);
  const float reciprocal = 1.0 / float(divisor);
  int quotient = int(float(top.mantissa) * reciprocal * powerOfTwo(25));
  quotient += int(roundEven(float(int(top.mantissa << 25) - quotient * divisor) * reciprocal));
  const int rest = int(top.mantissa << 25) - quotient * divisor;
  return withSign(packNearest(uint(2 * quotient + sign(rest)), top.exponent - bottom.exponent - 26), signBit);
}

// Correctly rounded, in the same way.
float squareRoot(float x) {
  const uint bits = floatBitsToUint(x);
  // By ranges, since a compiler may turn a test for zero into a float one, which takes subnormal numbers for zero.
  if (bits - 1 >= kInfinityBits - 1) return bits > kSignBit ? notANumber() : x;

  const Unpacked parts = unpackFinite(bits);
  const int square = int(parts.mantissa << (parts.exponent & 1));
  const float guess = sqrt(float(square) * powerOfTwo(25));
  int root = int(guess);
  root += int(roundEven(float((square << 25) - root * root) * 0.5 / guess));
  const int rest = (square << 25) - root * root;
  return uintBitsToFloat(packNearest(uint(2 * root + sign(rest)), (parts.exponent >> 1) - 25));
}

// C's fmod, by long division.
float floatRemainder(float x, float y) {
  const uint a = magnitudeOf(x);
  const uint b = magnitudeOf(y);
  if (a >= kInfinityBits || b > kInfinityBits || b == 0) return notANumber();
  if (a < b) return x;

  const Unpacked top = unpackFinite(a);
  const Unpacked bottom = unpackFinite(b);
  uint rest = top.mantissa % bottom.mantissa;
  for (int gap = top.exponent - bottom.exponent; gap > 0; gap -= 8) rest = (rest << min(gap, 8)) % bottom.mantissa;
  return withSign(rest == 0 ? 0 : packNearest(rest, bottom.exponent - 23), signOf(x));
}

// Rounds the magnitude up if its fraction is at least the threshold, whose bits are given.
precise float roundMagnitude(float x, uint threshold) {
  if (magnitudeOf(x) >= 0x4b000000u) return x;
  const float whole = trunc(abs(x));
  precise float fraction = abs(x) - whole;
  const bool up = magnitudeOf(magnitudeOf(x) < kOneBits ? x : fraction) >= threshold;
  return withSign(magnitudeOf(up ? whole + 1.0 : whole), signOf(x));
}

float roundDown(float x) { return roundMagnitude(x, signOf(x) != 0 ? 1 : kOneBits); }
float roundUp(float x) { return roundMagnitude(x, signOf(x) != 0 ? kOneBits : 1); }
float roundAway(float x) { return roundMagnitude(x, floatBitsToUint(0.5)); }

float halfToFloat(uint bits) {
  const uint size = bits & 0x7fffu;
  const uint normal = (size << 13) + (size >= 0x7c00u ? 0x70000000u : 0x38000000u);
  return withSign(size < 0x400u ? floatBitsToUint(float(size) * powerOfTwo(-24)) : normal, (bits & 0x8000u) << 16);
}

uint floatToHalf(float x) {
  const uint size = magnitudeOf(x);
  uint bits = 0;
  if (size >= 0x47800000u) bits = size > kInfinityBits ? 0x7e00u : 0x7c00u;
  else if (size >= 0x38800000u) bits = dropBits(size - 0x38000000u, 13);
  else if (size >= 0x33000000u) bits = dropBits((size & 0x7fffffu) | 0x800000u, 126 - int(size >> 23));
  return bits | signOf(x) >> 16;
}

uint floatToBrain(float x) {
  return isNaN(x) ? floatBitsToUint(x) >> 16 | 0x40u : dropBits(magnitudeOf(x), 16) | signOf(x) >> 16;
}
