#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "team.glsl"
#include "sample.glsl"

// Finds the first key of each chunk, so that the draw can pass over most of them.
PARAMETERS {
  uint64_t logits;
  uint64_t peaks;
  Teams teams;
  Divisor chunks;
  uint n;
};

shared uint firstKeys[kGroupSize / kChunkLanes];

void main() {
  const bool present = joinTeam(p.teams);
  const uint own = gl_LocalInvocationIndex / kChunkLanes;
  if (lane == 0) firstKeys[own] = ~0u;
  barrier();
  if (present) {
    uint row = team;
    const uint first = peel(row, p.chunks) * kChunk + lane;
    uint key = ~0u;
    const uint n = p.n;
    const uint64_t logits = locate(p.logits, row * n, 4);
    [[dont_unroll]] for (uint i = first; i < first + kChunk; i += 4 * kChunkLanes) {
      [[unroll]] for (uint j = 0; j < 4; ++j) key = min(key, keyOf(loadFloat(logits, min(i + j * kChunkLanes, n - 1))));
    }
    atomicMin(firstKeys[own], key);
  }
  barrier();
  if (present && lane == 0) storeWord(p.peaks, team, firstKeys[own]);
}
