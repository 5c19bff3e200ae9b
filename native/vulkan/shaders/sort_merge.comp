#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "sort.glsl"

// Merges pairs of runs. An invocation places one entry, by searching the other run of its pair.
void main() {
  const uint index = invocationIndex();
  if (index >= p.teams.count) return;
  uint row = index;
  const uint column = peel(row, p.units);
  const uint run = column / p.sourceRun;
  const uvec3 own = loadEntry(index);

  const uint siblingStart = min((run ^ 1) * p.sourceRun, p.sourceRow);
  const uint sibling = index - column + siblingStart;
  uint low = 0;
  uint high = min(p.sourceRun, p.sourceRow - siblingStart);
  while (low < high) {
    const uint middle = (low + high) / 2;
    if (precedes(loadEntry(sibling + middle), own)) low = middle + 1;
    else high = middle;
  }
  storeEntry(row, run / 2, column - run * p.sourceRun + low, own);
}
