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
  uint rowStride;
  uint rows;
  uint depth;
  uint groups;
  uint pickExtent;
  uint normLanes;
  float epsilon;
  uint workgroups;
  Divisor rowUnits;
  uint sweep[];
};

#include "programs.glsl"
#include "blocks.glsl"

const uint kNoNorm = 0, kRMSNorm = 1, kLayerNorm = 2;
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

#include "row.glsl"

uint depth, firstRow, strand;
uint64_t rows[kRows];  // 0 for a row of zeros
Norm norms[kRows];
vec4 sums[kRows];

#define FOR_EACH_ROW(i) [[unroll]] for (uint i = 0; i < kRows; ++i)
#define FOR_FOUR(j) [[unroll]] for (uint j = 0; j < 4; ++j)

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

void findRows() {
  FOR_EACH_ROW(i) {
    uint row = min(firstRow + i, p.rows - 1);
    if (kGrouped && p.picks != 0) row = loadWord(p.picks, row);
    rows[i] = kGrouped && row >= p.pickExtent ? 0ul : locate(p.left, row * p.rowStride, 4);
  }
  if (kNorm == kNoNorm) return;
  lanes = p.normLanes;
  lane = gl_LocalInvocationIndex & lanes - 1;
  // The norms rotate past one copy of this.
  [[dont_unroll]] for (uint i = 0; i < kRows; ++i) {
    [[unroll]] for (uint j = 1; j < kRows; ++j) norms[j - 1] = norms[j];
    const uint64_t row = locate(p.left, min(firstRow + i, p.rows - 1) * depth, 4);
    norms[kRows - 1] = normOf(row, depth, p.epsilon, kNorm == kLayerNorm);
  }
}

void stageRows(uint firstDepth, bool keepsNormed) {
  for (uint quad = gl_LocalInvocationIndex; quad < kStrands * kStrandLength / 4; quad += kGroupSize) {
    const uint k = firstDepth + 4 * quad;
    FOR_EACH_ROW(i) {
      vec4 x = vec4(0);
      if (k < depth && kNorm != kNoNorm) {
        x = normalised(norms[i], rows[i], p.weight, p.bias, k, depth, kNorm == kLayerNorm);
        if (keepsNormed && firstRow + i < p.rows) Bits128(locate(p.normed, (firstRow + i) * depth + k, 4)).bits = floatBitsToUint(x);
      } else if (k < depth && rows[i] != 0) {
        x = loadColumns(rows[i], k, depth);
      }
      slots[(i * kStrands + quad / (kStrandLength / 4)) * kRowPitch + quad % (kStrandLength / 4)] = x;
    }
  }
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

// Eight weights from each line at a time. Those past the depth are zero.
void sumDense(const uint type, uint64_t address, uvec4 lines, uint k) {
  const uint unrolled = kUnrolls ? kStrandLength : 8;
  [[dont_unroll]] for (uint first = 0; first < kStrandLength; first += unrolled) {
    [[unroll]] for (uint next = 0; next < unrolled; next += 8) {
      const uint d = (kUnrolls ? 0 : first) + next;
      mat4 low, high;
      FOR_FOUR(j) {
        const uint64_t at = locate(address, lines[j] + min(k + d, depth - 8), sizeOf(type));
        const uint kept = k + d < depth ? ~0u : 0u;
        const uvec4 bits = Bits128(at).bits & kept;
        low[j] = type == kF32 ? uintBitsToFloat(bits) : widenHalves(type, bits.xy);
        high[j] = type == kF32 ? uintBitsToFloat(Bits128(at + 16).bits & kept) : widenHalves(type, bits.zw);
      }
      addQuad(d / 4, low);
      addQuad(d / 4 + 1, high);
    }
  }
}

void sumBlocks(const uint format, uint64_t address, uvec4 lines, uint k) {
  const uint runsAtOnce = kUnrolls ? 2 : 1;
  const uint quadsAtOnce = kUnrolls ? 4 : 1;
  [[dont_unroll]] for (uint first = 0; first < 2; first += runsAtOnce) {
    [[unroll]] for (uint next = 0; next < runsAtOnce; ++next) {
      const uint run = kUnrolls ? next : first;
      Run runs[4];
      FOR_FOUR(j) runs[j] = decodeRun(format, address, (lines[j] + k) / kStrandLength, run * kRunLength, kRunLength);
      [[dont_unroll]] for (uint quad = 0; quad < 4; quad += quadsAtOnce) {
        [[unroll]] for (uint i = 0; i < quadsAtOnce; ++i) {
          mat4 weights;
          FOR_FOUR(j) weights[j] = takeFour(format, runs[j]);
          addQuad(4 * run + (kUnrolls ? i : quad), weights);
        }
      }
    }
  }
}

void sumStrand(const uint format, uint64_t address, uvec4 lines, uint k) {
  if (format >= kDense) sumDense(format - kDense, address, lines, k);
  else sumBlocks(format, address, lines, k);
}

// The first invocations each get the sum for one row and column.
float multiplyLines(uint member, uvec4 lines, bool keepsNormed) {
  const uint local = gl_LocalInvocationIndex;
  const uint64_t address = p.members[member].address;
  precise float total = 0.0;
  for (uint firstDepth = 0; firstDepth < depth; firstDepth += kStrands * kStrandLength) {
    stageRows(firstDepth, keepsNormed);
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
      for (uint s = 0; s < kStrands; s += 4) FOR_FOUR(j) total += slots[(s + j) * kSumPitch + local / 4][local % 4];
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
  bool keepsNormed = columnBlock == 0;
  uint member = uint(columnBlock >= p.members[0].endBlock) + uint(columnBlock >= p.members[1].endBlock);
  if (member > 0) columnBlock -= p.members[member - 1].endBlock;
  const uint group = kGrouped ? findGroup() : 0;
  const bool meetsWeights = !kGrouped || group < p.groups;
  findRows();

  [[dont_unroll]] for (const uint last = member + kChained; member <= last; ++member) {
    const Member own = p.members[member];
    // Places past the edge repeat the last one, since their sums are never stored.
    const uvec4 columns = min(columnBlock * kColumns + local % kFours * 4 + uvec4(0, 1, 2, 3), own.columns - 1);
    const uint halves = !meetsWeights ? 0 : 1 + (kPaired >> member & 1);
    uvec2 products = uvec2(0);
    [[dont_unroll]] for (uint side = 0; side < halves; ++side, keepsNormed = false) {
      const uvec4 lines = group * own.groupStride + (columns + side * own.columns) * own.lineStride;
      const uint total = floatBitsToUint(multiplyLines(member, lines, keepsNormed));
      products = side == 0 ? uvec2(total, 0) : uvec2(products.x, total);
    }
    coordinates[0] = 0;
    coordinates[1] = firstRow + local / kColumns;
    coordinates[2] = columnBlock * kColumns + local % kColumns;
    if (local < kRows * kColumns && coordinates[1] < p.rows && coordinates[2] < own.columns) runProgram(member, products);
  }
}
