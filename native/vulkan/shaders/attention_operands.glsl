// The parameters of attention.comp, and how it reads its matrices and scores one pair of their rows.
const uint kOwn = 0, kOther = 1, kOwnSecond = 2, kOtherSecond = 3, kMixed = 4, kTarget = 5;

// A [batch, head, query, key] array.
struct Pairs {
  uint64_t address;
  uint strides[4];
};

PARAMETERS {
  View views[6];
  uint64_t statistics;  // dense [parts, batch, query, head]
  uint64_t deltas;      // dense [batch, query, head]: the result's dot product with its gradient
  uint64_t sinks;
  Pairs mask;
  Pairs bias;
  uint groups;
  Divisor slabs;  // of the target's width
  Divisor blocks;
  Divisor keyHeads;
  Divisor batches;
  uint partRows;
  uint isWhole;
  uint queries;
  int bandBegin;  // the values of key - query that may be seen
  int bandEnd;
  float scale;
  float softCap;
  float inverseCap;
  float peakWeight;  // a power of two, so small that the weights add up to at most 1 and no sum overflows
};

layout(constant_id = 0) const uint kRows = 4;    // for each invocation
layout(constant_id = 1) const uint kSlices = 1;  // of 64 columns, in one slab
layout(constant_id = 2) const bool kGradient = false;
layout(constant_id = 3) const bool kOwnsKeys = false;
layout(constant_id = 4) const bool kMasked = false;
layout(constant_id = 5) const bool kVectors = false;
layout(constant_id = 6) const bool kBiased = false;
layout(constant_id = 7) const bool kCapped = false;
layout(constant_id = 8) const uint kCacheType = kF32;  // of the keys and values, in the forward pass

const uint kQueries = kOwnsKeys ? kOther : kOwn;
const uint kBlock = 64;
const uint kHiddenBits = kInfinityBits | kSignBit;

uint batch;
uint keyHead;

#define FOR_FOUR(j) [[unroll]] for (uint j = 0; j < 4; ++j)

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
  const uint type = view == kOther || view == kMixed ? kCacheType : kF32;
  const uint64_t start = locate(p.views[view].address, offsetOf(view, row) + column, sizeOf(type));
  if (kVectors) return loadFourFloats(type, start);
  vec4 quad;
  FOR_FOUR(j) quad[j] = asFloat(loadElement(type, start, min(j, width - 1 - column)));
  return mix(vec4(0), quad, lessThan(column + uvec4(0, 1, 2, 3), uvec4(width)));
}

#define INDEX_IN(pairs) \
  (batch * pairs.strides[0] + query.y * pairs.strides[1] + query.x * pairs.strides[2] + key * pairs.strides[3])

bool sees(uint own, uint other, out float bias) {
  bias = 0.0;
  if (own >= p.views[kOwn].rows || other >= p.views[kOther].rows) return false;
  const uvec2 query = timeAndHead(kQueries, kOwnsKeys ? other : own);
  const uint key = kOwnsKeys ? own : other;
  if (int(key - query.x) < p.bandBegin || int(key - query.x) >= p.bandEnd) return false;
  if (kMasked && uint(Bits8(locate(p.mask.address, INDEX_IN(p.mask), 1)).bits) == 0) return false;
  if (kBiased) bias = loadFloat(p.bias.address, INDEX_IN(p.bias));
  return floatBitsToUint(bias) != kHiddenBits;
}

// Also gives the logit's derivative.
vec2 logitOf(float score, float bias) {
  precise float logit = score * p.scale;
  float slope = p.scale;
  if (kCapped) {
    const float bent = bend(logit * p.inverseCap);
    logit = bent * p.softCap;
    slope *= (1.0 - bent) * (1.0 + bent);
  }
  if (kBiased) logit += bias;
  return vec2(logit, slope);
}
