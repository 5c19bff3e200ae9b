// What attention and its gradient share: where each head lies, and which keys each query sees.
#pragma once

#include <cstring>

#include "cpu/kernels.h"
#include "cpu/simd/attention.h"
#include "kernel/band.h"

namespace scoria::cpu {

struct Heads {
  Heads(const Simd& simd, const Attention& attention)
      : loops(*simd.attention),
        family(attention),
        batches(family.queries.layout.shape[0]),
        queries(family.queries.layout.shape[1]),
        keys(family.keys.layout.shape[1]),
        keyHeads(family.keys.layout.shape[2]),
        group(family.queries.layout.shape[2] / keyHeads),
        width(family.queries.layout.shape[3]),
        valueWidth(family.values.layout.shape[3]),
        band(bandOf(family.causal, family.window, queries, keys)),
        scoring{family.softCap, family.mask ? family.mask.layout.strides[3] : 0,
                family.bias ? family.bias.layout.strides[3] : 0} {}

  static HeadRows rowsOf(const Operand& operand, int64_t batch, int64_t head) {
    const Layout& layout = operand.layout;
    return {dataOf(operand) + (batch * layout.strides[0] + head * layout.strides[2]) * sizeOf(operand.dtype),
            operand.dtype, layout.strides[1], layout.shape[1], layout.shape[3]};
  }

  HeadRows rowsOf(const Operand& operand, int64_t pair) const {
    return rowsOf(operand, pair / keyHeads, pair % keyHeads);
  }

  // The part of a shifted range that lies among these keys, counted from the first of them.
  static Range cut(Range range, int64_t shift, Range someKeys) {
    const int64_t begin = std::max(range.begin + shift, someKeys.begin),
                  end = std::min(range.end + shift, someKeys.end);
    return begin < end ? Range{begin - someKeys.begin, end - someKeys.begin} : Range{};
  }

  // The keys that causality and the window leave to any of these queries.
  Range reachOf(Range someQueries) const {
    const int64_t begin = std::max<int64_t>(someQueries.begin + band.begin, 0);
    return {begin, std::max(begin, std::min(someQueries.end - 1 + band.end, keys))};
  }

  float sinkOf(int64_t head) const { return family.sinks ? dataOf<const float>(family.sinks)[head] : -INFINITY; }

  // What one row sees of these keys, counted from the first of them.
  Sight sightOf(int64_t batch, int64_t head, int64_t query, Range someKeys) const {
    Sight sight{cut(band, query, someKeys)};
    if (sight.keys.begin >= sight.keys.end) return {};
    const auto offsetIn = [&](const Operand& pairs) {
      const Dims& strides = pairs.layout.strides;
      return batch * strides[0] + head * strides[1] + query * strides[2] + someKeys.begin * strides[3];
    };
    if (family.bias) sight.bias = dataOf<const float>(family.bias) + offsetIn(family.bias);
    if (family.mask) sight.mask = dataOf<const uint8_t>(family.mask) + offsetIn(family.mask);
    if (!family.mask || scoring.maskStride != 1) return sight;
    sight.keys = loops.trim(sight.mask, sight.keys);
    if (sight.keys.begin >= sight.keys.end) return {};
    if (std::memchr(sight.mask + sight.keys.begin, 0, lengthOf(sight.keys)) == nullptr) sight.mask = nullptr;
    return sight;
  }

  void fetchMask(int64_t batch, int64_t head, int64_t query, Range someKeys) const {
    const Dims& strides = family.mask.layout.strides;
    if (query >= queries || strides[2] == 0 || strides[3] != 1) return;
    const uint8_t* row =
        dataOf<const uint8_t>(family.mask) + batch * strides[0] + head * strides[1] + query * strides[2];
    for (int64_t key = someKeys.begin; key < someKeys.end; key += kCacheLine) __builtin_prefetch(row + key);
  }

  const AttentionLoops& loops;
  const Attention& family;
  const int64_t batches;
  const int64_t queries;
  const int64_t keys;
  const int64_t keyHeads;
  const int64_t group;  // of query heads that share a key head
  const int64_t width;
  const int64_t valueWidth;
  const Range band;
  const Scoring scoring;
};

struct Text {
  int64_t batch;
  Range rows;
};

// Empty unless the mask is squares along its diagonal, and nothing else.
std::vector<Text> textsUnderMask(const Heads& heads, int64_t longest);
// The kernel of that text by itself.
Attention alone(Attention family, const Text& text);

// The gradients of some key heads and of their queries. Pairs number the batches and their key heads.
void pullKeyHeads(const Simd& simd, const Heads& heads, Range pairs, Workspace& space);
void runAttentionGradient(const Machine& machine, const Heads& heads);
// Does nothing, and returns false, unless the texts are short, or the mask only keeps apart those that share a row.
bool attendTextsApart(const Machine& machine, const Heads& heads);

}  // namespace scoria::cpu
