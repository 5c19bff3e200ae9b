#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "team.glsl"

// A few rows times up to three matrices, dense or quantised, each of which is read once. The rows may be normalised on
// their way in. Sums run in strands, as in gemm_strands.comp, so a row has the same bits from either shader.
//
// A workgroup takes a block of columns, and the depth in rounds. An invocation takes one strand of four columns.
struct Member {
  uint64_t address;
  uint lineStride;
  uint groupStride;
  uint columns;
  uint endBlock;  // the members' blocks of columns follow one another, unless they are chained
};

PARAMETERS {
  Member members[3];
  uint64_t left;
  uint64_t offsets;
  uint64_t picks;
  uint64_t weight;  // these three are the norm's
  uint64_t bias;
  uint64_t normed;
  uint64_t branchWeight;  // with these four, `left` is a branch, whose RMS norm is first added to a residual
  uint64_t residual;
  uint64_t normedBranch;
  uint64_t sum;
  uint rowStride;
  uint rows;
  uint depth;
  uint groups;
  uint pickExtent;
  uint normLanes;
  float epsilon;
  float branchEpsilon;
  uint workgroups;
  Divisor rowUnits;
  uint sweep[];
};

#include "programs.glsl"
#include "blocks.glsl"

const uint kNoNorm = 0, kRMSNorm = 1, kLayerNorm = 2, kBranchAndRMSNorm = 3;
const uint kDense = 256;  // plus a dtype, in place of a format

layout(constant_id = 1) const uint kRows = 1;
layout(constant_id = 2) const uint kStrands = 64;  // in a round
layout(constant_id = 3) const uint kNorm = 0;
layout(constant_id = 4) const bool kGrouped = false;
layout(constant_id = 5) const uint kChained = 0;  // members that each workgroup takes in turn, after the first
layout(constant_id = 6) const uint kPaired = 0;   // a bit for each member
// Drivers that gain from vector loads gain from unrolling too. The others would only compile for longer.
layout(constant_id = 7) const bool kUnrolls = false;
layout(constant_id = 8) const uint kFormat0 = 0;
layout(constant_id = 9) const uint kFormat1 = 0;
layout(constant_id = 10) const uint kFormat2 = 0;

const bool kRowPacks = true;
const uint kFours = kGroupSize / kStrands;  // of columns
const uint kColumns = 4 * kFours;
// Odd pitches avoid bank conflicts.
const uint kRowPitch = kStrandLength / 4 + 1;
const uint kSumPitch = kFours * kRows + 1;

// The rows' strands, and then the strands' sums.
shared vec4 slots[kStrands * (kRows * kRowPitch > kSumPitch ? kRows * kRowPitch : kSumPitch)];
shared uint firstBeyond;

uint strand;
vec4 sums[kRows];

