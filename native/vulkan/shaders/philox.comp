#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "float.glsl"
#include "element.glsl"
#include "exponential.glsl"
#include "trigonometry.glsl"

// An invocation takes one counter.
PARAMETERS {
  uint64_t state;
  uint64_t result;
  uint count;
  uint counters;
  float scale;
  float shift;
  float ceiling;
};

const uint kUniform = 0, kNormal = 1, kKeep = 2;
layout(constant_id = 0) const uint kKind = 0;
layout(constant_id = 1) const bool kVectors = false;

uvec4 philox(uvec2 key, uvec2 counter) {
  uvec4 words = uvec4(counter, 0, 0);
  [[unroll]] for (int i = 0; i < 10; ++i) {
    uvec2 high, low;
    umulExtended(uvec2(0xd2511f53u, 0xcd9e8d57u), words.xz, high, low);
    words = uvec4(high.y ^ words.y ^ key.x, low.y, high.x ^ words.w ^ key.y, low.x);
    key += uvec2(0x9e3779b9u, 0xbb67ae85u);
  }
  return words;
}

precise float toUnit(uint word) { return min(float(word) * powerOfTwo(-32), uintBitsToFloat(kOneBits - 1)); }

float scaled(float x) {
  precise float value = x * p.scale + p.shift;
  return kKind == kUniform && rankOf(value) > rankOf(p.ceiling) && !isNaN(value) ? p.ceiling : value;
}

void main() {
  const uint index = invocationIndex();
  if (index >= p.counters) return;
  const uint64_t counter = index + packUint2x32(Bits64(p.state + 8).bits) * p.counters;
  const uvec4 words = philox(Bits64(p.state).bits, unpackUint2x32(counter));

  if (kKind == kNormal) {
    precise float padded = toUnit(words.x) + 1e-10;
    precise float angle = 6.283185307179586 * toUnit(words.y);
    precise vec2 z = squareRoot(-2.0 * logarithm(padded)) * vec2(cosine(angle), sine(angle));
    storeFloat(p.result, 2 * index, scaled(z.x));
    if (2 * index + 1 < p.count) storeFloat(p.result, 2 * index + 1, scaled(z.y));
    return;
  }
  const uint type = kKind == kUniform ? kF32 : kU8;
  uvec4 bits;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const float u = toUnit(words[i]);
    bits[i] = kKind == kUniform ? floatBitsToUint(scaled(u)) : uint(rankOf(u) >= rankOf(p.shift));
    if (!kVectors && 4 * index + i < p.count) storeElement(type, p.result, 4 * index + i, ofWord(bits[i]));
  }
  if (kVectors) storeFour(type, p.result, 4 * index, widenWords(kU32, bits));
}
