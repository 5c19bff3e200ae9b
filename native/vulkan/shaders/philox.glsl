// Philox4x32-10. The state is a U64 seed and round, and each round takes that many counters.
uvec4 philox(uint64_t state, uint index, uint counters) {
  uvec2 key = Bits64(state).bits;
  uvec4 words = uvec4(unpackUint2x32(index + packUint2x32(Bits64(state + 8).bits) * counters), 0, 0);
  [[unroll]] for (int i = 0; i < 10; ++i) {
    uvec2 high, low;
    umulExtended(uvec2(0xd2511f53u, 0xcd9e8d57u), words.xz, high, low);
    words = uvec4(high.y ^ words.y ^ key.x, low.y, high.x ^ words.w ^ key.y, low.x);
    key += uvec2(0x9e3779b9u, 0xbb67ae85u);
  }
  return words;
}

precise float toUnit(uint word) { return min(float(word) * powerOfTwo(-32), uintBitsToFloat(kOneBits - 1)); }
