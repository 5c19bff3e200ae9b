// Elements of any dtype, by the rules of base/element.h. A value is a uvec2 that holds the bits of its compute type.
// Types are always constants, so the driver keeps one branch of each function.
#include "dtypes.glsl"

bool isFloat(uint type) { return type >= kF16; }
bool isSigned(uint type) { return type >= kI8; }
bool isLong(uint type) { return type == kU64 || type == kI64; }

int sizeOf(uint type) { return 1 << (kDTypeSizeLogs >> 2 * type & 3); }

uint computeType(uint type) {
  if (sizeOf(type) >= 4) return type;
  return isFloat(type) ? kF32 : isSigned(type) ? kI32 : kU32;
}

float asFloat(uvec2 value) { return uintBitsToFloat(value.x); }
uint64_t asLong(uvec2 value) { return packUint2x32(value); }
uvec2 ofWord(uint word) { return uvec2(word, 0); }
uvec2 ofFloat(float x) { return ofWord(floatBitsToUint(x)); }
uvec2 ofLong(uint64_t x) { return unpackUint2x32(x); }
uvec2 ofBool(bool x) { return ofWord(uint(x)); }

bool isZero(uint type, uvec2 value) {
  if (isFloat(type)) return magnitudeOf(asFloat(value)) == 0;
  return value.x == 0 && (!isLong(type) || value.y == 0);
}

bool isNegative(uint type, uvec2 value) { return isSigned(type) && int(isLong(type) ? value.y : value.x) < 0; }

// From the stored bits, of which the high ones may be anything.
uvec2 widen(uint type, uvec2 bits) {
  if (type == kBool) return ofBool(bits.x != 0);
  if (type == kF16) return ofFloat(halfToFloat(bits.x));
  if (type == kBF16) return ofWord(bits.x << 16);
  if (sizeOf(type) >= 4) return bits;
  const int spare = 32 - 8 * sizeOf(type);
  return ofWord(isSigned(type) ? uint(int(bits.x << spare) >> spare) : bits.x << spare >> spare);
}

uvec2 narrow(uint type, uvec2 value) {
  if (type == kBool) return ofBool(value.x != 0);
  if (type == kF16) return ofWord(floatToHalf(asFloat(value)));
  if (type == kBF16) return ofWord(floatToBrain(asFloat(value)));
  return value;
}

uvec2 loadElement(uint type, uint64_t base, uint index) {
  const int size = sizeOf(type);
  const uint64_t address = locate(base, index, size);
  if (size == 8) return Bits64(address).bits;
  if (size == 4) return ofWord(Bits32(address).bits);
  if (size == 2) return widen(type, ofWord(uint(Bits16(address).bits)));
  return widen(type, ofWord(uint(Bits8(address).bits)));
}

void storeElement(uint type, uint64_t base, uint index, uvec2 value) {
  const int size = sizeOf(type);
  const uint64_t address = locate(base, index, size);
  const uvec2 bits = narrow(type, value);
  if (size == 8) Bits64(address).bits = bits;
  else if (size == 4) Bits32(address).bits = bits.x;
  else if (size == 2) Bits16(address).bits = uint16_t(bits.x);
  else Bits8(address).bits = uint8_t(bits.x);
}

// The values of four neighbouring elements. In memory they must be aligned to their joint size, or to 16 bytes.
struct Four {
  uvec2 x, y, z, w;
};

Four widenWords(uint type, uvec4 bits) {
  return Four(widen(type, ofWord(bits.x)), widen(type, ofWord(bits.y)), widen(type, ofWord(bits.z)),
              widen(type, ofWord(bits.w)));
}

