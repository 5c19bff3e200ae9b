#version 460
#extension GL_GOOGLE_include_directive : require
// A stage reads what other invocations of its workgroup wrote in the one before.
#define SHARING coherent
#include "common.glsl"
#include "team.glsl"
#include "pages.glsl"

// Runs small kernels one after another. Each workgroup takes an equal run of the items of each, and reads nothing that
// another workgroup writes.
struct Stage {
  uint64_t source;
  uint64_t result;
  uint64_t second;  // a norm's weight, the inverse of an order, or the new values
  uint64_t third;   // a norm's bias, or the buckets' offsets
  uint kind;
  uint items;  // positions, rows, or heads of rows
  uint perGroup;
  uint n;
  uint details[4];
};

PARAMETERS {
  Pages pages;
  uint groups;
  uint count;
  Stage stages[12];
  uint sweep[];
};

#include "programs.glsl"

// The first kinds are those of Rowwise.
const uint kSoftmax = 0, kLogSoftmax = 1, kRMSNorm = 2, kLayerNorm = 4, kSort = 5, kBucket = 6, kStore = 7, kProgram = 8;
layout(constant_id = 1) const uint kKinds = 0;  // a bit for each that occurs
layout(constant_id = 2) const bool kRowPacks = false;
layout(constant_id = 3) const uint kCacheType = 0;

const uint kRanked = (kKinds & (1 << kSort | 1 << kBucket)) != 0 ? 2048 : 1;
shared vec4 slots[kGroupSize];
shared uint ranked[kRanked];

#include "row.glsl"

Stage stage;
uint first, end;  // of this workgroup's items

bool is(const uint kind) { return (kKinds >> kind & 1) != 0 && stage.kind == kind; }

vec4 loadNormInput(uint64_t row, uint column, uint n) { return loadColumns(row, column, n); }

vec4 weightsOf(vec4 shifted) {
  [[dont_unroll]] for (uint i = 0; i < 4; ++i) shifted = vec4(shifted.yzw, exponential(shifted.x));
  return shifted;
}

// The built-in max may drop a NaN, but the NaN still spoils the sum.
void softmax(uint64_t row, uint64_t result, uint n) {
  vec4 peaks = vec4(-3.4028234e38);
  FOR_EACH_COLUMN(column, n) peaks = max(peaks, withinRow(loadColumns(row, column, n), column, n, -3.4028234e38));
  peaks = foldLanes(peaks, true);
  const float peak = max(max(peaks.x, peaks.y), max(peaks.z, peaks.w));
  precise float sum = 0.0;
  FOR_EACH_COLUMN(column, n) {
    precise vec4 shifted = loadColumns(row, column, n) - peak;
    sum += sumOf(withinRow(weightsOf(shifted), column, n, 0.0));
  }
  sum = foldLanes(vec4(sum), false).x;
  const float correction = sum == 0.0 ? notANumber() : is(kLogSoftmax) ? logarithm(sum) : divide(1.0, sum);
  FOR_EACH_COLUMN(column, n) {
    precise vec4 y = loadColumns(row, column, n) - peak;
    y = is(kLogSoftmax) ? y - correction : weightsOf(y) * correction;
    storeColumns(result, column, n, y);
  }
}

void norm(uint64_t row, uint64_t result, uint n) {
  const Norm found = normOf(row, n, uintBitsToFloat(stage.details[1]), is(kLayerNorm));
  FOR_EACH_COLUMN(column, n) {
    storeColumns(result, column, n, normalised(found, loadColumns(row, column, n), stage.second, stage.third, column, n, is(kLayerNorm)));
  }
}

// A team that is left without a row takes one of no length, so that it reaches every barrier.
void runRows() {
  lanes = stage.details[0];
  lane = gl_LocalInvocationIndex & lanes - 1;
  for (uint next = first; next < end; next += kGroupSize / lanes) {
    const uint row = next + gl_LocalInvocationIndex / lanes;
    const uint n = row < end ? stage.n : 0;
    const uint64_t source = locate(stage.source, row * n, 4), result = locate(stage.result, row * n, 4);
    if (is(kSoftmax) || is(kLogSoftmax)) softmax(source, result, n);
    else if (is(kRMSNorm) || is(kLayerNorm)) norm(source, result, n);
  }
}

