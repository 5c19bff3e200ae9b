// A few rows meet a segment of keys: scores, weights, and the weighted sum of values.
#include "cpu/simd/attention_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// How far ahead to prefetch what streams from the second-level cache.
constexpr int64_t kNearBytes = 1024;

// Rows that share a tile, and the keys from the first that any of them sees to the last.
struct RowStrip {
  int64_t first;
  int64_t rows;
  Range keys;
};

int64_t bytesBetween(const std::byte* from, const std::byte* to) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from));
}

Range within(Range range, int64_t panel) { return {std::max(range.begin, panel), std::min(range.end, panel + kPanel)}; }

// Keys that are not yet packed go through one panel, which stays in the first-level cache. They come from memory, so
// their values are asked for meanwhile.
void score(const Meeting& m, std::span<const RowStrip> strips, Range keys) {
  const int64_t width = m.keys.width, pitch = roundUp(width, kRowPadding);
  keys = wholeVectors(keys);
  for (int64_t first = keys.begin & -kPanel; first < keys.end; first += kPanel) {
    float* panel = m.panels + (m.packed ? first * width : 0);
    if (!m.packed) packPanel(panel, m.keys, within(keys, first), bytesBetween(m.keys.data, m.values.data));
    for (const RowStrip& strip : strips) {
      const auto [begin, end] = within(wholeVectors(strip.keys), first);
      if (begin >= end) continue;
      multiplyTile({m.queries + strip.first * pitch, pitch, panel + (begin - first), kPanel, width,
                    m.scores + strip.first * kScorePitch + begin, kScorePitch, m.packed ? kNearBytes : 0},
                   DType::F32, strip.rows, (end - begin) / kLanes);
    }
  }
}

// A weight of zero does not hide a value that is NaN or infinite. This gives the bits that the tile would without them.
HWY_NOINLINE void mixSeen(const Meeting& m, int64_t row, float* sums) {
  const Sight& sight = m.sights[row];
  std::fill_n(sums, m.values.width, 0.0F);
  for (int64_t key = sight.keys.begin; key < sight.keys.end; ++key) {
    if (!m.scoring.sees(sight, key)) continue;
    const V weight = splat(m.scores[row * kScorePitch + key]);
    visitFloats(m.values.from(key), [&](const auto* value) {
      for (int64_t i = 0; i < m.values.width; i += kLanes)
        store(sums + i, hn::MulAdd(weight, load(value + i), load(sums + i)));
    });
  }
}

void mix(const Meeting& m, const RowStrip& strip, const Share& share, int64_t ahead) {
  const HeadRows values = m.values.from(strip.keys.begin);
  float* sums = share.sums + strip.first * share.pitch;
  for (int64_t column = 0; column < values.width; column += kPanel) {
    multiplyTile({m.scores + strip.first * kScorePitch + strip.keys.begin, kScorePitch,
                  values.data + column * sizeOf(values.dtype), values.stride, strip.keys.end - strip.keys.begin,
                  sums + column, share.pitch, ahead},
                 values.dtype, strip.rows, std::min(values.width - column, kPanel) / kLanes);
  }
  if (allFinite(sums, share.pitch, strip.rows, values.width)) return;
  for (int64_t i = 0; i < strip.rows; ++i) mixSeen(m, strip.first + i, sums + i * share.pitch);
}

void attend(const Meeting& m, const Share& share) {
  std::array<RowStrip, kMostAttending / kStripRows> room;
  size_t count = 0;
  Range keys;
  const int64_t even = ceilDiv(m.rows, ceilDiv(m.rows, kStripRows));
  for (int64_t first = 0; first < m.rows; first += even) {
    RowStrip strip{first, std::min(even, m.rows - first), {}};
    for (int64_t row = first; row < first + strip.rows; ++row) {
      strip.keys = hull(strip.keys, m.sights[row].keys);
      share.tally.peaks[row] = -INFINITY;
      share.tally.totals[row] = 0;
    }
    if (strip.keys.begin >= strip.keys.end) continue;
    keys = hull(keys, strip.keys);
    room[count++] = strip;
  }
  const std::span<const RowStrip> strips(room.data(), count);
  score(m, strips, keys);
  int64_t ahead = m.nextKeys != nullptr ? bytesBetween(m.values.data, m.nextKeys) : kNearBytes;
  for (const RowStrip& strip : strips) {
    weighStrip(m.scores + strip.first * kScorePitch, wholeVectors(strip.keys), m.sights + strip.first, strip.rows,
               m.scoring, share.tally.from(strip.first));
    mix(m, strip, share, std::exchange(ahead, kNearBytes));
  }
}

}  // namespace

extern const AttentionLoops kAttentionLoops{trimMask, widenRows, packKeys, attend, mergeShare, pullStrip, allFinite};

}  // namespace scoria::cpu::SCORIA_ISA
