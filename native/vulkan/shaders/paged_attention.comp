#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "arithmetic.glsl"
#include "pages.glsl"
#include "paged_sums.glsl"

// A workgroup has a few slots, each for one query: the heads that share a key head, of one row or of several. It takes
// the keys in segments that start at multiples of 128 in their text. Each invocation scores one key for all slots, and
// then adds up four columns of the values for a few slots. Every sum runs in order, and none meets another slot's.
PARAMETERS {
  Pages pages;
  uint64_t queries;
  uint64_t sinks;
  uint64_t sums;  // [part, row, head, quad]
  uint64_t result;
  uint rowStride;
  uint headStride;
  uint rows;
  uint group;  // query heads for each key head
  uint tileRows;
  uint tileHeads;
  uint groups;
  Divisor slabs;  // of the values' width
  Divisor headBlocks;
  Divisor keyHeads;
  Divisor rowTiles;
  uint firstSegment;  // counted from the first that the slots see
  uint segments;      // for each workgroup
  uint finishes;
  uint window;
  float scale;
  float softCap;
  float inverseCap;
};

layout(constant_id = 0) const uint kSlots = 4;
layout(constant_id = 1) const uint kAcross = 32;  // invocations along the values' width
layout(constant_id = 2) const uint kCacheType = kF32;
layout(constant_id = 3) const bool kSplits = false;  // each workgroup takes one segment, and leaves the merging
layout(constant_id = 4) const bool kCapped = false;
layout(constant_id = 5) const bool kVectors = false;

const uint kSegment = 128;
const uint kDown = kSegment / kAcross;
const uint kOwned = (kSlots + kDown - 1) / kDown;
const uint kChunk = 32;  // of the queries' width, in shared memory at a time
// Drivers that gain from vector loads gain from unrolling too. The others would only compile for longer.
const uint kUnrolled = kVectors ? 16 : 4;
const uint kKeysAtOnce = kVectors ? 16 : 1;
const float kHidden = -1.0;  // in place of a weight

shared vec4 chunk[kSlots * kChunk / 4];
shared float weights[kSlots * kSegment];
shared float eighthPeaks[kSlots * 8];
shared float eighthTotals[kSlots * 8];
shared uint heldPages[kSegment / kPageTokens];  // counted in heads

Pages pages;
uint rows, group, tileHeads, window;
uint firstRow, firstInGroup, keyHead, column;
uint span;    // whose keys are being read
uvec2 reach;  // the positions that its slots see

#define FOR_EACH_SLOT(s) [[unroll]] for (uint s = 0; s < kSlots; ++s)
#define FOR_EACH_OWNED(i) [[unroll]] for (uint i = 0; i < kOwned; ++i)

uint ownedSlot(uint i) { return min(gl_LocalInvocationIndex / kAcross + kDown * i, kSlots - 1); }
uint rowOf(uint slot) { return firstRow + slot / tileHeads; }
uint inGroupOf(uint slot) { return firstInGroup + slot % tileHeads; }
uint headOf(uint slot) { return keyHead * group + min(inGroupOf(slot), group - 1); }
uint firstSeenFrom(uint position) { return position - min(position, window - 1); }
bool sees(uvec2 place, uint key) { return place.x == span && key <= place.y && place.y - key < window; }

float loadCached(uint64_t base, uint index) {
  if (kCacheType != kF16) return asFloat(loadElement(kCacheType, base, index));
  return unpackHalf2x16(uint(Bits16(locate(base, index, 2)).bits)).x;
}

void stageQueries(uint first) {
  const uint slot = gl_LocalInvocationIndex / (kChunk / 4);
  if (slot >= kSlots) return;
  const uint start = min(rowOf(slot), rows - 1) * p.rowStride + headOf(slot) * p.headStride;
  const uvec4 at = first + gl_LocalInvocationIndex % (kChunk / 4) * 4 + uvec4(0, 1, 2, 3);
  const uint64_t queries = p.queries;
  vec4 quad;
  [[unroll]] for (uint j = 0; j < 4; ++j) quad[j] = loadFloat(queries, start + min(at[j], pages.keyWidth - 1));
  chunk[gl_LocalInvocationIndex] = mix(vec4(0), quad, lessThan(at, uvec4(pages.keyWidth)));
}

