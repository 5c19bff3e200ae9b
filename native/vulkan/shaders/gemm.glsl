// What the GEMM shaders share: parameters, operand walks, groups and the epilogue.
#include "team.glsl"

// The axes that one index walks, outermost first.
struct Walk {
  uint strides[8];
  Divisor axes[8];
};

struct Factor {
  uint64_t address;
  Walk batch;
  Walk outer;
  Walk depth;
};

// A long depth is cut into parts, and the sweep's first axis then runs over parts and batches.
PARAMETERS {
  Factor a;
  Factor b;
  uint64_t offsets;
  uint64_t diagonal;
  uint diagonalStride;
  uint groups;
  uint rows;
  uint columns;
  uint depth;
  uint firstDepth;
  uint partDepth;
  Divisor batches;
  Divisor rowUnits;  // tiles, or what a team takes in the thin shader
  Divisor columnUnits;
  Teams teams;
  uint sweep[];
};

#include "program.glsl"

const uint kUngrouped = 0, kGroupedRows = 1, kGroupedDepth = 2;
const uint kNoDiagonal = 255;

layout(constant_id = 1) const uint kGrouping = 0;
layout(constant_id = 2) const uint kDiagonalType = 0;
layout(constant_id = 3) const uint kTypeA = 0;
layout(constant_id = 4) const bool kAlongDepthA = true;  // whether neighbours in memory are neighbours in depth
layout(constant_id = 5) const bool kPackedA = false;     // whether vector loads can read it
layout(constant_id = 6) const int kBatchRankA = 1;
layout(constant_id = 7) const int kOuterRankA = 1;
layout(constant_id = 8) const int kDepthRankA = 1;
layout(constant_id = 9) const uint kTypeB = 0;
layout(constant_id = 10) const bool kAlongDepthB = true;
layout(constant_id = 11) const bool kPackedB = false;
layout(constant_id = 12) const int kBatchRankB = 1;
layout(constant_id = 13) const int kOuterRankB = 1;
layout(constant_id = 14) const int kDepthRankB = 1;

// A macro, because a Walk passed to a function would be copied whole.
#define DEFINE_WALK(name, walk, rank)                                 \
  uint name(uint position) {                                          \
    uint offset = 0;                                                  \
    [[unroll]] for (int axis = rank - 1; axis > 0; --axis) {          \
      offset += peel(position, walk.axes[axis]) * walk.strides[axis]; \
    }                                                                 \
    return offset + position * walk.strides[0];                       \
  }
DEFINE_WALK(batchInA, p.a.batch, kBatchRankA)
DEFINE_WALK(outerInA, p.a.outer, kOuterRankA)
DEFINE_WALK(depthInA, p.a.depth, kDepthRankA)
DEFINE_WALK(batchInB, p.b.batch, kBatchRankB)
DEFINE_WALK(outerInB, p.b.outer, kOuterRankB)
DEFINE_WALK(depthInB, p.b.depth, kDepthRankB)

// A side is always a constant, so the driver keeps one branch of each.
const uint kA = 0, kB = 1;
uint typeOf(const uint side) { return side == kA ? kTypeA : kTypeB; }
bool alongDepth(const uint side) { return side == kA ? kAlongDepthA : kAlongDepthB; }
bool isPacked(const uint side) { return side == kA ? kPackedA : kPackedB; }
uint64_t addressOf(const uint side) { return side == kA ? p.a.address : p.b.address; }
uint outerIn(const uint side, uint position) { return side == kA ? outerInA(position) : outerInB(position); }
uint depthIn(const uint side, uint position) { return side == kA ? depthInA(position) : depthInB(position); }

// Four neighbours. A NaN's bits do not matter here, so F16 is widened by the device's own instruction.
Four loadFactors(const uint type, uint64_t base, uint index) {
  if (type != kF16) return loadFour(type, base, index);
  const uvec2 bits = Bits64(locate(base, index, 2)).bits;
  return widenWords(kF32, floatBitsToUint(vec4(unpackHalf2x16(bits.x), unpackHalf2x16(bits.y))));
}

// Clamped, so that no content of the offsets can lead outside an operand.
uint groupOffset(uint group, uint limit) { return uint(clamp(int(loadWord(p.offsets, group)), 0, int(limit))); }

// Grouped rows fall into groups + 2 segments: the first and the last hold the rows that are in no group.
uint segmentStart(uint segment) {
  if (segment == 0) return 0;
  return segment > p.groups + 1 ? p.rows : groupOffset(segment - 1, p.rows);
}

// The last segment for which start / unit + gap * segment is at most the target.
uint findSegment(uint target, uint unit, uint gap) {
  uint low = 0;
  uint high = p.groups + 1;
  while (low < high) {
    const uint middle = high - (high - low) / 2;
    if (segmentStart(middle) / unit + gap * middle <= target) low = middle;
    else high = middle - 1;
  }
  return low;
}

// One part of one batch: where it starts in each operand, and which depths it sums.
struct Slab {
  uint inA;
  uint inB;
  uint begin;
  uint end;
};

Slab findSlab(uint position, uint segment) {
  const uint batch = peel(position, p.batches);
  uint begin = 0;
  uint end = p.depth;
  if (kGrouping == kGroupedRows && (segment == 0 || segment > p.groups)) return Slab(0, 0, 0, 0);
  if (kGrouping == kGroupedDepth) {
    begin = groupOffset(batch, p.depth);
    end = groupOffset(batch + 1, p.depth);
  }
  begin = min(begin + p.firstDepth + position * p.partDepth, end);
  const uint inB = batchInB(kGrouping == kGroupedRows ? segment - 1 : batch);
  return Slab(batchInA(batch), inB, begin, min(begin + p.partDepth, end));
}

void runEpilogue(uint slab, uint row, uint column, uvec2 product) {
  coordinates[0] = slab;
  coordinates[1] = row;
  coordinates[2] = column;
  const uvec2 result = program(product);
  if (kDiagonalType != kNoDiagonal && row == column) {
    storeElement(kDiagonalType, p.diagonal, row * p.diagonalStride, result);
  }
}
