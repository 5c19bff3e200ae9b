#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "float.glsl"
#include "element.glsl"
#include "exponential.glsl"
#include "trigonometry.glsl"
#include "philox.glsl"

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

float scaled(float x) {
  precise float value = x * p.scale + p.shift;
  return kKind == kUniform && rankOf(value) > rankOf(p.ceiling) && !isNaN(value) ? p.ceiling : value;
}

void main() {
  const uint index = invocationIndex();
  if (index >= p.counters) return;
  const uvec4 words = philox(p.state, index, p.counters);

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
