// How a workgroup streams the operands of its tile through shared memory.
// The includer defines Pack, a vector of kPack elements, and gatherPack and loadPack, which fill one.
// An operand keeps its orientation: its tile is lines of packs, each of which runs the way that memory does.
#include "gemm_tile.glsl"

layout(constant_id = 18) const uint kBuffers = 1;

// An odd pitch avoids bank conflicts.
const uint kPitchA = (kAlongDepthA ? kStep : kRows) / kPack + 1;
const uint kPitchB = (kAlongDepthB ? kStep : kColumns) / kPack + 1;
const uint kSizeA = (kAlongDepthA ? kRows : kStep) * kPitchA;
const uint kSizeB = (kAlongDepthB ? kColumns : kStep) * kPitchB;
const uint kFetchesA = kRows * kStep / kPack / kGroupSize;
const uint kFetchesB = kColumns * kStep / kPack / kGroupSize;

shared Pack staged[kBuffers * (kSizeA + kSizeB)];

uint pitchOf(const uint side) { return side == kA ? kPitchA : kPitchB; }

// The line, and the pack within it, that an invocation's nth fetch brings in.
uvec2 placeOf(const uint side, uint n) {
  const uint index = n * kGroupSize + gl_LocalInvocationIndex;
  return uvec2(index / (pitchOf(side) - 1), index % (pitchOf(side) - 1));
}

// The same, as the outer index and the depth within a step.
uvec2 cornerOf(const uint side, uint n) {
  const uvec2 place = placeOf(side, n) * uvec2(1, kPack);
  return alongDepth(side) ? place : place.yx;
}

// What all the steps of one fetch share. It is worked out once, so that no step's loads wait for the parameters.
struct Source {
  uint64_t address;
  uint start;
  uint depthStride;
};

Source sourceOf(const uint side, uint n) {
  const uint span = isPacked(side) && !alongDepth(side) ? kPack : 1;
  return Source(addressOf(side), outerStart(side, cornerOf(side, n).x, span), depthIn(side, 1));
}

uint depthAt(const uint side, Source source, uint depth) {
  return (side == kA ? kDepthRankA : kDepthRankB) == 1 ? depth * source.depthStride : depthIn(side, depth);
}

// Depths past the end are zero.
Pack fetch(const uint side, uint n, Source source, uint firstDepth) {
  const uvec2 at = cornerOf(side, n) + uvec2(0, firstDepth);
  if (at.y >= slab.end) return Pack(0);
  if (isPacked(side)) return loadPack(side, source.address, source.start + depthAt(side, source, at.y));
  Pack pack = Pack(0);
  [[unroll]] for (uint i = 0; i < kPack; ++i) {
    const uint start = alongDepth(side) ? source.start : outerStart(side, at.x + i, 1);
    const uint depth = at.y + (alongDepth(side) ? i : 0);
    const uint index = start + depthAt(side, source, min(depth, slab.end - 1));
    gatherPack(pack, i, typeOf(side), source.address, index, depth < slab.end);
  }
  return pack;
}

void stage(const uint side, uint n, uint start, Pack pack) {
  const uvec2 place = placeOf(side, n);
  staged[start + place.x * pitchOf(side) + place.y] = pack;
}

// Adds the product of the step that lies at these places in `staged`.
void multiplyStep(uint startA, uint startB, uint stepsDone);

#define FOR_EACH_FETCH(n, count) [[unroll]] for (uint n = 0; n < count; ++n)

// Each round fetches one step while it multiplies the one before, which hides the loads' latency. With two buffers a
// round needs one barrier instead of two.
void sumSlab() {
  Source sourcesA[kFetchesA];
  Source sourcesB[kFetchesB];
  FOR_EACH_FETCH(n, kFetchesA) sourcesA[n] = sourceOf(kA, n);
  FOR_EACH_FETCH(n, kFetchesB) sourcesB[n] = sourceOf(kB, n);
  const uint steps = (slab.end - slab.begin + kStep - 1) / kStep;
  uint start = 0;
  for (uint done = 0; done <= steps; ++done) {
    Pack nextA[kFetchesA];
    Pack nextB[kFetchesB];
    FOR_EACH_FETCH(n, kFetchesA) nextA[n] = fetch(kA, n, sourcesA[n], slab.begin + done * kStep);
    FOR_EACH_FETCH(n, kFetchesB) nextB[n] = fetch(kB, n, sourcesB[n], slab.begin + done * kStep);
    if (done > 0) multiplyStep(start, start + kSizeA, done);
    if (kBuffers == 1) barrier();
    else start = kSizeA + kSizeB - start;
    FOR_EACH_FETCH(n, kFetchesA) stage(kA, n, start, nextA[n]);
    FOR_EACH_FETCH(n, kFetchesB) stage(kB, n, start + kSizeA, nextB[n]);
    barrier();
  }
}
