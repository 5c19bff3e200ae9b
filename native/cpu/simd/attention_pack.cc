// Reads attention's operands where they lie.
#include "cpu/simd/attention_parts.h"

namespace scoria::cpu::SCORIA_ISA {

void widenRows(float* to, int64_t pitch, const HeadRows& rows, float scale) {
  const int64_t width = rows.width, stride = rows.stride;
  visitFloats(rows, [&](const auto* from) {
    for (int64_t row = rows.count; row > 0; --row, from += stride, to += pitch) {
      int64_t i = 0;
      for (; i + kLanes <= width; i += kLanes) store(to + i, load(from + i) * splat(scale));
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
