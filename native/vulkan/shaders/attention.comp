#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "float.glsl"
#include "attention.glsl"

// A workgroup owns a few rows of one side, queries or keys, and walks the other side 64 rows at a time. It scores each
// block, turns the scores into weights, and adds up the rows of the mixed matrix by them. Only that block of scores
// ever exists. A gradient weighs by the derivative of the scores, for which it needs a second product.
const uint kOwn = 0, kOther = 1, kOwnSecond = 2, kOtherSecond = 3, kMixed = 4, kTarget = 5;

PARAMETERS {
  View views[6];
  uint64_t statistics;  // dense [parts, batch, query, head]
  uint64_t deltas;      // dense [batch, query, head]: the result's dot product with its gradient
  uint64_t mask;
  uint maskStrides[4];
  uint groups;
  Divisor slabs;  // of the target's width
  Divisor blocks;
  Divisor keyHeads;
  Divisor batches;
  uint partRows;
  uint isWhole;
  uint queries;
  int lead;  // a query sees keys up to this far past its own position
  float scale;
};

layout(constant_id = 0) const uint kRows = 4;    // for each invocation
layout(constant_id = 1) const uint kSlices = 1;  // of 64 columns, in one slab
layout(constant_id = 2) const bool kGradient = false;
layout(constant_id = 3) const bool kOwnsKeys = false;
layout(constant_id = 4) const bool kMasked = false;
layout(constant_id = 5) const bool kVectors = false;

const uint kQueries = kOwnsKeys ? kOther : kOwn;
const uint kBlock = 64;

// The pitches of 5 and 17 avoid bank conflicts.
shared vec4 ownTile[8 * kRows * 4];
shared vec4 otherTile[kBlock * 5];
shared vec4 weights[8 * kRows * 17];

uint batch;
uint keyHead;
uint firstOwn;
uint across;
uint down;
bool busy;  // whether any of this invocation's rows exists

#define FOR_EACH_ROW(i) [[unroll]] for (uint i = 0; i < kRows; ++i)
#define FOR_FOUR(j) [[unroll]] for (uint j = 0; j < 4; ++j)
#define FOR_EACH_SLICE(s) [[unroll]] for (uint s = 0; s < kSlices; ++s)

uint ownRow(uint i) { return firstOwn + down + 8 * i; }
uint weightsOf(uint i) { return (down + 8 * i) * 17; }

uvec2 timeAndHead(const uint view, uint row) {
  const uint member = peel(row, p.views[view].group);
  return uvec2(row, keyHead * p.views[view].group.extent + member);
}

uint offsetOf(const uint view, uint row) {
  const uvec2 at = timeAndHead(view, row);
  return batch * p.views[view].batchStride + at.x * p.views[view].timeStride + at.y * p.views[view].headStride;
}

uint statisticOf(uint row) {
  const uvec2 at = timeAndHead(kQueries, min(row, p.views[kQueries].rows - 1));
  return (batch * p.queries + at.x) * p.keyHeads.extent * p.views[kQueries].group.extent + at.y;
}

// Zero outside the matrix.
vec4 loadQuad(const uint view, uint row, uint column) {
  const uint width = p.views[view].width;
  if (row >= p.views[view].rows || column >= width) return vec4(0);
  const uint64_t start = locate(p.views[view].address, offsetOf(view, row) + column, 4);
  if (kVectors) return uintBitsToFloat(Bits128(start).bits);
  vec4 quad;
  FOR_FOUR(j) quad[j] = loadFloat(start, min(j, width - 1 - column));
  return mix(vec4(0), quad, lessThan(column + uvec4(0, 1, 2, 3), uvec4(width)));
}

