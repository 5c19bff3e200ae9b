#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "gemm.glsl"
layout(constant_id = 16) const uint kFormat = 0;
#include "blocks.glsl"

// A few rows times a quantised matrix, which is read once. A team takes four of its lines, so that each load of the rows
// serves four, and neighbouring lanes take neighbouring runs of each. A team has at least four lanes.
layout(constant_id = 15) const uint kSpan = 1;  // rows for a team

// Drivers that gain from vector loads gain from unrolling too. The others would only compile for longer.
const uint kUnrolled = kPackedA ? kRunLength : 4;

shared vec4 foldSlots[kGroupSize];

#define FOR_EACH_ROW(i) [[unroll]] for (uint i = 0; i < kSpan; ++i)
#define FOR_FOUR(i) [[unroll]] for (uint i = 0; i < 4; ++i)

vec4 loadRow(uint start, uint k) {
  if (kPackedA) {
    const Four four = loadFactors(kTypeA, p.a.address, start + depthInA(k));
    return vec4(asFloat(four.x), asFloat(four.y), asFloat(four.z), asFloat(four.w));
  }
  vec4 values;
  FOR_FOUR(i) values[i] = asFloat(loadElement(kTypeA, p.a.address, start + depthInA(k + i)));
  return values;
}

// Folds four sums at once, pairwise, and gives each of the first four lanes one of them.
float foldColumns(vec4 sums) {
  const uint local = gl_LocalInvocationIndex;
  foldSlots[local] = sums;
  barrier();
  for (uint reach = lanes / 2; reach > 0; reach /= 2) {
    if (lane < reach) foldSlots[local] = sums += foldSlots[local + reach];
    barrier();
  }
  const float total = foldSlots[local - lane][lane & 3];
  barrier();
  return total;
}

void main() {
  const bool present = joinTeam(p.teams);
  uint position = team;
  const uint column = 4 * peel(position, p.columnUnits);
  uint row = kSpan * peel(position, p.rowUnits);

  vec4 totals[kSpan];
  FOR_EACH_ROW(i) totals[i] = vec4(0);
  if (present) {
    const Slab slab = findSlab(position, kGrouping == kGroupedRows ? findSegment(row, 1, 0) : 0);
    // Places past the edge repeat the last one, since their sums are never stored.
    uint rows[kSpan];
    uvec4 lines;
    FOR_EACH_ROW(i) rows[i] = slab.inA + outerInA(min(row + i, p.rows - 1));
    FOR_FOUR(j) lines[j] = slab.inB + outerInB(min(column + j, p.columns - 1));

    [[dont_unroll]] for (uint k = slab.begin + kRunLength * lane; k < slab.end; k += kRunLength * lanes) {
      Run runs[4];
      FOR_FOUR(j) runs[j] = decodeRun(p.b.address, lines[j] + k, kRunLength);
      [[dont_unroll]] for (uint first = 0; first < kRunLength; first += kUnrolled) {
        [[unroll]] for (uint next = 0; next < kUnrolled; next += 4) {
          mat4 weights;
          FOR_FOUR(j) weights[j] = takeFour(runs[j]);
          FOR_EACH_ROW(i) totals[i] += loadRow(rows[i], k + first + next) * weights;
        }
      }
    }
  }

  // The sums rotate past one copy of the epilogue.
  [[dont_unroll]] for (uint done = 0; done < kSpan; ++done, ++row) {
    const float total = foldColumns(totals[0]);
    [[unroll]] for (uint i = 1; i < kSpan; ++i) totals[i - 1] = totals[i];
    if (present && lane < 4 && row < p.rows && column + lane < p.columns) {
      runEpilogue(position, row, column + lane, ofFloat(total));
    }
  }
}
