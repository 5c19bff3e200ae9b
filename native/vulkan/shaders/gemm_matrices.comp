#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_basic : require
#include "matrices.glsl"

// The subgroups, which must be full, share out the tile in two rows, and each keeps its part as a grid of cooperative
// matrices.
#define Pack uvec4
const uint kPack = 8;

Pack loadPack(const uint side, uint64_t base, uint index) { return Bits128(locate(base, index, 2)).bits; }

void gatherPack(inout Pack pack, const uint i, const uint type, uint64_t base, uint index, bool counts) {
  const uint bits = uint(Bits16(locate(base, index, 2)).bits);
  pack[i / 2] |= (counts ? bits : 0) << 16 * (i % 2);
}

#include "gemm_stage.glsl"

layout(constant_id = 19) const uint kM = 16;
layout(constant_id = 20) const uint kN = 16;
layout(constant_id = 21) const uint kK = 16;
layout(constant_id = 22) const uint kSubgroupSize = 32;

const uint kSubgroupsAcross = kGroupSize / kSubgroupSize / 2;
const uint kDown = kRows / 2 / kM;
const uint kAcross = kColumns / kSubgroupsAcross / kN;

#define MatrixA coopmat<Element, gl_ScopeSubgroup, kM, kK, gl_MatrixUseA>
#define MatrixB coopmat<Element, gl_ScopeSubgroup, kK, kN, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, kM, kN, gl_MatrixUseAccumulator>
#define FOR_EACH_ROW(i) [[unroll]] for (uint i = 0; i < kDown; ++i)
#define FOR_EACH_COLUMN(j) [[unroll]] for (uint j = 0; j < kAcross; ++j)

Sums sums[kDown * kAcross];

uint rowOf(uint i) { return (gl_SubgroupID / kSubgroupsAcross * kDown + i) * kM; }
uint columnOf(uint j) { return (gl_SubgroupID % kSubgroupsAcross * kAcross + j) * kN; }

uint packAt(const uint side, uint outer, uint depth) {
  return alongDepth(side) ? outer * pitchOf(side) + depth / kPack : depth * pitchOf(side) + outer / kPack;
}

void multiplyStep(uint startA, uint startB, uint stepsDone) {
  [[dont_unroll]] for (uint depth = 0; depth < kStep; depth += kK) {
    MatrixB b[kAcross];
    FOR_EACH_COLUMN(j) {
      const uint at = startB + packAt(kB, columnOf(j), depth);
      if (kAlongDepthB) coopMatLoad(b[j], staged, at, kPitchB, gl_CooperativeMatrixLayoutColumnMajor);
      else coopMatLoad(b[j], staged, at, kPitchB, gl_CooperativeMatrixLayoutRowMajor);
    }
    FOR_EACH_ROW(i) {
      MatrixA a;
      const uint at = startA + packAt(kA, rowOf(i), depth);
      if (kAlongDepthA) coopMatLoad(a, staged, at, kPitchA, gl_CooperativeMatrixLayoutRowMajor);
      else coopMatLoad(a, staged, at, kPitchA, gl_CooperativeMatrixLayoutColumnMajor);
      FOR_EACH_COLUMN(j) sums[i * kAcross + j] = coopMatMulAdd(a, b[j], sums[i * kAcross + j]);
    }
  }
}

void main() {
  if (!findTile()) return;
  FOR_EACH_ROW(i) FOR_EACH_COLUMN(j) sums[i * kAcross + j] = Sums(0.0);
  sumSlab();

  // Which invocation holds which element is hidden, so each matrix goes to the epilogue through a piece of shared
  // memory that is its subgroup's own.
  const uint start = gl_SubgroupID * (kM * kN / 4);
  [[dont_unroll]] for (uint at = 0; at < kDown * kAcross; ++at) {
    FOR_EACH_ROW(i) FOR_EACH_COLUMN(j) {
      if (at == i * kAcross + j) {
        coopMatStore(sums[i * kAcross + j], staged, start, kN / 4, gl_CooperativeMatrixLayoutRowMajor);
      }
    }
    subgroupBarrier();
    [[dont_unroll]] for (uint element = gl_SubgroupInvocationID; element < kM * kN; element += kSubgroupSize) {
      finishElement(rowOf(at / kAcross) + element / kN, columnOf(at % kAcross) + element % kN,
                    ofWord(staged[start + element / 4][element % 4]));
    }
    subgroupBarrier();
  }
}
