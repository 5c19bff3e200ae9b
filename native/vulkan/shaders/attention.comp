#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "arithmetic.glsl"
#include "attention.glsl"
#include "attention_operands.glsl"

// A workgroup owns a few rows of one side, queries or keys, and walks the other side 64 rows at a time. It scores each
// block, turns the scores into weights, and adds up the rows of the mixed matrix by them. Only that block of scores
// ever exists. A gradient weighs by the derivative of the scores, for which it needs a second product.

// The pitches of 5 and 17 avoid bank conflicts.
shared vec4 ownTile[8 * kRows * 4];
shared vec4 otherTile[kBlock * 5];
shared vec4 weights[8 * kRows * 17];
shared uint spoiled;  // one more than the first row of the latest block in which the mixed matrix is not finite

uint firstOwn;
uint across;
uint down;
bool busy;  // whether any of this invocation's rows exists

#define FOR_EACH_ROW(i) [[unroll]] for (uint i = 0; i < kRows; ++i)
#define FOR_EACH_SLICE(s) [[unroll]] for (uint s = 0; s < kSlices; ++s)

uint ownRow(uint i) { return firstOwn + down + 8 * i; }
uint weightsOf(uint i) { return (down + 8 * i) * 17; }

// Element [i][j] is own row i times the other side's row first + across + 16j.
mat4 multiplyRows(const uint own, const uint other, uint first) {
  const uint line = gl_LocalInvocationIndex / 4;
  const uint quad = gl_LocalInvocationIndex % 4;
  mat4 products = mat4(0);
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

vec4 sums[kSlices][kRows];
vec4 peaks;   // of each own row
vec4 totals;  // this invocation's share of each own row's weights

// Leaves the weights relative to the largest score so far, and shrinks the earlier sums to match.
void weighForward(uint first, mat4 scores) {
  FOR_EACH_ROW(i) {
    float peak = peaks[i];
    FOR_FOUR(j) {
      float bias;
      const bool seen = sees(ownRow(i), first + across + 16 * j, bias);
      scores[i][j] = seen ? logitOf(scores[i][j], bias).x : uintBitsToFloat(kHiddenBits);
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
    FOR_FOUR(j) quad[j] = decay(scores[i][j] - raised[i]) * p.peakWeight;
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
    queries[q] = vec3(statistics.x, statistics.y == 0.0 ? 0.0 : p.peakWeight / statistics.y, loadFloat(p.deltas, index));
  }
  FOR_EACH_ROW(i) {
    vec4 quad;
    FOR_FOUR(j) {
      const vec3 query = queries[kOwnsKeys ? j : i];
      float bias;
      const bool seen = sees(ownRow(i), first + across + 16 * j, bias);
      const vec2 logit = logitOf(scores[i][j], bias);
      precise float shifted = logit.x - query.x;
      const float slope = p.views[kOwnSecond].width == 0 ? 1.0 : (slopes[i][j] - query.z) * logit.y;
      quad[j] = seen ? decay(shifted) * query.y * slope : 0.0;
    }
    weights[weightsOf(i) + across] = quad;
  }
}

bvec4 areSpecial(vec4 quad) { return greaterThanEqual(floatBitsToUint(quad) & ~kSignBit, uvec4(kInfinityBits)); }

// Each step brings in the 16 rows that four quads of weights stand for. A weight of zero does not hide NaN or Inf, so
// those are left to mixSpecials.
void mixRows(uint first, uint firstColumn) {
  for (uint quad = 0; quad < 16; quad += 4) {
    FOR_EACH_SLICE(s) {
      barrier();
      [[unroll]] for (uint line = 0; line < 16; line += 8) {
        const uint row = first + quad + (line + down) / 4 + 16 * (down % 4);
        const vec4 loaded = loadQuad(kMixed, row, firstColumn + 64 * s + 4 * across);
        otherTile[16 * (line + down) + across] = mix(loaded, vec4(0), areSpecial(loaded));
        if (any(areSpecial(loaded))) atomicMax(spoiled, first + 1);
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

void mixSpecials(uint first, uint firstColumn) {
  const uint rows = spoiled == first + 1 ? kBlock : 0;
  [[dont_unroll]] for (uint row = 0; row < rows; ++row) {
    vec4 loaded[kSlices];
    FOR_EACH_SLICE(s) loaded[s] = loadQuad(kMixed, first + row, firstColumn + 64 * s + 4 * across);
    FOR_EACH_ROW(i) {
      float bias;
      if (!sees(ownRow(i), first + row, bias)) continue;
      const float weight = weights[weightsOf(i) + row % 16][row / 16];
      FOR_EACH_SLICE(s) sums[s][i] = mix(sums[s][i], sums[s][i] + weight * loaded[s], areSpecial(loaded[s]));
    }
  }
}

// A sink is a logit that has been seen already.
void startWithSinks() {
  FOR_EACH_ROW(i) {
    const float sink = loadFloat(p.sinks, timeAndHead(kOwn, ownRow(i)).y);
    peaks[i] = max(sink, kNoPeak);
    totals[i] = across == 0 ? decay(sink - peaks[i]) * p.peakWeight : 0.0;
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

  // The parts divide the blocks that causality and the window leave to these rows.
  const int64_t firstTime = timeAndHead(kOwn, firstOwn).x;
  const int64_t lastTime = timeAndHead(kOwn, min(firstOwn + 8 * kRows, p.views[kOwn].rows) - 1).x;
  const i64vec2 times = kOwnsKeys ? i64vec2(firstTime - p.bandEnd, lastTime - p.bandBegin) + 1l
                                  : i64vec2(firstTime + p.bandBegin, lastTime + p.bandEnd);
  const uvec2 reach = uvec2(clamp(times * int64_t(p.views[kOther].group.extent), 0l, int64_t(p.views[kOther].rows)));
  const uint begin = reach.x / kBlock * kBlock + part * p.partRows;
  const uint end = min(begin + p.partRows, reach.y);

  FOR_EACH_SLICE(s) FOR_EACH_ROW(i) sums[s][i] = vec4(0);
  peaks = vec4(kNoPeak);
  totals = vec4(0);
  if (!kGradient && part == 0 && p.sinks != 0) startWithSinks();
  if (gl_LocalInvocationIndex == 0) spoiled = 0;
  // Mesa 26's lavapipe walks through a loop of no rounds with no lane active, and then reads parameters at address 0.
  if (begin < end) {
    uint first = begin;
    do {
      const mat4 scores = multiplyRows(kOwn, kOther, first);
      if (kGradient) weighBackward(first, scores);
      else weighForward(first, scores);
      mixRows(first, firstColumn);
      mixSpecials(first, firstColumn);
    } while ((first += kBlock) < end);
  }
  if (!kGradient) gatherTotals();
  storeRows(part, firstColumn);
}
