#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "gemm.glsl"
#include "fold.glsl"

// A team takes one element of the product. This serves shapes that would leave most of a tile empty.

const uint kBlockSteps = 128;

void main() {
  const bool present = joinTeam(p.teams);
  const uint type = computeType(kTypeA);
  uint position = team;
  uint row, column;
  // Neighbouring teams then read the same stretch of the larger operand.
  if (p.rows < p.columns && p.b.alongDepth != 0 && kGrouping != kGroupedRows) {
    row = peel(position, p.rowUnits);
    column = peel(position, p.columnUnits);
  } else {
    column = peel(position, p.columnUnits);
    row = peel(position, p.rowUnits);
  }

  uvec2 total = uvec2(0);
  if (present) {
    const Slab slab = findSlab(position, kGrouping == kGroupedRows ? findSegment(row, 1, 0) : 0);
    const uint64_t a = locate(p.a.address, slab.inA + outerInA(row), sizeOf(kTypeA));
    const uint64_t b = locate(p.b.address, slab.inB + outerInB(column), sizeOf(kTypeB));
    for (uint k = slab.begin + lane; k < slab.end;) {
      uvec2 block = uvec2(0);
      for (const uint end = min(k + kBlockSteps * lanes, slab.end); k < end; k += lanes) {
        const uvec2 term = multiply(type, loadElement(kTypeA, a, depthInA(k)), loadElement(kTypeB, b, depthInB(k)));
        block = add(type, block, term);
      }
      total = add(type, total, block);
    }
  }
  total = foldTeam(kAdd, type, total);
  if (present && lane == 0) runEpilogue(position, row, column, total);
}
