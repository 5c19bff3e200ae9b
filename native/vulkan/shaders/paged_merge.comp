#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "float.glsl"
#include "paged_sums.glsl"

// An invocation merges the segments of four columns.
PARAMETERS {
  uint64_t sums;  // [segment, row, head, quad]
  uint64_t sinks;
  uint64_t result;
  Divisor quads;
  uint heads;
  uint width;
  uint count;
  uint segments;
};

void main() {
  const uint index = invocationIndex();
  const uint count = p.count;
  if (index >= count) return;
  uint query = index;
  const uint quad = peel(query, p.quads);
  Sums sums = firstSums(p.sinks, query % p.heads);
  const uint segments = p.segments;
  for (uint segment = 0; segment < segments; ++segment) sums = merged(sums, loadSums(p.sums, segment * count + index));
  storeResult(p.result, query, p.width, 4 * quad, sums);
}