// Leaves the logits in `weights`.
void scoreKeys(uint firstKey) {
  const uint local = gl_LocalInvocationIndex;
  const uint key = clamp(firstKey + local, reach.x, reach.y - 1);
  const uint page = min(pageOf(pages, span, key), pages.count - 1) * pages.heads + keyHead;
  const uint start = page * pages.keyWidth * kPageTokens + key % kPageTokens;
  precise float scores[kSlots];
  FOR_EACH_SLOT(s) scores[s] = 0.0;
  for (uint first = 0; first < pages.keyWidth; first += kChunk) {
    barrier();
    stageQueries(first);
    barrier();
    [[dont_unroll]] for (uint run = 0; run < kChunk; run += kUnrolled) {
      [[unroll]] for (uint d = 0; d < kUnrolled; d += 4) {
        vec4 keys;
        [[unroll]] for (uint j = 0; j < 4; ++j) {
          keys[j] = loadCached(pages.keys, start + min(first + run + d + j, pages.keyWidth - 1) * kPageTokens);
        }
        FOR_EACH_SLOT(s) {
          const vec4 query = chunk[(s * kChunk + run + d) / 4];
          [[unroll]] for (uint j = 0; j < 4; ++j) scores[s] = fma(query[j], keys[j], scores[s]);
        }
      }
    }
  }
  if (local % kPageTokens == 0) heldPages[local / kPageTokens] = page;
  FOR_EACH_SLOT(s) weights[s * kSegment + local] = scores[s];
}

// Eight invocations turn one slot's scores into weights.
void weigh(uint firstKey) {
  const uint local = gl_LocalInvocationIndex;
  const uint slot = min(local / 8, kSlots - 1);
  const uint end = local < 8 * kSlots ? kSegment : 0;
  const uvec2 place = places[slot];
  float peak = kNoPeak;
  [[dont_unroll]] for (uint key = local % 8; key < end; key += 8) {
    precise float logit = weights[slot * kSegment + key] * p.scale;
    if (kCapped) logit = bend(logit * p.inverseCap) * p.softCap;
    weights[slot * kSegment + key] = logit;
    if (sees(place, firstKey + key)) peak = max(peak, logit);
  }
  if (end > 0) eighthPeaks[local] = peak;
  barrier();
  [[dont_unroll]] for (uint i = 0; i < 8; ++i) peak = max(peak, eighthPeaks[8 * slot + i]);
  precise float total = 0.0;
  [[dont_unroll]] for (uint key = local % 8; key < end; key += 8) {
    precise float below = weights[slot * kSegment + key] - peak;
    const float weight = sees(place, firstKey + key) ? decay(below) : kHidden;
    weights[slot * kSegment + key] = weight;
    total += weight == kHidden ? 0.0 : weight;
  }
  if (end > 0) eighthTotals[local] = total;
}

vec4 loadValues(uint start) {
  if (kVectors) return loadFourFloats(kCacheType, locate(pages.values, start + column, sizeOf(kCacheType)));
  vec4 quad;
  [[unroll]] for (uint j = 0; j < 4; ++j) quad[j] = loadCached(pages.values, start + min(column + j, pages.valueWidth - 1));
  return quad;
}

Sums segment[kOwned];

// A hidden key is passed over, since its place in the page may hold anything.
void mixValues(uint firstKey) {
  precise vec4 sums[kOwned];
  FOR_EACH_OWNED(i) sums[i] = vec4(0);
  const uint begin = (max(reach.x, firstKey) - firstKey) / kKeysAtOnce * kKeysAtOnce;
  const uint end = column < pages.valueWidth ? min(reach.y - firstKey, kSegment) : 0;
  [[dont_unroll]] for (uint run = begin; run < end; run += kKeysAtOnce) {
    const uint start = heldPages[run / kPageTokens] * kPageTokens + run % kPageTokens;
    [[unroll]] for (uint j = 0; j < kKeysAtOnce; ++j) {
      const vec4 values = loadValues((start + j) * pages.valueWidth);
      FOR_EACH_OWNED(i) {
        const float weight = weights[ownedSlot(i) * kSegment + run + j];
        sums[i] = weight == kHidden ? sums[i] : fma(vec4(weight), values, sums[i]);
      }
    }
  }
  FOR_EACH_OWNED(i) {
    const uint slot = ownedSlot(i);
    float peak = kNoPeak;
    precise float total = 0.0;
    [[dont_unroll]] for (uint j = 8 * slot; j < 8 * slot + 8; ++j) peak = max(peak, eighthPeaks[j]), total += eighthTotals[j];
    const uvec2 place = places[slot];
    const bool seesAny = place.x == span && firstKey <= place.y && firstKey + kSegment > firstSeenFrom(place.y);
    segment[i] = Sums(peak, seesAny ? total : kUnseen, sums[i]);
  }
}