// How many of `n` keys from `start` on come before that key at that place.
uint placeAmong(uint start, uint n, uint key, uint place) {
  uint count = 0;
  for (uint i = 0; i < n; ++i) count += uint(ranked[start + i] < key || (ranked[start + i] == key && i < place));
  return count;
}

// Details: how many are kept, whether the order descends, and whether NaN is first.
void sortRows() {
  const uint n = stage.n, count = (end - first) * n;
  for (uint i = gl_LocalInvocationIndex; i < count; i += kGroupSize) {
    const float x = loadFloat(stage.source, first * n + i);
    const uint key = uint(rankOf(x)) ^ (stage.details[1] != 0 ? ~kSignBit : kSignBit);
    ranked[i] = !isNaN(x) ? key : (stage.details[1] | stage.details[2]) != 0 ? 0u : ~0u;
  }
  barrier();
  for (uint i = gl_LocalInvocationIndex; i < count; i += kGroupSize) {
    const uint row = i / n, place = placeAmong(row * n, n, ranked[i], i % n);
    if (place < stage.details[0]) storeWord(stage.result, (first + row) * stage.details[0] + place, i % n);
  }
}

// Detail: the number of buckets.
void fillBuckets() {
  const uint n = stage.n, buckets = stage.details[0];
  for (uint i = gl_LocalInvocationIndex; i < n; i += kGroupSize) ranked[i] = min(loadWord(stage.source, i), buckets);
  barrier();
  for (uint i = gl_LocalInvocationIndex; i < n; i += kGroupSize) {
    const uint place = placeAmong(0, n, ranked[i], i);
    storeWord(stage.result, place, i);
    storeWord(stage.second, i, place);
  }
  for (uint i = gl_LocalInvocationIndex; i <= buckets; i += kGroupSize) storeWord(stage.third, i, placeAmong(0, n, i, 0));
}

// Details: the strides of the new keys along rows and heads, and those of the new values.
void storeInPages() {
  const Pages pages = p.pages;
  for (uint item = first; item < end; ++item) {
    const uint row = item / pages.heads, head = item % pages.heads;
    findPlaces(pages, row, 1, 1);
    const uvec2 place = places[0];
    barrier();
    const uint page = place.x == kNoSpan ? ~0u : pageOf(pages, place.x, place.y);
    const uint start = (page * pages.heads + head) * kPageTokens, token = place.y % kPageTokens;
    const uint width = page < pages.count ? pages.keyWidth + pages.valueWidth : 0;
    for (uint i = gl_LocalInvocationIndex; i < width; i += kGroupSize) {
      const bool isKey = i < pages.keyWidth;
      const uint d = isKey ? i : i - pages.keyWidth;
      const uint from = isKey ? row * stage.details[0] + head * stage.details[1] : row * stage.details[2] + head * stage.details[3];
      const uint to = isKey ? start * pages.keyWidth + d * kPageTokens + token : (start + token) * pages.valueWidth + d;
      storeElement(kCacheType, isKey ? pages.keys : pages.values, to, ofWord(loadWord(isKey ? stage.source : stage.second, from + d)));
    }
  }
}

// Details: which program, and where its axes are.
void runSweep() {
  for (uint position = first + gl_LocalInvocationIndex; position < end; position += kGroupSize) {
    moveAlong(stage.details[1], position, 0, kRank);
    runProgram(stage.details[0], uvec2(0));
  }
}

void main() {
  if (groupIndex() >= p.groups) return;
  const uint count = p.count;
  for (uint i = 0; i < count; ++i) {
    stage = p.stages[i];
    first = groupIndex() * stage.perGroup;
    end = min(first + stage.perGroup, stage.items);
    if (is(kProgram)) runSweep();
    else if (is(kStore)) storeInPages();
    else if (is(kSort)) sortRows();
    else if (is(kBucket)) fillBuckets();
    else if ((kKinds & (1 << kSort) - 1) != 0) runRows();
    groupMemoryBarrier();
    barrier();
  }
}
