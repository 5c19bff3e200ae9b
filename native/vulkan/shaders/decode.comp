#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "float.glsl"
layout(constant_id = 2) const uint kFormat = 0;
#include "blocks.glsl"

// An invocation takes four weights, so that neighbouring invocations store side by side.
layout(constant_id = 0) const bool kPicks = false;
layout(constant_id = 1) const bool kPacked = false;  // whether a vector store can write the result

PARAMETERS {
  uint64_t blocks;
  uint64_t picks;
  uint64_t result;
  uint fours;
  uint rows;
  uint rowStride;
  Divisor foursInRow;
};

void main() {
  const uint four = invocationIndex();
  if (four >= p.fours) return;
  uint row = four;
  const uint column = 4 * peel(row, p.foursInRow);
  if (kPicks) row = loadWord(p.picks, row);
  vec4 weights = vec4(notANumber());
  if (row < p.rows) weights = decodeFour(kFormat, p.blocks, row * p.rowStride + column);
  if (kPacked) Bits128(locate(p.result, four, 16)).bits = floatBitsToUint(weights);
  else [[unroll]] for (uint i = 0; i < 4; ++i) storeFloat(p.result, 4 * four + i, weights[i]);
}
