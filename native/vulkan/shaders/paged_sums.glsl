// The sums of attention over pages. Each segment of keys has its own softmax, and segments are always merged one by one
// and in order, so it makes no difference which workgroups took them.
#include "attention.glsl"

// Four columns of the weighted values, with the weights relative to the largest score.
struct Sums {
  float peak;
  float total;
  vec4 values;
};

// The total of a segment in which a query sees no key.
const float kUnseen = -1.0;

// A sink is a logit that has been seen already.
Sums firstSums(uint64_t sinks, uint head) {
  const float sink = uintBitsToFloat(LOAD_WORD_IF_PRESENT(sinks, head));
  const float peak = max(sink, kNoPeak);
  precise float below = sink - peak;
  const float total = decay(below);
  return Sums(sinks == 0 ? kNoPeak : peak, sinks == 0 ? 0.0 : total, vec4(0));
}

Sums merged(Sums earlier, Sums segment) {
  const float peak = max(earlier.peak, segment.peak);
  precise vec2 below = vec2(earlier.peak, segment.peak) - peak;
  const vec2 shares = vec2(decay(below.x), decay(below.y));
  precise float total = earlier.total * shares.x + segment.total * shares.y;
  precise vec4 values = earlier.values * shares.x + segment.values * shares.y;
  return segment.total == kUnseen ? earlier : Sums(peak, total, values);
}

// Sums that wait in memory take two packs of four for each four columns.
Sums loadSums(uint64_t base, uint index) {
  const vec2 statistics = uintBitsToFloat(Bits64(locate(base, index, 32)).bits);
  return Sums(statistics.x, statistics.y, uintBitsToFloat(Bits128(locate(base, index, 32) + 16).bits));
}

void storeSums(uint64_t base, uint index, Sums sums) {
  Bits64(locate(base, index, 32)).bits = floatBitsToUint(vec2(sums.peak, sums.total));
  Bits128(locate(base, index, 32) + 16).bits = floatBitsToUint(sums.values);
}

void storeResult(uint64_t result, uint query, uint width, uint column, Sums sums) {
  precise vec4 quad = sums.values * inverseOrZero(sums.total);
  [[dont_unroll]] for (uint c = column; c < min(column + 4, width); ++c) {
    storeFloat(result, query * width + c, quad.x);
    quad = quad.yzwx;
  }
}
