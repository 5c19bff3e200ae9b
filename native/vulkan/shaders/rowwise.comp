#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "team.glsl"
#include "arithmetic.glsl"
#include "exponential.glsl"
#include "fold.glsl"

// A team takes one row.
PARAMETERS {
  Teams teams;
  uint n;
  float epsilon;
  uint64_t x;
  uint64_t result;
  uint64_t weight;
  uint64_t upstream;  // or LayerNorm's bias
  uint64_t inverseRms;
};
PUSH_PARAMETERS;

const uint kSoftmax = 0, kLogSoftmax = 1, kRMSNorm = 2, kRMSNormGradient = 3, kLayerNorm = 4;
layout(constant_id = 0) const uint kKind = 0;

uint first;
uint end;

#define FOR_EACH(i) for (uint i = first + lane; i < end; i += lanes)

float sumOverTeam(float x) { return asFloat(foldTeam(kAdd, kF32, ofFloat(x))); }

void softmax() {
  uvec2 largest = ofWord(kInfinityBits | kSignBit);
  FOR_EACH(i) largest = extreme(kF32, true, largest, ofWord(loadWord(p.x, i)));
  const float peak = asFloat(foldTeam(kMax, kF32, largest));

  precise float sum = 0.0;
  FOR_EACH(i) {
    precise float shifted = loadFloat(p.x, i) - peak;
    sum += exponential(shifted);
  }
  sum = sumOverTeam(sum);

  const float logSum = logarithm(sum);
  FOR_EACH(i) {
    precise float shifted = loadFloat(p.x, i) - peak;
    precise float y = kKind == kLogSoftmax ? shifted - logSum : divide(exponential(shifted), sum);
    storeFloat(p.result, i, y);
  }
}

float meanOverTeam(float x) { return divide(sumOverTeam(x), float(p.n)); }

float inverseRootMeanSquare(float centre) {
  precise float squares = 0.0;
  FOR_EACH(i) {
    precise float x = loadFloat(p.x, i) - centre;
    squares += x * x;
  }
  precise float padded = meanOverTeam(squares) + p.epsilon;
  return divide(1.0, squareRoot(padded));
}

void rmsNorm() {
  const float r = inverseRootMeanSquare(0.0);
  FOR_EACH(i) {
    precise float y = loadFloat(p.x, i) * r * loadFloat(p.weight, i - first);
    storeFloat(p.result, i, y);
  }
}

void layerNorm() {
  precise float sum = 0.0;
  FOR_EACH(i) sum += loadFloat(p.x, i);
  const float mean = meanOverTeam(sum);
  const float r = inverseRootMeanSquare(mean);
  FOR_EACH(i) {
    precise float y = (loadFloat(p.x, i) - mean) * r * loadFloat(p.weight, i - first) + loadFloat(p.upstream, i - first);
    storeFloat(p.result, i, y);
  }
}

void rmsNormGradient() {
  const float r = inverseRootMeanSquare(0.0);
  precise float along = 0.0;
  FOR_EACH(i) along += loadFloat(p.upstream, i) * loadFloat(p.weight, i - first) * (loadFloat(p.x, i) * r);
  along = meanOverTeam(along);
  FOR_EACH(i) {
    precise float dx = r * (loadFloat(p.upstream, i) * loadFloat(p.weight, i - first) - loadFloat(p.x, i) * r * along);
    storeFloat(p.result, i, dx);
  }
  if (team < p.teams.count && lane == 0) storeFloat(p.inverseRms, team, r);
}

void main() {
  first = joinTeam(p.teams) ? team * p.n : 0;
  end = team < p.teams.count ? first + p.n : 0;
  if (kKind == kRMSNorm) rmsNorm();
  else if (kKind == kRMSNormGradient) rmsNormGradient();
  else if (kKind == kLayerNorm) layerNorm();
  else softmax();
}
