// Decodes quantised weights where they lie. A format is always a constant, so the driver keeps one decoder.
#include "formats.glsl"

// Nothing writes blocks, so a compiler may share and hoist these loads.
#define FIXED(bytes) layout(buffer_reference, std430, buffer_reference_align = bytes) restrict readonly buffer
FIXED(1) Fixed8 { uint8_t bits; };
FIXED(2) Fixed16 { uint16_t bits; };
FIXED(4) Fixed32 { uint bits; };
FIXED(16) Fixed128 { uvec4 bits; };

// In every format, this many neighbours share a scale, and their bits lie at the same place in neighbouring bytes.
const uint kRunLength = 16;
// Every block is a whole number of these.
const uint kStrandLength = 32;

// A weight is scale * level + offset, and its code, a byte here, stands for the level.
struct Run {
  uvec4 codes;
  float scale;
  float offset;
};

// The block that is being decoded, and the place and length, 4 or 16, of the weights that are wanted from it.
uint64_t block;
int blockBytes;
uint strandInBlock;
uint firstInBlock;
uint wantedWeights;

uint byteAt(uint place) { return uint(Fixed8(block + place).bits); }

// Not the device's own conversion, which may flush to zero: the steps of K formats are often subnormal halves.
float halfAt(uint place) { return halfToFloat(uint(Fixed16(block + place).bits)); }

// A byte for each wanted weight, by the widest loads that the format's alignment allows. Each word that is read holds
// at least one of those bytes.
uvec4 bytesAt(uint place, const uint count) {
  const uint64_t address = block + place;
  if (count == 16 && blockBytes % 16 == 0) return Fixed128(address).bits;
  const uint64_t start = address & ~3ul;
  uvec4 words = uvec4(Fixed32(start).bits, 0, 0, 0);
  if (count == 16) words.yzw = uvec3(Fixed32(start + 4).bits, Fixed32(start + 8).bits, Fixed32(start + 12).bits);
  if (blockBytes % 4 == 0) return words;
  const uint last = Fixed32(address + (count - 1) & ~3ul).bits;
  const uvec4 next = count == 16 ? uvec4(words.yzw, last) : uvec4(last);
  const uint shift = 8 * (uint(address) & 3);
  [[unroll]] for (uint i = 0; i < 4; ++i) words[i] = uint(packUint2x32(uvec2(words[i], next[i])) >> shift);
  return words;
}

// A plane packs small integers: neighbours take the lowest bits of `width` bytes, then their next bits, and so on until
// those are full and the next `width` begin. This gives the byte and the shift of one integer.
uvec2 placeInPlane(uint index, const uint start, const uint width, const uint bits) {
  const uint full = width * 8 / bits;
  return uvec2(start + index / full * width + index % width, index % full / width * bits);
}

uvec4 codesIn(const uint start, const uint width, const uint bits) {
  const uvec2 place = placeInPlane(firstInBlock, start, width, bits);
  return bytesAt(place.x, wantedWeights) >> place.y & 0x01010101u * ((1u << bits) - 1);
}

// Of the group of that many weights in which the wanted ones lie.
uint factorIn(const uint group, const uint start, const uint width, const uint bits) {
  const uvec2 place = placeInPlane(group == kStrandLength ? strandInBlock : firstInBlock / group, start, width, bits);
  return byteAt(place.x) >> place.y & (1u << bits) - 1;
}

// Q5_0 and Q5_1 keep the fifth bits in one word. The product moves four of them to a byte each.
uvec4 fifthBits(const uint start) {
  const uvec4 nibbles = uvec4(bytesAt(start, 4).x >> firstInBlock) >> uvec4(0, 4, 8, 12) & 15u;
  return (nibbles * 0x00204081u & 0x01010101u) << 4;
}

// Q4_K and Q5_K start with two halves, then eight scales and eight offsets of six bits. The first four of each kind
// have a byte to themselves, whose top bits join a nibble of the last word to make the other four.
Run withSixBitFactors(uvec4 codes) {
  const uvec4 head = Fixed128(block).bits;
  const uint shift = strandInBlock % 4 * 8;
  const uvec2 own = head.yz >> shift & 255u;
  const uvec2 factors = strandInBlock < 4 ? own & 63u : own >> 6 << 4 | head.ww >> shift + uvec2(0, 4) & 15u;
  return Run(codes, halfToFloat(head.x) * float(factors.x), -halfToFloat(head.x >> 16) * float(factors.y));
}

Run decodeQ2K() {
  const uint factors = factorIn(16, 0, 16, 8);
  return Run(codesIn(16, 32, 2), halfAt(80) * float(factors & 15), -halfAt(82) * float(factors >> 4));
}

Run decodeQ3K() {
  const int factor = int(factorIn(16, 96, 8, 4) | factorIn(16, 104, 4, 2) << 4) - 32;
  return Run(codesIn(32, 32, 2) | codesIn(0, 32, 1) << 2, halfAt(108) * float(factor), 0.0);
}

Run decodeQ6K() {
  const int factor = int(factorIn(16, 192, 16, 8) << 24) >> 24;
  return Run(codesIn(0, 64, 4) | codesIn(128, 32, 2) << 4, halfAt(208) * float(factor), 0.0);
}