// Returns where a slot's sums wait, or ~0 if this invocation has none.
uint sumsOf(uint i, uint part) {
  const uint slot = gl_LocalInvocationIndex / kAcross + kDown * i;
  if (slot >= p.tileRows * tileHeads || rowOf(slot) >= rows || inGroupOf(slot) >= group) return ~0u;
  if (column >= pages.valueWidth) return ~0u;
  const uint query = ((part * rows + rowOf(slot)) * pages.heads * group + headOf(slot));
  return query * ((pages.valueWidth + 3) / 4) + column / 4;
}

void main() {
  uint part = groupIndex();
  if (part >= p.groups) return;
  pages = p.pages;
  rows = p.rows, group = p.group, tileHeads = p.tileHeads, window = p.window;
  column = 4 * (peel(part, p.slabs) * kAcross + gl_LocalInvocationIndex % kAcross);
  firstInGroup = peel(part, p.headBlocks) * tileHeads;
  keyHead = peel(part, p.keyHeads);
  // The last rows of a prompt see the most keys, and so go first.
  firstRow = (p.rowTiles.extent - 1 - peel(part, p.rowTiles)) * p.tileRows;
  const uint slots = min(p.tileRows, rows - firstRow) * tileHeads;
  const uint segments = p.segments;
  findPlaces(pages, firstRow, tileHeads, slots);

  // The sums rotate past one copy of the code that starts them, and of the code that stores them.
  Sums sums[kOwned];
  [[dont_unroll]] for (uint i = 0; i < kOwned; ++i) {
    Sums own = kSplits ? Sums(kNoPeak, kUnseen, vec4(0)) : firstSums(p.sinks, headOf(ownedSlot(i)));
    const uint index = sumsOf(i, 0);
    if (!kSplits && p.firstSegment > 0 && index != ~0u) own = loadSums(p.sums, index);
    [[unroll]] for (uint j = 1; j < kOwned; ++j) sums[j - 1] = sums[j];
    sums[kOwned - 1] = own;
  }
  for (uint slot = 0; slot < slots;) {
    span = places[slot].x;
    reach.x = firstSeenFrom(places[slot].y);
    do {
      reach.y = places[slot].y + 1;
      slot += tileHeads;
    } while (slot < slots && places[slot].x == span);
    const uint begin = (reach.x / kSegment + p.firstSegment + part) * kSegment;
    const uint end = span == kNoSpan ? 0 : min(begin + segments * kSegment, reach.y);
    for (uint firstKey = begin; firstKey < end; firstKey += kSegment) {
      scoreKeys(firstKey);
      barrier();
      weigh(firstKey);
      barrier();
      mixValues(firstKey);
      FOR_EACH_OWNED(i) sums[i] = kSplits ? segment[i] : merged(sums[i], segment[i]);
    }
  }

  [[dont_unroll]] for (uint i = 0; i < kOwned; ++i) {
    const uint index = sumsOf(i, part);
    const uint query = rowOf(ownedSlot(i)) * pages.heads * group + headOf(ownedSlot(i));
    if (index != ~0u && p.finishes != 0) storeResult(p.result, query, pages.valueWidth, column, sums[0]);
    else if (index != ~0u) storeSums(p.sums, index, sums[0]);
    [[unroll]] for (uint j = 1; j < kOwned; ++j) sums[j - 1] = sums[j];
  }
}
