#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "gemm.glsl"

// A workgroup takes a tile of the product, and each invocation keeps 4x4, 8x4 or 8x8 of its sums in registers.
#if defined(SUM_F32)
#define Pack vec4
#define TO_NUMBER asFloat
#define TO_VALUE ofFloat
#define MULTIPLY_ADD(a, b, sum) fma(Pack(a), b, sum)
#elif defined(SUM_U32)
#define Pack uvec4
#define TO_NUMBER uint
#define TO_VALUE ofWord
#define MULTIPLY_ADD(a, b, sum) (a * b + sum)
#else
#define Pack u64vec4
#define TO_NUMBER asLong
#define TO_VALUE ofLong
#define MULTIPLY_ADD(a, b, sum) (a * b + sum)
#endif
const uint kPack = 4;

const bool kLoadsVectors = kPackedA || kPackedB;

Pack loadPack(const uint side, uint64_t base, uint index) {
  const Four four = loadFactors(typeOf(side), base, index);
  return Pack(TO_NUMBER(four.x), TO_NUMBER(four.y), TO_NUMBER(four.z), TO_NUMBER(four.w));
}

void gatherPack(inout Pack pack, const uint i, const uint type, uint64_t base, uint index, bool counts) {
  const uvec2 element = loadElement(type, base, index);
  pack[i] = TO_NUMBER(counts ? element : uvec2(0));
}

#include "gemm_stage.glsl"

layout(constant_id = 19) const uint kRowPacks = 2;
layout(constant_id = 20) const uint kColumnPacks = 1;
// Long float sums are gathered block by block, at the price of twice the registers.
layout(constant_id = 21) const bool kBlocked = false;
// A compiler gives an unrolled step the registers for all its loads at once, which some chips cannot spare.
layout(constant_id = 22) const bool kLean = false;

const uint kBlockDepth = 256;
const uint kSums = 4 * kRowPacks * kColumnPacks;
const uint kLanesDown = kRows / (4 * kRowPacks);
const uint kLanesAcross = kColumns / (4 * kColumnPacks);
// Drivers that gain from vector loads gain from unrolling too. The others would only compile for longer.
const uint kUnrolled = kLoadsVectors && !kLean ? kStep : 4;

// They stay in registers only while every index is a constant.
Pack sums[kSums];
Pack earlier[kSums];

#define FOR_EACH_SUM(i) [[unroll]] for (uint i = 0; i < kSums; ++i)
#define FOR_FOUR(i) [[unroll]] for (uint i = 0; i < 4; ++i)

// Where element i of one of an invocation's packs lies in the tile. Neighbouring invocations read neighbouring lines,
// or neighbouring packs of one line.
uint outerOf(const uint side, uint pack, uint i) {
  const uint lanesOnSide = side == kA ? kLanesDown : kLanesAcross;
  const uint place = side == kA ? gl_LocalInvocationIndex / kLanesAcross : gl_LocalInvocationIndex % kLanesAcross;
  return alongDepth(side) ? place + lanesOnSide * (4 * pack + i) : 4 * (place + lanesOnSide * pack) + i;
}

// One pack of outer indices at each of four depths.
struct Square {
  Pack atDepth[4];
};

Square readSquare(const uint side, uint start, uint pack, uint depth) {
  Square square;
  FOR_FOUR(i) {
    if (alongDepth(side)) {
      const Pack line = staged[start + outerOf(side, pack, i) * pitchOf(side) + depth / 4];
      FOR_FOUR(d) square.atDepth[d][i] = line[d];
    } else {
      square.atDepth[i] = staged[start + (depth + i) * pitchOf(side) + outerOf(side, pack, 0) / 4];
    }
  }
  return square;
}

void multiplySquares(uint startA, uint startB, uint depth) {
  Square b[kColumnPacks];
  [[unroll]] for (uint column = 0; column < kColumnPacks; ++column) b[column] = readSquare(kB, startB, column, depth);
  [[unroll]] for (uint row = 0; row < kRowPacks; ++row) {
    const Square a = readSquare(kA, startA, row, depth);
    [[unroll]] for (uint column = 0; column < kColumnPacks; ++column) {
      FOR_FOUR(i) {
        const uint at = (4 * row + i) * kColumnPacks + column;
        FOR_FOUR(d) sums[at] = MULTIPLY_ADD(a.atDepth[d][i], b[column].atDepth[d], sums[at]);
      }
    }
  }
}

void multiplyStep(uint startA, uint startB, uint stepsDone) {
  [[dont_unroll]] for (uint first = 0; first < kStep; first += kUnrolled) {
    [[unroll]] for (uint depth = 0; depth < kUnrolled; depth += 4) multiplySquares(startA, startB, first + depth);
  }
  if (kBlocked && stepsDone % (kBlockDepth / kStep) == 0) {
    FOR_EACH_SUM(i) earlier[i] += sums[i], sums[i] = Pack(0);
  }
}

void main() {
  if (!findTile()) return;
  FOR_EACH_SUM(i) sums[i] = earlier[i] = Pack(0);
  sumSlab();
  if (kBlocked) FOR_EACH_SUM(i) sums[i] += earlier[i];

  // The sums rotate past one copy of the epilogue.
  [[dont_unroll]] for (uint at = 0; at < kSums; ++at) {
    Pack products = sums[0];
    [[unroll]] for (uint i = 1; i < kSums; ++i) sums[i - 1] = sums[i];
    const uint row = outerOf(kA, at / kColumnPacks / 4, at / kColumnPacks % 4);
    [[dont_unroll]] for (uint i = 0; i < (firstOuter.x + row < endOuter.x ? 4 : 0); ++i) {
      finishElement(row, outerOf(kB, at % kColumnPacks, i), TO_VALUE(products.x));
      products = products.yzwx;
    }
  }
}
