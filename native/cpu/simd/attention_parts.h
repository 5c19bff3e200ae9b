// What the files of attention's inner loops share.
#pragma once

#include "cpu/simd/attention.h"
#include "cpu/simd/math.h"

namespace scoria::cpu::SCORIA_ISA {

// kStripRows rows of this many vectors, those vectors of the other side and one more fill 16 or 32 registers.
inline constexpr int kTileVectors = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;
// A panel holds this many keys, side by side at each depth.
inline constexpr int64_t kPanel = kTileVectors * kLanes;
inline constexpr float kNoPeak = std::numeric_limits<float>::lowest();

HWY_INLINE Range wholeVectors(Range range) { return {range.begin & -kLanes, (range.end + kLanes - 1) & -kLanes}; }

template <class F>
HWY_INLINE void visitFloats(const HeadRows& rows, const F& f) {
  if (rows.dtype == DType::F32) f(reinterpret_cast<const float*>(rows.data));
  else if (rows.dtype == DType::F16) f(reinterpret_cast<const Half*>(rows.data));
  else f(reinterpret_cast<const Brain*>(rows.data));
}

// A product of up to kStripRows rows of a by up to kTileVectors vectors of b's columns. Each sum runs down the depth.
struct Tile {
  const float* a;
  int64_t aPitch;
  const void* b;
  int64_t bPitch;
  int64_t depth;
  float* c;
  int64_t cPitch;
  int64_t ahead;  // how many bytes past each row of b to prefetch
};
void multiplyTile(const Tile& tile, DType bType, int64_t rows, int64_t vectors);

// Transposes whole vectors of keys, within one panel. Prefetches the same rows `ahead` bytes further.
void packPanel(float* panel, const HeadRows& keys, Range range, int64_t ahead);
void packKeys(float* panels, const HeadRows& keys, Range range);
void widenRows(float* to, int64_t pitch, const HeadRows& rows, float scale);
Range trimMask(const uint8_t* mask, Range range);
bool allFinite(const float* x, int64_t pitch, int64_t rows, int64_t width);

// Turns the scaled scores of a strip into weights, over a span of whole vectors.
void weighStrip(float* scores, Range span, const Sight* sights, int64_t rows, const Scoring& scoring,
                const Tally& tally);
void mergeShare(const Tally& tally, float* const* results, const Share& share, int64_t rows, int64_t width);
void pullStrip(const Pull& pull, int64_t pitch, const Sight* sights, int64_t rows, const Scoring& scoring);

}  // namespace scoria::cpu::SCORIA_ISA
