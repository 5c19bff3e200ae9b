#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "sort.glsl"

// A team finds the entry that comes first in one long run.

shared uvec3 entries[kGroupSize];

void main() {
  const bool present = joinTeam(p.teams);
  uint row = team;
  const uint run = peel(row, p.units);
  const uint end = present ? min((run + 1) * p.sourceRun, p.sourceRow) : 0;
  uvec3 best = kAfterAll;
  for (uint position = run * p.sourceRun + lane; position < end; position += lanes) {
    const uvec3 entry = makeEntry(row, position);
    if (precedes(entry, best)) best = entry;
  }

  const uint local = gl_LocalInvocationIndex;
  for (uint reach = lanes / 2; reach > 0; reach /= 2) {
    if (lane >= reach && lane < 2 * reach) entries[local] = best;
    barrier();
    if (lane < reach && precedes(entries[local + reach], best)) best = entries[local + reach];
  }
  if (present && lane == 0) storeEntry(row, run, 0, best);
}
