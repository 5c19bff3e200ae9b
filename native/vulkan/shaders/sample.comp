#version 460
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "sample.glsl"
#include "philox.glsl"

// A workgroup draws from one row, without sorting it. Each candidate has a 64-bit place in the order, and a search
// narrows a range of places by one byte at a time, with a histogram. Weights are integers, so the order in which
// invocations add them makes no difference.
PARAMETERS {
  uint64_t logits;
  uint64_t peaks;
  uint64_t state;  // absent if the first maximum is wanted
  uint64_t result;
  uint rows;
  uint n;
  uint topK;
  uint sorts;
  uint strict;
  float topP;
  float minP;
  float inverseTemperature;
};

const uint kMostChunks = 1024;
const int kIndexBits = 19;
const float kFullWeight = 2147483648.0;
// A candidate whose exponent is this far below the peak's has no weight.
const float kDeepest = 23.0;

// The first level of bins serves every search, and the second is refilled. Each is followed by the sums of its 16 runs.
const uint kLevel = 256 + 16;
const uint kAboveMinP = 2 * kLevel;
shared uint counts[2 * kLevel + 1], lows[2 * kLevel + 1], highs[2 * kLevel + 1], firsts[2 * kLevel + 1];
shared uint peaks[kMostChunks];
shared uint topKey;

struct Bin {
  uint count;
  uint64_t weight;
  uint first;  // of its candidates' indices
};

const Bin kEmpty = Bin(0, 0ul, ~0u);

uint n, chunks, bestKey;
float best, inverseTemperature;
bool sorts, onlyBest;

Bin binAt(uint i) { return Bin(counts[i], packUint2x32(uvec2(lows[i], highs[i])), firsts[i]); }
Bin joined(Bin a, Bin b) { return Bin(a.count + b.count, a.weight + b.weight, min(a.first, b.first)); }

void setBin(uint i, Bin bin) {
  counts[i] = bin.count, firsts[i] = bin.first;
  lows[i] = uint(bin.weight), highs[i] = uint(bin.weight >> 32);
}

void addToBin(uint i, Bin bin) {
  if (bin.count == 0) return;
  atomicAdd(counts[i], bin.count);
  atomicMin(firsts[i], bin.first);
  const uint low = uint(bin.weight);
  const uint high = uint(bin.weight >> 32) + uint(atomicAdd(lows[i], low) > ~low);
  if (high != 0) atomicAdd(highs[i], high);
}

float depthOf(uint key) {
  precise float depth = (best - logitOf(key)) * inverseTemperature;
  return key == bestKey ? 0.0 : onlyBest || magnitudeOf(depth) >= kInfinityBits ? kDeepest : min(depth, kDeepest);
}

uint weightAt(float depth) { return depth == 0.0 ? uint(kFullWeight) : uint(exp(-depth) * kFullWeight + 0.5); }

// The leading bits spread the candidates evenly over the first bins.
uint64_t placeOf(uint key, float depth, uint index) {
  if (!sorts) return uint64_t(index) << 64 - kIndexBits;
  return uint64_t(uint(depth * (8191.0 / kDeepest))) << 32 + kIndexBits | uint64_t(key) << kIndexBits | index;
}

