#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "sort.glsl"

// A team sorts one run: each lane counts the entries that precede its own.

shared uvec3 entries[kGroupSize];

void main() {
  const bool present = joinTeam(p.teams);
  uint row = team;
  const uint run = peel(row, p.units);
  const uint position = run * lanes + lane;
  const bool holdsEntry = present && position < p.sourceRow;
  uvec3 own = kAfterAll;
  if (holdsEntry) own = makeEntry(row, position);
  entries[gl_LocalInvocationIndex] = own;
  barrier();

  if (!holdsEntry) return;
  const uint first = gl_LocalInvocationIndex - lane;
  uint rank = 0;
  for (uint i = 0; i < lanes; ++i) rank += uint(precedes(entries[first + i], own));
  storeEntry(row, run, rank, own);
}
