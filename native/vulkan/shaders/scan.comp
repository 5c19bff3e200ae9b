#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "team.glsl"
#include "arithmetic.glsl"

// A team takes one block of a row. It writes the block's total, or else its running folds, which continue from the
// scanned totals of the row's earlier blocks.
PARAMETERS {
  uint64_t source;
  uint64_t result;
  uint64_t totals;
  Teams teams;
  Divisor blocks;
  uint n;
  uint identity;
  uint writesTotals;
};

layout(constant_id = 0) const uint kType = 0;
layout(constant_id = 1) const uint kCombiner = 0;
layout(constant_id = 2) const bool kVectors = false;

const uint kPerLane = 8;

shared uint running[kGroupSize];

uint follow(uint a, uint b) { return combine(kCombiner, kType, ofWord(a), ofWord(b)).x; }

void main() {
  const bool present = joinTeam(p.teams);
  const uint local = gl_LocalInvocationIndex;
  uint row = team;
  const uint block = peel(row, p.blocks);
  const uint column = (block * lanes + lane) * kPerLane;
  const uint count = present && column < p.n ? min(p.n - column, kPerLane) : 0;
  const uint first = row * p.n + column;

  uint folds[kPerLane];
  uint total = p.identity;
  uvec4 quad;
  [[unroll]] for (uint i = 0; i < kPerLane; ++i) {
    if (kVectors && i % 4 == 0 && i < count) quad = Bits128(locate(p.source, first + i, 4)).bits;
    if (i < count) total = follow(total, kVectors ? quad[i % 4] : loadWord(p.source, first + i));
    folds[i] = total;
  }

  running[local] = total;
  barrier();
  for (uint reach = 1; reach < lanes; reach *= 2) {
    if (lane >= reach) total = follow(running[local - reach], total);
    barrier();
    running[local] = total;
    barrier();
  }

  if (!present) return;
  if (p.writesTotals != 0) {
    if (lane == lanes - 1) storeWord(p.result, team, total);
    return;
  }
  uint before = p.identity;
  if (block > 0) before = loadWord(p.totals, team - 1);
  if (lane > 0) before = follow(before, running[local - 1]);
  [[unroll]] for (uint i = 0; i < kPerLane; ++i) {
    quad[i % 4] = follow(before, folds[i]);
    if (i >= count) continue;
    if (!kVectors) storeWord(p.result, first + i, quad[i % 4]);
    else if (i % 4 == 3) Bits128(locate(p.result, first + i - 3, 4)).bits = quad;
  }
}