#define FOR_EACH_ROW(i) [[unroll]] for (uint i = 0; i < kRows; ++i)
#define FOR_FOUR(j) [[unroll]] for (uint j = 0; j < 4; ++j)
// A loop that is unrolled only if kUnrolls. The outer one then ends with a break, and so vanishes.
#define BEGIN_LOOP(i, count)                                    \
  [[dont_unroll]] for (uint i##Done = 0; i##Done < count; ++i##Done) { \
    [[unroll]] for (uint i##Next = 0; i##Next < (kUnrolls ? count : 1); ++i##Next) { \
      const uint i = kUnrolls ? i##Next : i##Done;
#define END_LOOP } if (kUnrolls) break; }

#include "project_rows.glsl"

// Offsets that fall count as the highest before them. Returns at least p.groups for a row that is in no group.
uint findGroup() {
  if (gl_LocalInvocationIndex == 0) firstBeyond = ~0u;
  barrier();
  const uint groups = p.groups;
  for (uint i = gl_LocalInvocationIndex; i <= groups; i += kGroupSize) {
    if (loadWord(p.offsets, i) > firstRow) atomicMin(firstBeyond, i);
  }
  barrier();
  return firstBeyond - 1;
}

// Column j of the weights holds four depths of the invocation's column j.
void addQuad(uint quad, mat4 weights) {
  const mat4 atDepth = transpose(weights);
  FOR_EACH_ROW(i) {
    const vec4 x = slots[(i * kStrands + strand) * kRowPitch + quad];
    precise vec4 sum = sums[i];
    FOR_FOUR(d) sum = fma(vec4(x[d]), atDepth[d], sum);
    sums[i] = sum;
  }
}

// Eight weights from each line at a time, which rotate into place. Those past the depth are zero.
void sumDense(const uint type, uint64_t address, uvec4 lines, uint k) {
  BEGIN_LOOP(eight, kStrandLength / 8)
    const uint kept = k + 8 * eight < depth ? ~0u : 0u;
    mat4 low, high;
    BEGIN_LOOP(line, 4)
      const uint64_t at = locate(address, lines.x + min(k + 8 * eight, depth - 8), sizeOf(type));
      const uvec4 bits = Bits128(at).bits & kept;
      low = mat4(low[1], low[2], low[3], type == kF32 ? uintBitsToFloat(bits) : widenHalves(type, bits.xy));
      high = mat4(high[1], high[2], high[3], type == kF32 ? uintBitsToFloat(Bits128(at + 16).bits & kept) : widenHalves(type, bits.zw));
      lines = lines.yzwx;
    END_LOOP
    BEGIN_LOOP(quad, 2)
      addQuad(2 * eight + quad, low);
      low = high;
    END_LOOP
  END_LOOP
}

void sumBlocks(const uint format, uint64_t address, uvec4 lines, uint k) {
  BEGIN_LOOP(run, kStrandLength / kRunLength)
    Run runs[4];
    BEGIN_LOOP(line, 4)
      Run decoded = decodeRun(format, address, (lines.x + k) / kStrandLength, run * kRunLength, kRunLength);
      // Once this is unrolled, the compiler drops the second decoding of them.
      if (run > 0 && sharesFactors(format)) decoded = Run(decoded.codes, runs[0].scale, runs[0].offset);
      runs = Run[](runs[1], runs[2], runs[3], decoded);
      lines = lines.yzwx;
    END_LOOP
    BEGIN_LOOP(quad, kRunLength / 4)
      mat4 weights;
      FOR_FOUR(j) weights[j] = takeFour(format, runs[j]);
      addQuad(4 * run + quad, weights);
    END_LOOP
  END_LOOP
}

void sumStrand(const uint format, uint64_t address, uvec4 lines, uint k) {
  if (format >= kDense) sumDense(format - kDense, address, lines, k);
  else sumBlocks(format, address, lines, k);
}

// The first invocations each get the sum for one row and column.
float multiplyLines(uint member, uint64_t address, uvec4 lines) {
  const uint local = gl_LocalInvocationIndex;
  precise float total = 0.0;
  for (uint firstDepth = 0; firstDepth < depth; firstDepth += kStrands * kStrandLength) {
    stageRows(firstDepth);
    barrier();
    FOR_EACH_ROW(i) sums[i] = vec4(0);
    const uint k = firstDepth + strand * kStrandLength;
    if (k < depth) {
      if (kFormat2 != kFormat0 && kFormat2 != kFormat1 && member == 2) sumStrand(kFormat2, address, lines, k);
      else if (kFormat1 != kFormat0 && (member == 1 || (member == 2 && kFormat2 == kFormat1))) sumStrand(kFormat1, address, lines, k);
      else sumStrand(kFormat0, address, lines, k);
    }
    barrier();
    FOR_EACH_ROW(i) slots[strand * kSumPitch + i * kFours + local % kFours] = sums[i];
    barrier();
    if (local < kRows * kColumns) {
      const uint unrolled = !kUnrolls ? 1 : kStrands < 16 ? kStrands : 16;
      [[dont_unroll]] for (uint first = 0; first < kStrands; first += unrolled) {
        [[unroll]] for (uint s = 0; s < unrolled; ++s) total += slots[(first + s) * kSumPitch + local / 4][local % 4];
      }
    }
    barrier();
  }
  return total;
}

void main() {
  const uint local = gl_LocalInvocationIndex;
  uint columnBlock = groupIndex();
  if (columnBlock >= p.workgroups) return;
  firstRow = kRows * peel(columnBlock, p.rowUnits);
  depth = p.depth;
  strand = local / kFours;
  const bool isFirstBlock = columnBlock == 0;
  uint member = uint(columnBlock >= p.members[0].endBlock) + uint(columnBlock >= p.members[1].endBlock);
  if (member > 0) columnBlock -= p.members[member - 1].endBlock;
  const uint group = kGrouped ? findGroup() : 0;
  const bool meetsWeights = !kGrouped || group < p.groups;
  keeps = false;
  findRows();
  keeps = isFirstBlock;

  [[dont_unroll]] for (const uint last = member + kChained; member <= last; ++member) {
    const Member own = p.members[member];
    // Places past the edge repeat the last one, since their sums are never stored.
    const uvec4 columns = min(columnBlock * kColumns + local % kFours * 4 + uvec4(0, 1, 2, 3), own.columns - 1);
    const uint halves = !meetsWeights ? 0 : 1 + (kPaired >> member & 1);
    uvec2 products = uvec2(0);
    [[dont_unroll]] for (uint side = 0; side < halves; ++side, keeps = false) {
      const uvec4 lines = group * own.groupStride + (columns + side * own.columns) * own.lineStride;
      const uint total = floatBitsToUint(multiplyLines(member, own.address, lines));
      products = side == 0 ? uvec2(total, 0) : uvec2(products.x, total);
    }
    coordinates[0] = 0;
    coordinates[1] = firstRow + local / kColumns;
    coordinates[2] = columnBlock * kColumns + local % kColumns;
    if (local / kColumns <= lastRow && coordinates[2] < own.columns) runProgram(member, products);
  }
}
