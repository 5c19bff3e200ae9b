#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "team.glsl"
#include "arithmetic.glsl"
#include "exponential.glsl"
#include "fold.glsl"

// A team takes one row and holds it in registers, so memory is read once and written once.
PARAMETERS {
  Teams teams;
  uint n;
  float epsilon;
  uint64_t x;
  uint64_t result;
  uint64_t weight;
  uint64_t second;  // the result's gradient, or LayerNorm's bias
  uint64_t inverseRms;
};

const uint kSoftmax = 0, kLogSoftmax = 1, kRMSNorm = 2, kRMSNormGradient = 3, kLayerNorm = 4;
layout(constant_id = 0) const uint kKind = 0;
layout(constant_id = 1) const uint kQuads = 1;  // for each lane
layout(constant_id = 2) const bool kVectors = false;

uint first;
uint n;  // 0 for a team that has no row
vec4 held[kQuads];
float scale, epsilon;  // of the held row, for the norms

#define FOR_EACH_QUAD(q) [[unroll]] for (uint q = 0; q < kQuads; ++q)
#define FOR_FOUR(i) [[unroll]] for (uint i = 0; i < 4; ++i)

// Either way, neighbouring lanes touch neighbouring memory.
uvec4 columnsOf(uint q) {
  const uvec4 steps = uvec4(0, 1, 2, 3);
  return kVectors ? 4 * (q * lanes + lane) + steps : (4 * q + steps) * lanes + lane;
}

vec4 withinRow(uint q, vec4 quad) { return mix(vec4(0), quad, lessThan(columnsOf(q), uvec4(n))); }

// Past the end of the row it repeats the last elements.
vec4 loadQuad(uint64_t base, uint start, uint q) {
  const uvec4 columns = columnsOf(q);
  if (kVectors) return uintBitsToFloat(Bits128(locate(base, start + min(columns.x, p.n - 4), 4)).bits);
  vec4 quad;
  FOR_FOUR(i) quad[i] = loadFloat(base, start + min(columns[i], p.n - 1));
  return quad;
}

void storeQuad(uint q, vec4 quad) {
  const uvec4 columns = columnsOf(q);
  if (kVectors) {
    if (columns.x < n) Bits128(locate(p.result, first + columns.x, 4)).bits = floatBitsToUint(quad);
  } else {
    FOR_FOUR(i) if (columns[i] < n) storeFloat(p.result, first + columns[i], quad[i]);
  }
}

float sumOverTeam(vec4 sums) {
  precise float sum = (sums.x + sums.y) + (sums.z + sums.w);
  return asFloat(foldTeam(kAdd, kF32, ofFloat(sum)));
}

float meanOverTeam(vec4 sums) { return divide(sumOverTeam(sums), float(p.n)); }

// The built-in max may drop a NaN, but the NaN still spoils the sum.
void softmax() {
  vec4 peaks = held[0];
  FOR_EACH_QUAD(q) peaks = max(peaks, held[q]);
  const float peak = asFloat(foldTeam(kMax, kF32, ofFloat(max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)))));

  precise vec4 sums = vec4(0);
  FOR_EACH_QUAD(q) {
    precise vec4 shifted = held[q] - peak;
    vec4 weights;
    FOR_FOUR(i) weights[i] = exponential(shifted[i]);
    sums += withinRow(q, weights);
    held[q] = kKind == kLogSoftmax ? shifted : weights;
  }
  const float sum = sumOverTeam(sums);

  const float correction = kKind == kLogSoftmax ? logarithm(sum) : divide(1.0, sum);
  FOR_EACH_QUAD(q) {
    precise vec4 y = kKind == kLogSoftmax ? held[q] - correction : held[q] * correction;
    storeQuad(q, y);
  }
}

// Scales down a row that is too large to square, which leaves its norm as it is if epsilon follows.
void shrink() {
  vec4 peaks = vec4(0);
  FOR_EACH_QUAD(q) peaks = max(peaks, abs(held[q]));
  const float peak = asFloat(foldTeam(kMax, kF32, ofFloat(max(max(peaks.x, peaks.y), max(peaks.z, peaks.w)))));
  const bool large = peak > uintBitsToFloat((127 + 48) << 23);
  scale = large ? uintBitsToFloat((127 - 80) << 23) : 1.0;
  precise float scaled = p.epsilon * scale * scale;
  epsilon = max(scaled, min(p.epsilon, uintBitsToFloat((127 - 120) << 23)));
  FOR_EACH_QUAD(q) {
    precise vec4 shrunk = held[q] * scale;
    held[q] = shrunk;
  }
}

void centre() {
  precise vec4 sums = vec4(0);
  FOR_EACH_QUAD(q) sums += withinRow(q, held[q]);
  const float mean = meanOverTeam(sums);
  FOR_EACH_QUAD(q) {
    precise vec4 centred = held[q] - mean;
    held[q] = centred;
  }
}

// Returns the factor, 1/rms.
float normalise() {
  precise vec4 squares = vec4(0);
  FOR_EACH_QUAD(q) squares += withinRow(q, held[q] * held[q]);
  precise float padded = meanOverTeam(squares) + epsilon;
  const float r = divide(1.0, squareRoot(padded));
  FOR_EACH_QUAD(q) {
    precise vec4 scaled = held[q] * r;
    held[q] = scaled;
  }
  precise float unscaled = r * scale;
  return unscaled;
}

void norm() {
  shrink();
  if (kKind == kLayerNorm) centre();
  normalise();
  FOR_EACH_QUAD(q) {
    precise vec4 y = held[q] * loadQuad(p.weight, 0, q);
    if (kKind == kLayerNorm) y += loadQuad(p.second, 0, q);
    storeQuad(q, y);
  }
}

void rmsNormGradient() {
  shrink();
  const float r = normalise();
  precise vec4 upstream[kQuads];
  precise vec4 sums = vec4(0);
  FOR_EACH_QUAD(q) {
    upstream[q] = loadQuad(p.second, first, q) * loadQuad(p.weight, 0, q);
    sums += withinRow(q, upstream[q] * held[q]);
  }
  const float along = meanOverTeam(sums);
  FOR_EACH_QUAD(q) {
    precise vec4 dx = r * (upstream[q] - held[q] * along);
    storeQuad(q, dx);
  }
  if (n > 0 && lane == 0) storeFloat(p.inverseRms, team, r);
}

void main() {
  n = joinTeam(p.teams) ? p.n : 0;
  first = team * n;
  FOR_EACH_QUAD(q) held[q] = loadQuad(p.x, first, q);
  if (kKind == kSoftmax || kKind == kLogSoftmax) softmax();
  else if (kKind == kRMSNormGradient) rmsNormGradient();
  else norm();
}
