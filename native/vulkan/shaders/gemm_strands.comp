#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "gemm.glsl"
#include "gemm_tile.glsl"
#include "blocks.glsl"

// A tiled product with one defined order of sums: each strand of 32 depths is summed in order from zero, and then the
// strands are. An invocation stages 16 depths of one line of each operand, which for quantised weights is one run, and
// keeps the sums of four columns in 4 or 8 rows.
layout(constant_id = 18) const bool kEncoded = false;
layout(constant_id = 19) const uint kFormat = 0;

const uint kOwnRows = kRows / 8;
const uint kQuads = kStrandLength / 4;
// Blocks that run across the depth are staged as 16 columns at one depth.
const bool kAcross = kEncoded && !kAlongDepthB;
// Drivers that gain from vector loads gain from unrolling too. The others would only compile for longer.
const uint kUnrolled = kPackedA ? 4 : 1;

shared vec4 staged[(kRows + kColumns) * kQuads];

vec4 totals[kOwnRows];

#define FOR_EACH_ROW(i) [[unroll]] for (uint i = 0; i < kOwnRows; ++i)
#define FOR_FOUR(j) [[unroll]] for (uint j = 0; j < 4; ++j)

// Each line has its own order of quads, which avoids bank conflicts without padding.
uint placeOf(const uint side, uint line, uint quad) { return (side * kRows + line) * kQuads + (quad ^ line % kQuads); }

// Depths past the end are zero.
vec4 loadQuad(const uint side, uint start, uint k) {
  if (k >= slab.end) return vec4(0);
  if (isPacked(side) && alongDepth(side)) {
    return loadFourFloats(typeOf(side), locate(addressOf(side), start + depthIn(side, k), sizeOf(typeOf(side))));
  }
  vec4 quad;
  [[dont_unroll]] for (uint i = 0; i < 4; ++i) {
    const uint index = start + depthIn(side, min(k + i, slab.end - 1));
    const float x = asFloat(loadElement(typeOf(side), addressOf(side), index));
    quad = vec4(quad.yzw, k + i < slab.end ? x : 0.0);
  }
  return quad;
}

// The quads rotate past the loads, so that they need not all be unrolled.
mat4 loadRun(const uint side, uint start, uint k) {
  mat4 run;
  [[dont_unroll]] for (uint first = 0; first < 4; first += kUnrolled) {
    [[unroll]] for (uint j = 0; j < kUnrolled; ++j) run = mat4(run[1], run[2], run[3], loadQuad(side, start, k + 4 * (first + j)));
  }
  return run;
}

void multiplyStrand() {
  const uint across = gl_LocalInvocationIndex % 16, down = gl_LocalInvocationIndex / 16;
  precise vec4 sums[kOwnRows];
  FOR_EACH_ROW(i) sums[i] = vec4(0);
  [[dont_unroll]] for (uint first = 0; first < kQuads; first += kUnrolled) {
    [[unroll]] for (uint next = 0; next < kUnrolled; ++next) {
      mat4 b;
      FOR_FOUR(j) b[j] = staged[placeOf(kB, across + 16 * j, first + next)];
      b = transpose(b);
      FOR_EACH_ROW(i) {
        const vec4 a = staged[placeOf(kA, down + 8 * i, first + next)];
        FOR_FOUR(d) sums[i] = fma(vec4(a[d]), b[d], sums[i]);
      }
    }
  }
  FOR_EACH_ROW(i) {
    precise vec4 total = totals[i] + sums[i];
    totals[i] = total;
  }
}

void main() {
  if (!findTile()) return;
  const uint local = gl_LocalInvocationIndex;
  const uint line = local / 2, inStrand = local % 2 * kRunLength;
  const uint startA = outerStart(kA, line, 1), startB = kAcross ? outerStart(kB, local % 4 * kRunLength, kRunLength) : outerStart(kB, line, 1);
  FOR_EACH_ROW(i) totals[i] = vec4(0);

  // Each round fetches one strand while it multiplies the one before, which hides the loads' latency.
  for (uint k = slab.begin; k < slab.end + kStrandLength; k += kStrandLength) {
    mat4 a, b;
    Run run = Run(uvec4(0), 0.0, 0.0);
    const uint depthB = k + (kAcross ? local / 4 : inStrand), indexB = startB + depthInB(depthB);
    if (line < kRows) a = loadRun(kA, startA, k + inStrand);
    if (!kEncoded) b = loadRun(kB, startB, depthB);
    else if (depthB < slab.end) run = decodeRun(kFormat, p.b.address, indexB / kStrandLength, indexB & kRunLength, kRunLength);
    if (k > slab.begin) multiplyStrand();
    if (k >= slab.end) break;
    barrier();
    FOR_FOUR(j) {
      if (line < kRows) staged[placeOf(kA, line, inStrand / 4 + j)] = a[j];
      const vec4 quad = kEncoded ? takeFour(kFormat, run) : b[j];
      if (!kAcross) staged[placeOf(kB, line, inStrand / 4 + j)] = quad;
      else FOR_FOUR(i) staged[placeOf(kB, local % 4 * kRunLength + 4 * j + i, local / 16)][local / 4 % 4] = quad[i];
    }
    barrier();
  }

  // The sums rotate past one copy of the epilogue.
  [[dont_unroll]] for (uint i = 0; i < kOwnRows; ++i) {
    vec4 products = totals[0];
    [[unroll]] for (uint j = 1; j < kOwnRows; ++j) totals[j - 1] = totals[j];
    [[dont_unroll]] for (uint j = 0; j < 4; ++j, products = products.yzwx) {
      finishElement(local / 16 + 8 * i, local % 16 + 16 * j, ofFloat(products.x));
    }
  }
}
