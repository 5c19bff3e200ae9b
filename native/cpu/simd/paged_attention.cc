#include "cpu/simd/paged_attention.h"

#include "cpu/simd/attention_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// Pages lie anywhere, so no processor foresees the next. Each is fetched while the one before it is read.
Fetch fetchOf(const std::byte* page, int64_t offset, int64_t step) {
  return page == nullptr ? Fetch{} : Fetch{page + offset, step};
}

void score(const PagedMeeting& m, std::span<const RowStrip> strips, Range pages) {
  const int64_t width = m.keys.width, pitch = roundUp(width, kRowPadding), size = sizeOf(m.keys.dtype);
  for (int64_t page = pages.begin; page < pages.end; ++page) {
    const std::byte* next = page + 1 < pages.end ? m.keys.at[page + 1] : m.values.at[pages.begin];
    const int64_t origin = page * kPageTokens;
    for (const RowStrip& strip : strips) {
      const bool streams = m.streams && &strip == strips.data();
      const Range keys = overlap(wholeVectors(strip.keys), {origin, origin + kPageTokens});
      for (int64_t key = keys.begin; key < keys.end; key += kPanel) {
        const int64_t count = std::min(keys.end - key, kPanel), column = key - origin;
        multiplyTile({m.queries + strip.first * pitch, pitch, m.keys.at[page] + column * size, kPageTokens, width,
                      m.scores + strip.first * kScorePitch + key, kScorePitch, false,
                      fetchOf(streams ? next : nullptr, column * width * size, count * size)},
                     m.keys.dtype, strip.rows, count / kLanes);
      }
    }
  }
}

void mix(const PagedMeeting& m, const RowStrip& strip, const Share& share, bool streams) {
  const int64_t width = m.values.width, size = sizeOf(m.values.dtype);
  for (int64_t key = strip.keys.begin, end = 0; key < strip.keys.end; key = end) {
    const int64_t page = key / kPageTokens;
    // Pages that do not stream are copies, one after another.
    end = m.streams ? std::min((page + 1) * kPageTokens, strip.keys.end) : strip.keys.end;
    const std::byte* next = !streams ? nullptr : end < strip.keys.end ? m.values.at[page + 1] : m.nextKeys;
    for (int64_t column = 0; column < width; column += kPanel) {
      const int64_t columns = std::min(width - column, kPanel);
      multiplyTile({m.scores + strip.first * kScorePitch + key, kScorePitch,
                    m.values.at[page] + (key % kPageTokens * width + column) * size, width, end - key,
                    share.sums + strip.first * share.pitch + column, share.pitch, key > strip.keys.begin,
                    fetchOf(next, column * (end - key) * size, columns * size)},
                   m.values.dtype, strip.rows, columns / kLanes);
    }
  }
}

}  // namespace

void attendPages(const PagedMeeting& m, const Share& share) {
  std::array<RowStrip, kMostAttending / kStripRows> room;
  const std::span<const RowStrip> strips = cutIntoStrips(room, m.sights, m.rows, share.tally);
  if (strips.empty()) return;
  score(m, strips, {strips.front().keys.begin / kPageTokens, ceilDiv(strips.back().keys.end, kPageTokens)});
  weighStrips({.sights = m.sights, .scoring = {m.softCap, 0, 0}, .scores = m.scores}, strips, share.tally);
  for (const RowStrip& strip : strips) {
    mix(m, strip, share, m.streams && &strip == strips.data());
    // A weight of zero does not hide a value that is NaN or infinite. Alone, a row meets only its own keys.
    if (!strip.hides || allFinite(share.from(strip.first).sums, 0, 1, m.values.width)) continue;
    for (int64_t row = strip.first; row < strip.first + strip.rows; ++row) {
      std::fill_n(share.from(row).sums, m.values.width, 0.0F);
      mix(m, {row, 1, m.sights[row].keys, false}, share, false);
    }
  }
}

}  // namespace scoria::cpu::SCORIA_ISA