Four loadFour(uint type, uint64_t base, uint index) {
  const int size = sizeOf(type);
  const uint64_t address = locate(base, index, size);
  if (size == 8) {
    const uvec4 low = Bits128(address).bits;
    const uvec4 high = Bits128(address + 16).bits;
    return Four(low.xy, low.zw, high.xy, high.zw);
  }
  uvec4 bits;
  if (size == 4) bits = Bits128(address).bits;
  else if (size == 2) bits = Bits64(address).bits.xxyy >> uvec4(0, 16, 0, 16) & 0xffffu;
  else bits = uvec4(Bits32(address).bits) >> uvec4(0, 8, 16, 24) & 0xffu;
  return widenWords(type, bits);
}

// Of F16 or BF16. A NaN's bits are not kept, so F16 is widened by the device's own instruction.
vec4 widenHalves(const uint type, uvec2 bits) {
  if (type == kF16) return vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y));
  return uintBitsToFloat(bits.xxyy << uvec4(16, 0, 16, 0) & 0xffff0000u);
}

vec4 loadFourFloats(const uint type, uint64_t address) {
  return type == kF32 ? uintBitsToFloat(Bits128(address).bits) : widenHalves(type, Bits64(address).bits);
}

void storeFour(uint type, uint64_t base, uint index, Four four) {
  const int size = sizeOf(type);
  const uint64_t address = locate(base, index, size);
  if (size == 8) {
    Bits128(address).bits = uvec4(four.x, four.y);
    Bits128(address + 16).bits = uvec4(four.z, four.w);
    return;
  }
  const uvec4 all = uvec4(narrow(type, four.x).x, narrow(type, four.y).x, narrow(type, four.z).x, narrow(type, four.w).x);
  const uvec4 bits = all & ~0u >> (32 - 8 * size);
  if (size == 4) Bits128(address).bits = bits;
  else if (size == 2) Bits64(address).bits = bits.xz | bits.yw << 16;
  else Bits32(address).bits = bits.x | bits.y << 8 | bits.z << 16 | bits.w << 24;
}

uvec2 extendToLong(uint type, uvec2 value) {
  return isLong(type) ? value : uvec2(value.x, isNegative(type, value) ? ~0u : 0u);
}

float integerToFloat(uint type, uvec2 value) {
  if (!isLong(type)) return isSigned(type) ? float(int(value.x)) : float(value.x);
  const bool negative = isNegative(type, value);
  const uint64_t size = negative ? 0ul - asLong(value) : asLong(value);
  if (size == 0) return 0.0;
  // The lowest kept bit stands for all that are dropped, so there is one rounding.
  const int dropped = findMSB(uint(size >> 32)) + 2;
  const int shift = size >> 31 == 0 ? 0 : dropped;
  const uint kept = uint(size >> shift) | uint(size >> shift << shift != size);
  return withSign(packNearest(kept, shift), negative ? kSignBit : 0);
}

uvec2 floatToInteger(uint type, float x) {
  const bool negative = signOf(x) != 0;
  if (isNaN(x) || magnitudeOf(x) < kOneBits || (negative && !isSigned(type))) return uvec2(0);
  const int digits = 8 * sizeOf(type) - int(isSigned(type));
  const uint64_t largest = ~0ul >> (64 - digits);
  if (magnitudeOf(x) >= floatBitsToUint(powerOfTwo(digits))) return ofLong(negative ? ~largest : largest);
  if (!isLong(type)) return ofWord(isSigned(type) ? uint(int(x)) : uint(x));
  const Unpacked parts = unpackFinite(magnitudeOf(x));
  const uint64_t size = uint64_t(parts.mantissa) << 40 >> (63 - parts.exponent);
  return ofLong(negative ? 0ul - size : size);
}

// From a compute type to any dtype, held in that dtype's compute type.
uvec2 convert(uint to, uint from, uvec2 value) {
  if (to == kBool) return ofBool(!isZero(from, value));
  if (isFloat(to)) return widen(to, narrow(to, isFloat(from) ? value : ofFloat(integerToFloat(from, value))));
  return widen(to, isFloat(from) ? floatToInteger(to, asFloat(value)) : extendToLong(from, value));
}
