#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "gemm.glsl"
#include "fold.glsl"

// Matrix times vector, and other shapes that would leave most of a tile empty. A team takes one outer index of the
// wide operand and a few of the narrow one, so that the wide one is read only once.
layout(constant_id = 15) const uint kNarrow = 0;
layout(constant_id = 16) const uint kSpan = 1;

const uint kWide = 1 - kNarrow;
const uint kRun = kPackedA ? 4 : 1;
const uint kBlockSteps = 128;

#define FOR_EACH_SUM(i) [[unroll]] for (uint i = 0; i < kSpan; ++i)

// Either both operands come in packs along the depth, or neither does.
Four loadAt(const uint side, uint start, uint k) {
  const uint index = start + depthIn(side, k);
  if (kRun == 4) return loadFactors(typeOf(side), addressOf(side), index);
  return Four(loadElement(typeOf(side), addressOf(side), index), uvec2(0), uvec2(0), uvec2(0));
}

uvec2 dotProduct(const uint type, Four a, Four b) {
  const uvec2 first = multiply(type, a.x, b.x);
  if (kRun == 1) return first;
  return add(type, add(type, first, multiply(type, a.y, b.y)),
             add(type, multiply(type, a.z, b.z), multiply(type, a.w, b.w)));
}

void main() {
  const bool present = joinTeam(p.teams);
  const uint type = computeType(kTypeA);
  const uvec2 extents = uvec2(p.rows, p.columns);
  uint position = team;
  uvec2 outer;
  outer.y = peel(position, p.columnUnits);
  outer.x = peel(position, p.rowUnits);
  outer[kNarrow] *= kSpan;

  uvec2 totals[kSpan];
  FOR_EACH_SUM(i) totals[i] = uvec2(0);
  if (present) {
    const Slab slab = findSlab(position, kGrouping == kGroupedRows ? findSegment(outer.x, 1, 0) : 0);
    const uvec2 bases = uvec2(slab.inA, slab.inB);
    const uint wide = bases[kWide] + outerIn(kWide, outer[kWide]);
    uint narrows[kSpan];
    FOR_EACH_SUM(i) narrows[i] = bases[kNarrow] + outerIn(kNarrow, min(outer[kNarrow] + i, extents[kNarrow] - 1));

    for (uint k = slab.begin + kRun * lane; k < slab.end;) {
      uvec2 blocks[kSpan];
      FOR_EACH_SUM(i) blocks[i] = uvec2(0);
      for (const uint end = min(k + kBlockSteps * lanes, slab.end); k < end; k += kRun * lanes) {
        const Four once = loadAt(kWide, wide, k);
        FOR_EACH_SUM(i) blocks[i] = add(type, blocks[i], dotProduct(type, once, loadAt(kNarrow, narrows[i], k)));
      }
      FOR_EACH_SUM(i) totals[i] = add(type, totals[i], blocks[i]);
    }
  }

  // The sums rotate past one copy of the epilogue.
  [[dont_unroll]] for (uint done = 0; done < kSpan; ++done, ++outer[kNarrow]) {
    const uvec2 total = foldTeam(kAdd, type, totals[0]);
    [[unroll]] for (uint i = 1; i < kSpan; ++i) totals[i - 1] = totals[i];
    if (present && lane == 0 && outer[kNarrow] < extents[kNarrow]) runEpilogue(position, outer.x, outer.y, total);
  }
}