// Element [i][j] is own row i times the other side's row first + across + 16j.
mat4 multiplyRows(const uint own, const uint other, uint first) {
  const uint line = gl_LocalInvocationIndex / 4;
  const uint quad = gl_LocalInvocationIndex % 4;
  mat4 products = mat4(0);
  // A parameter read in a loop's condition can crash Mesa 26's lavapipe, where an outer loop runs no rounds.
  const uint width = p.views[own].width;
  for (uint column = 4 * quad; column - 4 * quad < width; column += 16) {
    barrier();
    if (line < 8 * kRows) ownTile[4 * line + quad] = loadQuad(own, firstOwn + line, column);
    otherTile[5 * line + quad] = loadQuad(other, first + line, column);
    otherTile[5 * (line + 32) + quad] = loadQuad(other, first + line + 32, column);
    barrier();
    for (uint d = 0; d < (busy ? 4 : 0); ++d) {
      mat4 others;
      FOR_FOUR(j) others[j] = otherTile[5 * (across + 16 * j) + d];
      FOR_EACH_ROW(i) products[i] += ownTile[4 * (down + 8 * i) + d] * others;
    }
  }
  return products;
}

bool sees(uint own, uint other) {
  if (own >= p.views[kOwn].rows || other >= p.views[kOther].rows) return false;
  const uvec2 query = timeAndHead(kQueries, kOwnsKeys ? other : own);
  const uint key = kOwnsKeys ? own : other;
  if (int(key) - int(query.x) > p.lead) return false;
  if (!kMasked) return true;
  const uint index =
      batch * p.maskStrides[0] + query.y * p.maskStrides[1] + query.x * p.maskStrides[2] + key * p.maskStrides[3];
  return uint(Bits8(locate(p.mask, index, 1)).bits) != 0;
}

vec4 sums[kSlices][kRows];
vec4 peaks;   // of each own row
vec4 totals;  // this invocation's share of each own row's weights

// Leaves the weights relative to the largest score so far, and shrinks the earlier sums to match.
void weighForward(uint first, mat4 scores) {
  FOR_EACH_ROW(i) {
    float peak = peaks[i];
    FOR_FOUR(j) {
      precise float score = scores[i][j] * p.scale;
      scores[i][j] = sees(ownRow(i), first + across + 16 * j) ? score : withSign(kInfinityBits, kSignBit);
      peak = max(peak, scores[i][j]);
    }
    weights[weightsOf(i) + across].x = peak;
  }
  barrier();
  vec4 raised = peaks;
  for (uint lane = 0; lane < (busy ? 16 : 0); ++lane) {
    FOR_EACH_ROW(i) raised[i] = max(raised[i], weights[weightsOf(i) + lane].x);
  }
  barrier();
  FOR_EACH_ROW(i) {
    vec4 quad;
    FOR_FOUR(j) quad[j] = decay(scores[i][j] - raised[i]);
    weights[weightsOf(i) + across] = quad;
    const float shrink = decay(peaks[i] - raised[i]);
    totals[i] = totals[i] * shrink + (quad.x + quad.y) + (quad.z + quad.w);
    FOR_EACH_SLICE(s) sums[s][i] *= shrink;
  }
  peaks = raised;
}

// The values' gradient has no second product, and takes the plain weights.
void weighBackward(uint first, mat4 scores) {
  const mat4 slopes = multiplyRows(kOwnSecond, kOtherSecond, first);
  vec3 queries[4];
  FOR_FOUR(q) {
    const uint index = statisticOf(kOwnsKeys ? first + across + 16 * q : ownRow(q));
    const vec2 statistics = loadStatistics(p.statistics, index);
    queries[q] = vec3(statistics.x, statistics.y == 0.0 ? 0.0 : 1.0 / statistics.y, loadFloat(p.deltas, index));
  }
  FOR_EACH_ROW(i) {
    vec4 quad;
    FOR_FOUR(j) {
      const vec3 query = queries[kOwnsKeys ? j : i];
      precise float shifted = scores[i][j] * p.scale - query.x;
      const float slope = p.views[kOwnSecond].width == 0 ? 1.0 : (slopes[i][j] - query.z) * p.scale;
      quad[j] = sees(ownRow(i), first + across + 16 * j) ? decay(shifted) * query.y * slope : 0.0;
    }
    weights[weightsOf(i) + across] = quad;
  }
}

