#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "gemm.glsl"

// A workgroup takes a 64x64 tile of the product, and each invocation 8x4 elements of it.
// A Quad holds four outer indices that lie 16 apart, so that neighbouring invocations touch neighbouring elements.
// A pitch of 17 avoids bank conflicts, but would not fit 64-bit elements into 16 KiB.
#if defined(SUM_F32)
#define Quad vec4
#define TO_NUMBER asFloat
#define TO_VALUE ofFloat
#define MULTIPLY_ADD(a, b, sum) fma(Quad(a), b, sum)
const uint kPitch = 17;
#elif defined(SUM_U32)
#define Quad uvec4
#define TO_NUMBER uint
#define TO_VALUE ofWord
#define MULTIPLY_ADD(a, b, sum) (a * b + sum)
const uint kPitch = 17;
#else
#define Quad u64vec4
#define TO_NUMBER asLong
#define TO_VALUE ofLong
#define MULTIPLY_ADD(a, b, sum) (a * b + sum)
const uint kPitch = 16;
#endif

// Long float sums are gathered block by block, at the price of twice the registers.
layout(constant_id = 11) const bool kBlocked = false;

const uint kTile = 64;
const uint kStep = 16;
const uint kBlockDepth = 256;

shared Quad tileA[kStep * kPitch];
shared Quad tileB[kStep * kPitch];

// Spelled out, since an array stays in registers only while every index is a constant.
#define FOR_EACH_ROW(statement) \
  statement(0) statement(1) statement(2) statement(3) statement(4) statement(5) statement(6) statement(7)

// One of the two quads of each operand that an invocation brings in at every step.
struct Fetch {
  uint depth;
  uint slot;
  uvec4 offsets;
};

// The quad's place in the tile, as (outer, depth).
uvec2 placeOf(uint alongDepth, uint which) {
  const uvec2 place = uvec2(gl_LocalInvocationIndex % 16, gl_LocalInvocationIndex / 16 + 8 * which);
  return alongDepth != 0 ? place.yx : place;
}

// Indices past the edge repeat the last one: their sums are never stored.
uvec4 spread(uint first, uint end) { return min(first + uvec4(0, 16, 32, 48), uvec4(end - 1)); }

#define DEFINE_PLAN(name, factor, outerIn)                                                                \
  Fetch name(uint which, uint base, uint first, uint end) {                                               \
    const uvec2 place = placeOf(factor.alongDepth, which);                                                \
    const uvec4 outer = spread(first + place.x, end);                                                     \
    const uvec4 offsets = uvec4(outerIn(outer.x), outerIn(outer.y), outerIn(outer.z), outerIn(outer.w));  \
    return Fetch(place.y, place.y * kPitch + place.x, base + offsets);                                    \
  }
DEFINE_PLAN(planA, p.a, outerInA)
DEFINE_PLAN(planB, p.b, outerInB)

Quad loadQuad(uint type, uint64_t base, uvec4 at) {
  return Quad(TO_NUMBER(loadElement(type, base, at.x)), TO_NUMBER(loadElement(type, base, at.y)),
              TO_NUMBER(loadElement(type, base, at.z)), TO_NUMBER(loadElement(type, base, at.w)));
}

#define DEFINE_FETCH(name, type, factor, depthIn)                              \
  Quad name(Fetch fetch, uint k, uint end) {                                   \
    if (k + fetch.depth >= end) return Quad(0);                                \
    return loadQuad(type, factor.address, fetch.offsets + depthIn(k + fetch.depth)); \
  }
DEFINE_FETCH(fetchA, kTypeA, p.a, depthInA)
DEFINE_FETCH(fetchB, kTypeB, p.b, depthInB)

void main() {
  uint position = groupIndex();
  if (position >= p.teams.count) return;
  const uint firstColumn = peel(position, p.columnUnits) * kTile;
  const uint rowTile = peel(position, p.rowUnits);
  uint firstRow = rowTile * kTile;
  uint endRow = p.rows;
  uint segment = 0;
  if (kGrouping == kGroupedRows) {
    // Each segment's tiles start at slot start / kTile + segment, which leaves room for a partial one.
    segment = findSegment(rowTile, kTile, 1);
    const uint start = segmentStart(segment);
    firstRow = start + (rowTile - (start / kTile + segment)) * kTile;
    endRow = segmentStart(segment + 1);
    if (firstRow >= endRow) return;
  }

  const Slab slab = findSlab(position, segment);
  const Fetch a0 = planA(0, slab.inA, firstRow, endRow);
  const Fetch a1 = planA(1, slab.inA, firstRow, endRow);
  const Fetch b0 = planB(0, slab.inB, firstColumn, p.columns);
  const Fetch b1 = planB(1, slab.inB, firstColumn, p.columns);
  const uint across = gl_LocalInvocationIndex % 16;
  const uint down = gl_LocalInvocationIndex / 16;

  Quad sums[8];
  Quad earlier[8];
#define CLEAR(i) sums[i] = earlier[i] = Quad(0);
  FOR_EACH_ROW(CLEAR)

  // Each round fetches one step while it multiplies the one before, which hides the loads' latency.
  const uint steps = (slab.end - slab.begin + kStep - 1) / kStep;
  for (uint done = 0; done <= steps; ++done) {
    const uint k = slab.begin + done * kStep;
    const Quad nextA0 = fetchA(a0, k, slab.end);
    const Quad nextA1 = fetchA(a1, k, slab.end);
    const Quad nextB0 = fetchB(b0, k, slab.end);
    const Quad nextB1 = fetchB(b1, k, slab.end);
    if (done > 0) {
      for (uint line = 0; line < kStep * kPitch; line += kPitch) {
        const Quad a[2] = {tileA[line + down], tileA[line + down + 8]};
        const Quad b = tileB[line + across];
#define ACCUMULATE(i) sums[i] = MULTIPLY_ADD(a[i % 2][i / 2], b, sums[i]);
        FOR_EACH_ROW(ACCUMULATE)
      }
    }
    if (kBlocked && done % (kBlockDepth / kStep) == 0) {
#define SET_ASIDE(i) earlier[i] += sums[i], sums[i] = Quad(0);
      FOR_EACH_ROW(SET_ASIDE)
    }
    barrier();
    tileA[a0.slot] = nextA0;
    tileA[a1.slot] = nextA1;
    tileB[b0.slot] = nextB0;
    tileB[b1.slot] = nextB1;
    barrier();
  }
#define GATHER(i) if (kBlocked) sums[i] += earlier[i];
  FOR_EACH_ROW(GATHER)

  // The sums rotate past one copy of the epilogue.
  endRow = min(endRow, firstRow + kTile);
  const uint endColumn = min(p.columns, firstColumn + kTile);
  [[dont_unroll]] for (uint row = firstRow + down; row < endRow; row += 8) {
    Quad products = sums[0];
#define ADVANCE(i) sums[i] = sums[(i + 1) % 8];
    FOR_EACH_ROW(ADVANCE)
    [[dont_unroll]] for (uint column = firstColumn + across; column < endColumn; column += 16) {
      runEpilogue(position, row, column, TO_VALUE(products.x));
      products = products.yzwx;
    }
  }
}
