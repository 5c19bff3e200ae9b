#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_NV_cooperative_matrix2 : require
#include "matrices.glsl"
#include "gemm_tile.glsl"

// The whole tile is one cooperative matrix, and the driver stages the operands. A plain matrix is loaded by tensor
// addressing; any other operand, such as a convolution's patches, is gathered element by element.
// With ONE_SUBGROUP the workgroup is one subgroup and gathers everything, which is as much as lavapipe can run.
layout(constant_id = 18) const uint kStripRows = 8;
layout(constant_id = 19) const bool kPlainA = false;
layout(constant_id = 20) const bool kPlainB = false;

#ifdef ONE_SUBGROUP
#define SCOPE gl_ScopeSubgroup
#else
#define SCOPE gl_ScopeWorkgroup
#endif
#define MatrixA coopmat<Element, SCOPE, kRows, kStep, gl_MatrixUseA>
#define MatrixB coopmat<Element, SCOPE, kStep, kColumns, gl_MatrixUseB>
#define Sums coopmat<float, SCOPE, kRows, kColumns, gl_MatrixUseAccumulator>

layout(buffer_reference, std430, buffer_reference_align = 2) readonly buffer OneElement { Element value; };

Element gather(const uint side, uint outer, uint depth) {
  if (depth >= slab.end) return Element(0.0);
  return OneElement(locate(addressOf(side), outerStart(side, outer, 1) + depthIn(side, depth), 2)).value;
}
Element gatherA(const uint row, const uint column, const Element old, const uint depth) {
  return gather(kA, row, depth + column);
}
Element gatherB(const uint row, const uint column, const Element old, const uint depth) {
  return gather(kB, column, depth + row);
}

#ifdef ONE_SUBGROUP
#define LOAD(matrix, side, isPlain, gatherer, depth, clamping) coopMatPerElementNV(matrix, matrix, gatherer, depth)
#else
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Elements { Element values[]; };

// Puts an outer index and a depth into memory's order.
uvec2 oriented(const uint side, uint outer, uint depth) {
  return alongDepth(side) ? uvec2(outer, depth) : uvec2(depth, outer);
}

// Lines start on whole packs. The masks change no value, but let the driver see that it may use vector loads.
#define LOAD(matrix, side, isPlain, gatherer, depth, clamping)                                                  \
  if (isPlain) {                                                                                                \
    const uvec2 extents = oriented(side, endOuter[side], slab.end);                                             \
    const uvec2 first = oriented(side, firstOuter[side], depth);                                                \
    const uvec2 span = oriented(side, side == kA ? kRows : kColumns, kStep);                                    \
    tensorLayoutNV<2, clamping> lines = createTensorLayoutNV(2, clamping);                                      \
    lines = setTensorLayoutDimensionNV(lines, extents.x, extents.y);                                            \
    lines = setTensorLayoutStrideNV(lines, (alongDepth(side) ? outerIn(side, 1) : depthIn(side, 1)) & ~7u, 1);  \
    lines = sliceTensorLayoutNV(lines, first.x, span.x, first.y & ~7u, span.y);                                 \
    Elements source = Elements(locate(addressOf(side), slabIn(side), 2));                                       \
    if (alongDepth(side) == (side == kA)) coopMatLoadTensorNV(matrix, source.values, 0, lines);                 \
    else coopMatLoadTensorNV(matrix, source.values, 0, lines, createTensorViewNV(2, false, 1, 0));              \
  } else {                                                                                                      \
    coopMatPerElementNV(matrix, matrix, gatherer, depth);                                                       \
  }
#endif

// A macro, because the clamping is part of a type.
#define ADD_STEP(depth, clamping)                   \
  {                                                 \
    MatrixA a = MatrixA(0.0);                       \
    MatrixB b = MatrixB(0.0);                       \
    LOAD(a, kA, kPlainA, gatherA, depth, clamping); \
    LOAD(b, kB, kPlainB, gatherB, depth, clamping); \
    sums = coopMatMulAdd(a, b, sums);               \
  }

const uint kStripPitch = kColumns + 8;
shared float strip[kStripRows * kStripPitch];

// The driver may call this twice for an element, so the epilogue, which may update memory, cannot run here.
float keepInStrip(const uint row, const uint column, const float sum, const uint firstRow) {
  if (row - firstRow < kStripRows) strip[(row - firstRow) * kStripPitch + column] = sum;
  return sum;
}

void main() {
  if (!findTile()) return;
  Sums sums = Sums(0.0);
  uint depth = slab.begin;
  // The inside of a product needs no clamping, and unrolling lets the driver load one step during the one before.
  if (kPlainA && kPlainB && all(lessThanEqual(firstOuter + uvec2(kRows, kColumns), endOuter))) {
    [[dont_unroll]] while (depth + 4 * kStep <= slab.end) {
      [[unroll]] for (uint i = 0; i < 4; ++i, depth += kStep) ADD_STEP(depth, gl_CooperativeMatrixClampModeUndefinedNV)
    }
  }
  [[dont_unroll]] for (; depth < slab.end; depth += kStep) ADD_STEP(depth, gl_CooperativeMatrixClampModeConstantNV)

  [[dont_unroll]] for (uint firstRow = 0; firstRow < min(kRows, endOuter.x - firstOuter.x); firstRow += kStripRows) {
    coopMatPerElementNV(sums, sums, keepInStrip, firstRow);
    barrier();
    [[dont_unroll]] for (uint at = gl_LocalInvocationIndex; at < kStripRows * kColumns; at += kGroupSize) {
      const uint row = at / kColumns;
      finishElement(firstRow + row, at % kColumns, ofFloat(strip[row * kStripPitch + at % kColumns]));
    }
    barrier();
  }
}