// Fills a level with the candidates whose places match `prefix` above the byte at `shift`.
void fillLevel(uint level, uint64_t prefix, int shift) {
  const uint local = gl_LocalInvocationIndex;
  barrier();
  for (uint i = local; i < 256; i += kGroupSize) setBin(level + i, kEmpty);
  barrier();
  const uint64_t last = prefix | ~0ul >> 56 - shift;
  const uint least = uint(min(p.minP, 1.0) * kFullWeight);
  Bin run = kEmpty, aboveMinP = kEmpty;
  uint runBin = 0;
  for (uint chunk = local / kChunkLanes; chunk < chunks; chunk += kGroupSize / kChunkLanes) {
    const uint end = min((chunk + 1) * kChunk, n);
    const float peakDepth = depthOf(peaks[chunk]);
    const bool misses = placeOf(peaks[chunk], peakDepth, chunk * kChunk) > last || (!sorts && placeOf(0, 0.0, end - 1) < prefix);
    for (uint i = chunk * kChunk + local % kChunkLanes; i < (misses || peakDepth == kDeepest ? 0 : end); i += kChunkLanes) {
      const uint key = keyOf(loadFloat(p.logits, groupIndex() * n + i));
      const float depth = depthOf(key);
      const uint64_t place = placeOf(key, depth, i);
      const Bin own = Bin(1, weightAt(depth), i);
      if (own.weight < (sorts ? 1 : max(least, 1)) || place < prefix || place > last) continue;
      if (level == 0 && own.weight >= least) aboveMinP = joined(aboveMinP, own);
      const uint bin = uint(place >> shift) & 255;
      if (bin != runBin) addToBin(level + runBin, run), run = kEmpty;
      run = joined(run, own);
      runBin = bin;
    }
  }
  addToBin(level + runBin, run);
  addToBin(kAboveMinP, aboveMinP);
  barrier();
  if (local < 16) {
    Bin sum = kEmpty;
    for (uint i = 0; i < 16; ++i) sum = joined(sum, binAt(level + 16 * local + i));
    setBin(level + 256 + local, sum);
  }
  barrier();
}

// Passes over up to 15 bins, for as long as the count or the weight so far stays at or below the bar.
uint passBins(uint start, bool byCount, uint64_t bar, inout Bin passed) {
  uint i = 0;
  for (; i < 15; ++i) {
    const Bin through = joined(passed, binAt(start + i));
    if ((byCount ? uint64_t(through.count) : through.weight) > bar) break;
    passed = through;
  }
  return i;
}

uint64_t shareOf(uint64_t weight, float share) { return min(uint64_t(float(weight) * share), weight); }

void main() {
  const uint local = gl_LocalInvocationIndex, row = groupIndex();
  if (row >= p.rows) return;
  n = p.n;
  chunks = (n + kChunk - 1) / kChunk;
  if (local == 0) topKey = ~0u, setBin(kAboveMinP, kEmpty);
  barrier();
  uint key = ~0u;
  for (uint i = local; i < chunks; i += kGroupSize) key = min(key, peaks[i] = loadWord(p.peaks, row * chunks + i));
  atomicMin(topKey, key);
  barrier();
  bestKey = topKey;
  best = logitOf(bestKey);
  const bool finite = magnitudeOf(best) < kInfinityBits;
  onlyBest = !finite || p.state == 0;
  sorts = p.sorts != 0;
  inverseTemperature = p.inverseTemperature;

  // The first search covers everything, and the others are for top-k, top-p and the draw.
  Bin all = kEmpty;
  uint64_t kept = 0ul;
  uint found = 0;
  [[dont_unroll]] for (uint search = 0; search < 4; ++search) {
    if ((search == 1 && all.count <= p.topK) || (search == 2 && p.topP >= 1.0)) continue;
    uint64_t bar = search == 1 ? uint64_t(p.topK - 1) : max(shareOf(kept, p.topP), 1ul) - 1;
    if (search == 3) {
      kept = min(kept, binAt(kAboveMinP).weight);
      const float drawn = toUnit(philox(OR_PARAMETERS(p.state), row / 4, (p.rows + 3) / 4)[row % 4]);
      const float u = p.state == 0 ? 0.0 : drawn;
      bar = min(shareOf(kept, u), kept - 1);
    }
    Bin passed = kEmpty;
    uint64_t prefix = 0ul;
    [[dont_unroll]] for (int shift = 56; shift >= 0; shift -= 8) {
      const uint level = shift == 56 ? 0 : kLevel;
      if (search == 0 || level > 0) fillLevel(level, prefix, shift);
      if (search == 0) break;
      uint bin = 16 * passBins(level + 256, search == 1, bar, passed);
      bin += passBins(level + bin, search == 1, bar, passed);
      const Bin reached = binAt(level + bin);
      prefix |= uint64_t(bin) << shift;
      found = reached.first;
      kept = passed.weight + reached.weight;
      if (reached.count <= 1) break;
    }
    for (uint i = 0; i < (search == 0 ? 16 : 0); ++i) all = joined(all, binAt(256 + i)), kept = all.weight;
  }
  if (local == 0) storeWord(p.result, row, p.strict != 0 && !finite ? ~0u : min(found, n - 1));
}
