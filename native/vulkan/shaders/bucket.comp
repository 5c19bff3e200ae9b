#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// Derives the inverse and the offsets from the sorted order.
PARAMETERS {
  uint64_t keys;
  uint64_t order;
  uint64_t inverse;
  uint64_t offsets;
  uint n;
  uint buckets;
};

void main() {
  const uint index = invocationIndex();
  if (index < p.n) storeWord(p.inverse, loadWord(p.order, index), index);
  if (index > p.buckets) return;
  uint low = 0;
  uint high = p.n;
  while (low < high) {
    const uint middle = (low + high) / 2;
    if (loadWord(p.keys, loadWord(p.order, middle)) < index) low = middle + 1;
    else high = middle;
  }
  storeWord(p.offsets, index, low);
}
