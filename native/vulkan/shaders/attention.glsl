// What attention and the merging of its parts share.

// A [batch, time, head, width] array, seen as one matrix for each batch and key head. The query heads that share a key
// head take turns in the rows, so that a block of keys is fetched once for them all.
struct View {
  uint64_t address;
  uint batchStride;
  uint timeStride;
  uint headStride;
  uint rows;
  uint width;
  Divisor group;
};

// Stands in for the peak of no scores. Unlike minus infinity, it can be subtracted from itself.
const float kNoPeak = -3.4028234e38;

// e^x for x up to 0. The built-in function's error grows with |x|, but only as the weight itself vanishes.
float decay(float x) { return isNaN(x) ? x : x < -87.0 ? 0.0 : exp(x); }

// tanh, by the built-in exp. The exact form, inlined for each score, takes drivers seconds to compile.
precise float bend(float x) {
  const float z = x * x;
  const float near = x + x * z * (-0.333332837 + z * (0.133315146 + z * (-0.0537451431 + z * (0.0206552185 - z * 0.00572163006))));
  const float small = decay(-2.0 * abs(x));
  return isNaN(x) ? x : abs(x) < 0.625 ? near : withSign(magnitudeOf((1.0 - small) / (1.0 + small)), signOf(x));
}

// A query that sees no key has a total weight of 0, and gets zeros.
float inverseOrZero(float total) { return magnitudeOf(total) == 0 ? 0.0 : divide(1.0, total); }

// A query's statistics: its largest score, and the sum of its weights relative to that.
vec2 loadStatistics(uint64_t base, uint index) { return uintBitsToFloat(Bits64(locate(base, index, 8)).bits); }
void storeStatistics(uint64_t base, uint index, vec2 pair) {
  Bits64(locate(base, index, 8)).bits = floatBitsToUint(pair);
}
