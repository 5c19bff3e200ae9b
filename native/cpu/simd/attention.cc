// A few rows meet a segment of keys: scores, weights, and the weighted sum of values.
#include "cpu/simd/attention_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int64_t kStreamRows = 32;

// Keys that are not packed come from memory: first a segment's keys, then its values, then the next keys. The processor
// drops prefetches that it has no room for, so they keep only a little ahead of the loads.
int64_t rowsAhead(const HeadRows& rows) {
  constexpr int64_t kBytesAhead = 8192;
  return std::max<int64_t>(kBytesAhead / (rows.width * sizeOf(rows.dtype)) / kStreamRows, 1) * kStreamRows;
}

HeadRows streamed(const HeadRows& rows, int64_t row, int64_t end, const HeadRows& after) {
  return row < end ? rows.from(row) : after.from(row - end);
}

// Keys that are not packed go through registers for one strip, or else through one panel in the first-level cache.
void score(const Meeting& m, std::span<const RowStrip> strips, Range keys) {
  const int64_t width = m.keys.width, pitch = roundUp(width, kRowPadding), ahead = m.packed ? 0 : rowsAhead(m.keys);
  keys = wholeVectors(keys);
  const HeadRows values = m.values.from(keys.begin);
  const int64_t inPlaceEnd = m.rows <= kStripRows && width == pitch && !m.packed ? std::min(keys.end, m.keys.count) : 0;
  for (; keys.begin + 2 * kLanes <= inPlaceEnd; keys.begin += 2 * kLanes) {
    scoreInPlace(m.scores + keys.begin, m.queries, m.rows, m.keys.from(keys.begin),
                 streamed(m.keys, keys.begin + ahead, keys.end, values));
  }
  for (int64_t first = keys.begin & -kPanel; std::max(first, keys.begin) < keys.end; first += kPanel) {
    float* panel = m.panels + (m.packed ? first * width : 0);
    const Range own = overlap(keys, {first, first + kPanel});
    if (!m.packed)
      packPanel(panel, m.keys, own, streamed(m.keys, own.begin + std::max(ahead, kPanel), keys.end, values));
    for (const RowStrip& strip : strips) {
      const auto [begin, end] = overlap(wholeVectors(strip.keys), own);
      if (begin >= end) continue;
      multiplyTile({m.queries + strip.first * pitch,
                    pitch,
                    panel + (begin - first),
                    kPanel,
                    width,
                    m.scores + strip.first * kScorePitch + begin,
                    kScorePitch,
                    false,
                    {}},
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

// The strip that streams the values takes a few whole rows at a time, so that it reads them in order.
void mix(const Meeting& m, const RowStrip& strip, const Share& share, bool streams) {
  const HeadRows& values = m.values;
  float* sums = share.sums + strip.first * share.pitch;
  const int64_t size = sizeOf(values.dtype), step = streams ? kStreamRows : kSegment,
                ahead = streams ? rowsAhead(values) : 0;
  for (int64_t key = strip.keys.begin; key < strip.keys.end; key += step) {
    const int64_t depth = std::min(strip.keys.end - key, step);
    const HeadRows later = streamed(values, key + ahead, strip.keys.end, m.nextKeys);
    for (int64_t column = 0; column < values.width; column += kPanel) {
      const int64_t columns = std::min(values.width - column, kPanel);
      const Fetch fetch = !streams || later.data == nullptr ? Fetch{}
                          : later.isDense()                 ? Fetch{later.data + column * depth * size, columns * size}
                                                            : Fetch{later.data + column * size, later.stride * size};
      multiplyTile({m.scores + strip.first * kScorePitch + key, kScorePitch, values.from(key).data + column * size,
                    values.stride, depth, sums + column, share.pitch, key > strip.keys.begin, fetch},
                   values.dtype, strip.rows, columns / kLanes);
    }
  }
  // Every row has met every value, so one row shows whether all were finite.
  if (!strip.hides || allFinite(sums, 0, 1, values.width)) return;
  for (int64_t i = 0; i < strip.rows; ++i) mixSeen(m, strip.first + i, sums + i * share.pitch);
}

void attend(const Meeting& m, const Share& share) {
  std::array<RowStrip, kMostAttending / kStripRows> room;
  const std::span<const RowStrip> strips = cutIntoStrips(room, m.sights, m.rows, share.tally);
  Range keys;
  for (const RowStrip& strip : strips) keys = hull(keys, strip.keys);
  // A burst of all the prefetches would lose many of them.
  fetchRows(m.soon.keys);
  score(m, strips, keys);
  fetchRows(m.soon.queries);
  weighStrips(m, strips, share.tally);
  fetchRows(m.soon.values);
  for (size_t i = 0; i < strips.size(); ++i) mix(m, strips[i], share, i == 0 && !m.packed);
}

}  // namespace

extern const AttentionLoops kAttentionLoops{trimMask, widenRows, packKeys, attend, mergeShare, pullStrip, allFinite};

}  // namespace scoria::cpu::SCORIA_ISA