Run decodeIQ4XS() {
  const int factor = int(factorIn(32, 4, 1, 4) | factorIn(32, 2, 1, 2) << 4) - 32;
  return Run(codesIn(8, 16, 4), halfAt(0) * float(factor), 0.0);
}

// The levels are doubled to make integers, so the scale is halved.
Run decodeMXFP4() {
  const uint exponent = byteAt(0);
  return Run(codesIn(1, 16, 4), uintBitsToFloat(exponent < 2 ? 0x200000u << exponent : exponent - 1 << 23), 0.0);
}

// `count` weights, from a place in a strand that is a multiple of it. With the strand given apart, a compiler sees what
// its two runs share.
Run decodeRun(const uint format, uint64_t base, uint strand, uint inStrand, const uint count) {
  const uint strands = BLOCK_LENGTH_OF(format) / kStrandLength;
  blockBytes = BLOCK_BYTES_OF(format);
  block = locate(base, strand / strands, blockBytes);
  strandInBlock = strand % strands;
  firstInBlock = strandInBlock * kStrandLength + inStrand;
  wantedWeights = count;
  if (format == kFormatQ8_0) return Run(codesIn(2, 32, 8) ^ 0x80808080u, halfAt(0), 0.0);
  if (format == kFormatQ4_0 || format == kFormatIQ4_NL) return Run(codesIn(2, 16, 4), halfAt(0), 0.0);
  if (format == kFormatQ4_1) return Run(codesIn(4, 16, 4), halfAt(0), halfAt(2));
  if (format == kFormatQ5_0) return Run(codesIn(6, 16, 4) | fifthBits(2), halfAt(0), 0.0);
  if (format == kFormatQ5_1) return Run(codesIn(8, 16, 4) | fifthBits(4), halfAt(0), halfAt(2));
  if (format == kFormatQ2_K) return decodeQ2K();
  if (format == kFormatQ3_K) return decodeQ3K();
  if (format == kFormatQ4_K) return withSixBitFactors(codesIn(16, 32, 4));
  if (format == kFormatQ5_K) return withSixBitFactors(codesIn(48, 32, 4) | codesIn(16, 32, 1) << 4);
  if (format == kFormatQ6_K) return decodeQ6K();
  if (format == kFormatIQ4_XS) return decodeIQ4XS();
  return decodeMXFP4();
}

// Whether both runs of a strand have the same scale and offset.
bool sharesFactors(const uint format) { return format != kFormatQ2_K && format != kFormatQ3_K && format != kFormatQ6_K; }

// Tables are packed into constants, since an array that is indexed at run time would live in memory.
ivec4 levelsInTable(const uint format, uvec4 codes) {
  const bvec4 high = notEqual(codes & 8u, uvec4(0));
  if (format == kFormatMXFP4) {
    const ivec4 sizes = ivec4(uvec4(0xc8643210u) >> 4 * (codes & 7u) & 15u);
    return mix(sizes, -sizes, high);
  }
  // As signed bytes: -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113.
  const bvec4 second = notEqual(codes & 4u, uvec4(0));
  const uvec4 words = mix(mix(uvec4(0xbfad9881u), uvec4(0xf6eaddcfu), second),
                          mix(uvec4(0x26190d01u), uvec4(0x71594535u), second), high);
  return ivec4(words << 24 - 8 * (codes & 3u)) >> 24;
}

// Of the four codes in a word. Some GPUs convert integers at an eighth of the rate at which they add. So each code
// becomes the low part of a float, 2^23 or 2^15, which is then subtracted.
vec4 levelsOf(const uint format, uint codes) {
  if (format == kFormatMXFP4 || format == kFormatIQ4_NL || format == kFormatIQ4_XS) {
    return vec4(levelsInTable(format, uvec4(codes) >> uvec4(0, 8, 16, 24) & 255u));
  }
  const float middle = format == kFormatQ8_0   ? 128.0
                       : format == kFormatQ6_K ? 32.0
                       : format == kFormatQ5_0 ? 16.0
                       : format == kFormatQ4_0 ? 8.0
                       : format == kFormatQ3_K ? 4.0
                                               : 0.0;
  const uvec4 carriers = uvec2(0x4b000000u, 0x47000000u).xyxy;
  const uvec4 bits = uvec2(codes, codes >> 16).xxyy & uvec2(0xffu, 0xff00u).xyxy | carriers;
  precise vec4 levels = uintBitsToFloat(bits) - (uintBitsToFloat(carriers) + middle);
  return levels;
}

// Takes a run's next four weights. Each product is exact, so they have the same bits on every device.
vec4 takeFour(const uint format, inout Run run) {
  const bool hasOffsets = format == kFormatQ4_1 || format == kFormatQ5_1 || format == kFormatQ2_K ||
                          format == kFormatQ4_K || format == kFormatQ5_K;
  const vec4 levels = levelsOf(format, run.codes.x);
  run.codes = run.codes.yzwx;
  precise vec4 weights = hasOffsets ? fma(levels, vec4(run.scale), vec4(run.offset)) : levels * run.scale;
  return weights;
}

vec4 decodeFour(const uint format, uint64_t base, uint index) {
  Run run = decodeRun(format, base, index / kStrandLength, index % kStrandLength, 4);
  return takeFour(format, run);
}
