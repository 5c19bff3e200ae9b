// Reads attention's operands where they lie.
#include "cpu/simd/attention_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// Keys are transposed this many depths at a time. A vector holds such runs of one or two keys.
constexpr int64_t kRun = std::max<int64_t>(kLanes / 2, 4);

template <class T, class D = Floats>
HWY_INLINE V loadRuns(const T* low, const T* high) {
  if constexpr (kRun == hn::MaxLanes(D())) {
    return load(low);
  } else if constexpr (std::is_same_v<T, float>) {
    const hn::Half<D> half;
    return hn::Combine(D(), hn::LoadU(half, high), hn::LoadU(half, low));
  } else {
    const hn::Rebind<uint16_t, D> whole;
    const hn::Half<decltype(whole)> half;
    const auto bits = hn::Combine(whole, hn::LoadU(half, &high->bits), hn::LoadU(half, &low->bits));
    if constexpr (std::is_same_v<T, Brain>) return hn::BitCast(kF, hn::ShiftLeft<16>(hn::PromoteTo(kI, bits)));
    else return hn::PromoteTo(kF, hn::Vec<hn::Rebind<hwy::float16_t, D>>{bits.raw});
  }
}

// Transposes each four lanes of four keys, and likewise of the four keys after them.
template <class T>
HWY_INLINE std::array<V, 4> transposeQuads(const T* from, const int64_t* rows) {
  const auto runs = [&](int i) { return loadRuns(from + rows[i], from + rows[(i + 4) % kLanes]); };
  const V a = runs(0), b = runs(1), c = runs(2), d = runs(3);
  const V low = hn::InterleaveLower(kF, a, c), lowOdd = hn::InterleaveLower(kF, b, d);
  const V high = hn::InterleaveUpper(kF, a, c), highOdd = hn::InterleaveUpper(kF, b, d);
  return {hn::InterleaveLower(kF, low, lowOdd), hn::InterleaveUpper(kF, low, lowOdd),
          hn::InterleaveLower(kF, high, highOdd), hn::InterleaveUpper(kF, high, highOdd)};
}

template <class T>
HWY_INLINE void transposeRun(float* to, const T* from, const int64_t* rows) {
  const std::array<V, 4> first = transposeQuads(from, rows);
#ifdef __AVX512F__
  const std::array<V, 4> second = transposeQuads(from, rows + 8);
  for (int d = 0; d < 4; ++d) {
    store(to + d * kPanel, V{_mm512_shuffle_f32x4(first[d].raw, second[d].raw, 0x88)});
    store(to + (d + 4) * kPanel, V{_mm512_shuffle_f32x4(first[d].raw, second[d].raw, 0xdd)});
  }
#else
  for (int d = 0; d < 4; ++d) store(to + d * kPanel, first[d]);
#endif
}

template <class T>
void packPanelOf(float* panel, const T* data, const HeadRows& keys, Range range, int64_t ahead) {
  const int64_t width = keys.width, stride = keys.stride;
  std::array<int64_t, kLanes> rows;
  for (int64_t i = 0; i < kLanes; ++i) rows[i] = i * stride;
  for (int64_t key = range.begin; key < range.end; key += kLanes) {
    // The lanes past the last key repeat it.
    for (int64_t i = keys.count - key; i < kLanes; ++i) rows[i] = rows[i - 1];
    const T* from = data + key * stride;
    float* to = panel + key % kPanel;
    // Each run asks for as many bytes as it reads.
    constexpr int64_t kLine = 64 / sizeof(T), kLines = std::max<int64_t>(kLanes * kRun / kLine, 1);
    const T* fetchRow = from;
    int64_t d = 0, fetched = 0;
    for (; d + kRun <= width; d += kRun) {
      for (int64_t line = 0; line < kLines; ++line) {
        prefetch(fetchRow + fetched, ahead);
        fetched += kLine;
        if (fetched >= width) {
          fetched = 0;
          fetchRow += stride;
        }
      }
      transposeRun(to + d * kPanel, from + d, rows.data());
    }
    for (; d < width; ++d) {
      for (int64_t i = 0; i < kLanes; ++i) to[d * kPanel + i] = widen(from[rows[i] + d]);
    }
  }
}

}  // namespace

void packPanel(float* panel, const HeadRows& keys, Range range, int64_t ahead) {
  visitFloats(keys, [&](const auto* data) { packPanelOf(panel, data, keys, range, ahead); });
}

void packKeys(float* panels, const HeadRows& keys, Range range) {
  range = wholeVectors(range);
  for (int64_t first = range.begin & -kPanel; first < range.end; first += kPanel) {
    packPanel(panels + first * keys.width, keys, {std::max(first, range.begin), std::min(first + kPanel, range.end)},
              2 * kLanes * keys.stride * sizeOf(keys.dtype));
  }
}

void widenRows(float* to, int64_t pitch, const HeadRows& rows, float scale) {
  constexpr int64_t kRowsAhead = 16;
  const int64_t width = rows.width, stride = rows.stride, ahead = kRowsAhead * stride * sizeOf(rows.dtype);
  visitFloats(rows, [&](const auto* from) {
    for (int64_t row = rows.count; row > 0; --row, from += stride, to += pitch) {
      int64_t i = 0;
      for (; i + kLanes <= width; i += kLanes) {
        prefetch(from + i, ahead);
        store(to + i, load(from + i) * splat(scale));
      }
      for (; i < roundUp(width, kRowPadding); i += kLanes) {
        store(to + i, i < width ? loadPart(from + i, width - i) * splat(scale) : hn::Zero(kF));
      }
    }
  });
}

Range trimMask(const uint8_t* mask, Range range) {
  const auto isClear = [&]<class D>(D d, int64_t at) { return hn::AllTrue(d, hn::LoadU(d, mask + at) == hn::Zero(d)); };
  const auto trimBy = [&]<class D>(D d) {
    constexpr int64_t kStep = hn::MaxLanes(D());
    while (range.begin + kStep <= range.end && isClear(d, range.begin)) range.begin += kStep;
    while (range.begin + kStep <= range.end && isClear(d, range.end - kStep)) range.end -= kStep;
  };
  trimBy(hn::ScalableTag<uint8_t>());
  trimBy(hn::CappedTag<uint8_t, 8>());
  while (range.begin < range.end && mask[range.begin] == 0) ++range.begin;
  while (range.begin < range.end && mask[range.end - 1] == 0) --range.end;
  return range;
}

bool allFinite(const float* x, int64_t pitch, int64_t rows, int64_t width) {
  // A finite number less itself has no bits set.
  V odd = hn::Zero(kF);
  const auto note = [&](V v) { odd = hn::Or(odd, v - v); };
  for (; rows > 0; --rows, x += pitch) {
    int64_t i = 0;
    for (; i + kLanes <= width; i += kLanes) note(load(x + i));
    if (i < width) note(loadPart(x + i, width - i));
  }
  return hn::AllTrue(kF, odd == hn::Zero(kF));
}

}  // namespace scoria::cpu::SCORIA_ISA
