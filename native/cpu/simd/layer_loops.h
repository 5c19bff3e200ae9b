// Inner loops for the commonest forms of a transformer's layers. Everything else takes the general ones.
#pragma once

#include "cpu/simd/attention.h"

namespace scoria::cpu {

// The end of a layer's product: the sums plus none, one or two blocks in turn, and then perhaps the exact GELU.
struct LayerEnd {
  Block result;  // whose rows are dense, as are the others'
  const float* sums;
  std::array<Block, 2> addends;
  int addendCount;
  bool gelu;
};

inline constexpr int64_t kLongestShortText = kSegment;
// A short text's heads are a multiple of this wide.
inline constexpr int64_t kShortTextUnit = 32;
inline constexpr int64_t kShortTextQueries = 64;  // that are taken together, at most

// One head of a text in which every query sees every key. All its rows are F32.
struct ShortText {
  HeadRows queries;
  HeadRows keys;
  HeadRows values;
  HeadRows result;
  float scale;
  float* room;  // for kShortTextQueries times the keys and their width
};

struct ByteScale;
struct ByteStrip;

struct LayerLoops {
  // The sum, maximum or minimum of each column, as for a bias's gradient.
  void (*foldColumns)(Combiner combiner, float* totals, const float* x, int64_t rows, int64_t stride, int64_t cols);
  // Gives the bits that the same program would.
  void (*endLayer)(const LayerEnd& end);
  // Meanwhile it fetches what lies just after each row, which is usually the next head's.
  void (*attend)(const ShortText& text);
  void (*multiplyBytes)(ByteStrip& strip);
  ByteScale (*roundToBytes)(uint8_t* codes, const float* x, int64_t n);
};

}  // namespace scoria::cpu
