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

// Memory to prefetch into the first-level cache, and how many bytes to move on each time.
struct Fetch {
  const std::byte* at;
  int64_t step;

  template <int kBytes>
  HWY_INLINE void take() {
#pragma GCC unroll 8
    for (int byte = 0; byte < kBytes; byte += 64) __builtin_prefetch(at + byte);
    at += step;
  }
};

HWY_INLINE void fetchRows(const HeadRows& rows) {
  const int64_t size = sizeOf(rows.dtype), bytes = rows.width * size, step = rows.stride * size;
  for (int64_t byte = 0; byte < bytes; byte += 64) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows.count; ++row) prefetch(rows.data, row * step + byte);
  }
}

// A product of up to kStripRows rows of a by up to kTileVectors vectors of b's columns. Each sum runs down the depth.
struct AttentionTile {
  const float* a;
  int64_t aPitch;
  const void* b;
  int64_t bPitch;
  int64_t depth;
  float* c;
  int64_t cPitch;
  bool continues;  // the sums start from c
  Fetch fetch;     // at each depth, as many bytes as are read of b, unless its step is zero
};
void multiplyTile(const AttentionTile& tile, DType bType, int64_t rows, int64_t vectors);

// These two prefetch as many bytes of other rows as they read.
// Transposes whole vectors of keys, within one panel.
void packPanel(float* panel, const HeadRows& keys, Range range, const HeadRows& fetched);
// Gives the bits of a tile for one strip and two vectors of keys, which it transposes in registers. Rows have no
// padding.
void scoreInPlace(float* scores, const float* queries, int64_t rows, const HeadRows& keys, const HeadRows& fetched);
void packKeys(float* panels, const HeadRows& keys, Range range);
void widenRows(float* to, int64_t pitch, const HeadRows& rows, float scale);
Range trimMask(const uint8_t* mask, Range range);
bool allFinite(const float* x, int64_t pitch, int64_t rows, int64_t width);

// Rows that share a tile, and the keys from the first that any of them sees to the last.
struct RowStrip {
  int64_t first;
  int64_t rows;
  Range keys;
  bool hides;  // some of those keys from some row
};

// Lists the strips that see any key. The other rows get their tally at once.
HWY_INLINE std::span<const RowStrip> cutIntoStrips(std::span<RowStrip> room, const Sight* sights, int64_t all,
                                                   const Tally& tally) {
  size_t count = 0;
  for (int64_t first = 0, rows = 0; first < all; first += rows) {
    // The last two strips are even, since a thin one is slow.
    const int64_t left = all - first;
    rows = left <= kStripRows ? left : std::min((left + 1) / 2, kStripRows);
    RowStrip strip{first, rows, sights[first].keys, false};
    for (int64_t row = first; row < first + rows; ++row) {
      strip.hides = strip.hides || !sights[row].isJust(strip.keys);
      strip.keys = hull(strip.keys, sights[row].keys);
    }
    if (strip.keys.begin < strip.keys.end) {
      room[count++] = strip;
    } else {
      std::fill_n(tally.peaks + first, rows, -INFINITY);
      std::fill_n(tally.totals + first, rows, 0.0F);
    }
  }
  return room.first(count);
}

// Turns scaled scores into weights.
void weighStrips(const Meeting& m, std::span<const RowStrip> strips, const Tally& tally);
void mergeShare(const Tally& tally, float* const* results, const Share& share, int64_t rows, int64_t width, bool unset);
void pullStrip(const Pull& pull, int64_t pitch, const Sight* sights, int64_t rows, const Scoring& scoring);

}  // namespace scoria::cpu::SCORIA_ISA