// Each step brings in the 16 rows that four quads of weights stand for.
void mixRows(uint first, uint firstColumn) {
  for (uint quad = 0; quad < 16; quad += 4) {
    FOR_EACH_SLICE(s) {
      barrier();
      [[unroll]] for (uint line = 0; line < 16; line += 8) {
        const uint row = first + quad + (line + down) / 4 + 16 * (down % 4);
        otherTile[16 * (line + down) + across] = loadQuad(kMixed, row, firstColumn + 64 * s + 4 * across);
      }
      barrier();
      for (uint d = 0; d < (busy ? 4 : 0); ++d) {
        mat4 rows;
        FOR_FOUR(j) rows[j] = otherTile[16 * (4 * d + j) + across];
        FOR_EACH_ROW(i) sums[s][i] += rows * weights[weightsOf(i) + quad + d];
      }
    }
  }
}

void gatherTotals() {
  barrier();
  FOR_EACH_ROW(i) weights[weightsOf(i) + across].x = totals[i];
  barrier();
  totals = vec4(0);
  for (uint lane = 0; lane < 16; ++lane) {
    FOR_EACH_ROW(i) totals[i] += weights[weightsOf(i) + lane].x;
  }
}

void storeRows(uint part, uint firstColumn) {
  const uint width = p.views[kTarget].width;
  const uint64_t earlierRows = uint64_t(part) * p.batches.extent * p.keyHeads.extent * p.views[kOwn].rows;
  FOR_EACH_ROW(i) {
    if (ownRow(i) >= p.views[kOwn].rows) break;
    if (!kGradient && firstColumn + across == 0) {
      storeStatistics(p.statistics + 8 * earlierRows, statisticOf(ownRow(i)), vec2(peaks[i], totals[i]));
    }
    const float factor = !kGradient && p.isWhole != 0 ? inverseOrZero(totals[i]) : 1.0;
    const uint64_t start = locate(p.views[kTarget].address + 4 * earlierRows * width, offsetOf(kTarget, ownRow(i)), 4);
    FOR_EACH_SLICE(s) {
      vec4 quad = sums[s][i] * factor;
      const uint column = firstColumn + 64 * s + 4 * across;
      [[dont_unroll]] for (uint c = column; c < min(column + 4, width); ++c) {
        storeFloat(start, c, quad.x);
        quad = quad.yzwx;
      }
    }
  }
}

void main() {
  uint part = groupIndex();
  if (part >= p.groups) return;
  const uint firstColumn = peel(part, p.slabs) * 64 * kSlices;
  firstOwn = peel(part, p.blocks) * 8 * kRows;
  keyHead = peel(part, p.keyHeads);
  batch = peel(part, p.batches);
  across = gl_LocalInvocationIndex % 16;
  down = gl_LocalInvocationIndex / 16;
  busy = ownRow(0) < p.views[kOwn].rows;

  // Blocks that causality hides are skipped.
  uint begin = part * p.partRows;
  uint end = min(begin + p.partRows, p.views[kOther].rows);
  if (kOwnsKeys) {
    begin = max(begin, uint(max(int(firstOwn) - p.lead, 0)) * p.views[kOther].group.extent / kBlock * kBlock);
  } else {
    const uint lastQuery = timeAndHead(kOwn, min(firstOwn + 8 * kRows, p.views[kOwn].rows) - 1).x;
    end = uint(clamp(int64_t(lastQuery) + 1 + p.lead, 0l, int64_t(end)));
  }

  FOR_EACH_SLICE(s) FOR_EACH_ROW(i) sums[s][i] = vec4(0);
  peaks = vec4(kNoPeak);
  totals = vec4(0);
  for (uint first = begin; first < end; first += kBlock) {
    const mat4 scores = multiplyRows(kOwn, kOther, first);
    if (kGradient) weighBackward(first, scores);
    else weighForward(first, scores);
    mixRows(first, firstColumn);
  }
  if (!kGradient) gatherTotals();
  storeRows(part, firstColumn);
}
