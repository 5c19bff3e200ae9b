// How a workgroup finds its tile of the product, and streams the operands through shared memory.
// The includer defines Pack, a vector of kPack elements, and gatherPack and loadPack, which fill one.
// An operand keeps its orientation: its tile is lines of packs, each of which runs the way that memory does.
layout(constant_id = 15) const uint kRows = 64;
layout(constant_id = 16) const uint kColumns = 64;
layout(constant_id = 17) const uint kStep = 32;
layout(constant_id = 18) const uint kBuffers = 1;

// An odd pitch avoids bank conflicts.
const uint kPitchA = (kAlongDepthA ? kStep : kRows) / kPack + 1;
const uint kPitchB = (kAlongDepthB ? kStep : kColumns) / kPack + 1;
const uint kSizeA = (kAlongDepthA ? kRows : kStep) * kPitchA;
const uint kSizeB = (kAlongDepthB ? kColumns : kStep) * kPitchB;
const uint kFetchesA = kRows * kStep / kPack / kGroupSize;
const uint kFetchesB = kColumns * kStep / kPack / kGroupSize;

shared Pack staged[kBuffers * (kSizeA + kSizeB)];

uint slabIndex;
Slab slab;
uvec2 firstOuter;  // the row and the column
uvec2 endOuter;

// Returns whether the workgroup has any work.
bool findTile() {
  slabIndex = groupIndex();
  if (slabIndex >= p.teams.count) return false;
  firstOuter.y = peel(slabIndex, p.columnUnits) * kColumns;
  const uint rowTile = peel(slabIndex, p.rowUnits);
  firstOuter.x = rowTile * kRows;
  endOuter = uvec2(p.rows, p.columns);
  uint segment = 0;
  if (kGrouping == kGroupedRows) {
    // Each segment's tiles start at slot start / kRows + segment, which leaves room for a partial one.
    segment = findSegment(rowTile, kRows, 1);
    const uint start = segmentStart(segment);
    firstOuter.x = start + (rowTile - (start / kRows + segment)) * kRows;
    endOuter.x = segmentStart(segment + 1);
  }
  slab = findSlab(slabIndex, segment);
  return firstOuter.x < endOuter.x;
}

uint pitchOf(const uint side) { return side == kA ? kPitchA : kPitchB; }

// The line, and the pack within it, that an invocation's nth fetch brings in.
uvec2 placeOf(const uint side, uint n) {
  const uint index = n * kGroupSize + gl_LocalInvocationIndex;
  return uvec2(index / (pitchOf(side) - 1), index % (pitchOf(side) - 1));
}

// Outer indices past the edge repeat earlier ones, since their sums are never stored. Depths past it are zero.
Pack fetch(const uint side, uint n, uint firstDepth) {
  const uvec2 place = placeOf(side, n) * uvec2(1, kPack);
  const uvec2 at = uvec2(firstOuter[side], firstDepth) + (alongDepth(side) ? place : place.yx);
  if (at.y >= slab.end) return Pack(0);
  const uint base = side == kA ? slab.inA : slab.inB;
  if (isPacked(side)) {
    const uint outer = min(at.x, endOuter[side] - (alongDepth(side) ? 1 : kPack));
    return loadPack(typeOf(side), addressOf(side), base + outerIn(side, outer) + depthIn(side, at.y));
  }
  Pack pack = Pack(0);
  [[unroll]] for (uint i = 0; i < kPack; ++i) {
    const uint outer = min(at.x + (alongDepth(side) ? 0 : i), endOuter[side] - 1);
    const uint depth = at.y + (alongDepth(side) ? i : 0);
    const uint index = base + outerIn(side, outer) + depthIn(side, min(depth, slab.end - 1));
    gatherPack(pack, i, typeOf(side), addressOf(side), index, depth < slab.end);
  }
  return pack;
}

void stage(const uint side, uint n, uint start, Pack pack) {
  const uvec2 place = placeOf(side, n);
  staged[start + place.x * pitchOf(side) + place.y] = pack;
}

// Adds the product of the step that lies at these places in `staged`.
void multiplyStep(uint startA, uint startB, uint stepsDone);

// Each round fetches one step while it multiplies the one before, which hides the loads' latency. With two buffers a
// round needs one barrier instead of two.
void sumSlab() {
  const uint steps = (slab.end - slab.begin + kStep - 1) / kStep;
  uint start = 0;
  for (uint done = 0; done <= steps; ++done) {
    Pack nextA[kFetchesA];
    Pack nextB[kFetchesB];
    [[unroll]] for (uint n = 0; n < kFetchesA; ++n) nextA[n] = fetch(kA, n, slab.begin + done * kStep);
    [[unroll]] for (uint n = 0; n < kFetchesB; ++n) nextB[n] = fetch(kB, n, slab.begin + done * kStep);
    if (done > 0) multiplyStep(start, start + kSizeA, done);
    if (kBuffers == 1) barrier();
    else start = kSizeA + kSizeB - start;
    [[unroll]] for (uint n = 0; n < kFetchesA; ++n) stage(kA, n, start, nextA[n]);
    [[unroll]] for (uint n = 0; n < kFetchesB; ++n) stage(kB, n, start + kSizeA, nextB[n]);
    barrier();
  }
}

void finishElement(uint row, uint column, uvec2 product) {
  const uvec2 at = firstOuter + uvec2(row, column);
  if (all(lessThan(at, endOuter))) runEpilogue(slabIndex, at.x, at.y, product);
}
