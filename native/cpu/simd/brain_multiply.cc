// Strips times panels with AVX-512's dot products of BF16 pairs.
#include "cpu/simd/brain_loops.h"
#include "cpu/simd/brain_pairs.h"

#ifdef __AVX512F__
namespace scoria::cpu::SCORIA_ISA {
namespace {

// A wide panel meets half of a strip at a time, and a narrow one all of it. Either way twelve or more sums are under
// way.
constexpr int kPairStripRows = 12;
constexpr int kPairVectors = 4;
constexpr int kWordsInRound = 4;

// Columns `col` on, of the rows from `row`.
template <int kRows, int kVectors>
HWY_NOINLINE void multiplyPairTile(const BrainStrip& strip, int64_t row, int64_t col) {
  const uint32_t* left = strip.left + row * kPieceWords;
  const uint32_t* right = strip.panels + col * ceilDiv(strip.depth, kPiece) * kPieceWords;
  std::array<V, kRows * kVectors> sums;
  unroll<kRows * kVectors>([&](auto i) SCORIA_INLINED { sums[i] = hn::Zero(kF); });
  Fetcher ahead = *strip.ahead;
  const int64_t rounds = ceilDiv(strip.depth, 2 * kWordsInRound);
  for (int64_t round = 1; round <= rounds; ++round) {
    ahead.fetchSome();
    unroll<kWordsInRound>([&](auto word) SCORIA_INLINED {
      std::array<Words, kVectors> pairs;
      unroll<kVectors>([&](auto v) SCORIA_INLINED {
        const uint32_t* at = right + (word * kVectors + v) * kLanes;
        pairs[v] = hn::Load(kW, at);
        if (kVectors > 1 && v % 2 == 0) __builtin_prefetch(at + 256);
      });
      unroll<kRows>([&](auto r) SCORIA_INLINED {
        const Words pair = hn::Set(kW, left[r * kPieceWords + word]);
        unroll<kVectors>([&](auto v) SCORIA_INLINED { addPairs(sums[r * kVectors + v], pair, pairs[v]); });
      });
    });
    right += kWordsInRound * kVectors * kLanes;
    left += kWordsInRound + (round % (kPieceWords / kWordsInRound) == 0 ? (kPairStripRows - 1) * kPieceWords : 0);
  }
  *strip.ahead = ahead;

  const uint64_t present = _bzhi_u64(~uint64_t{0}, std::min(strip.cols - col, kVectors * kLanes));
  const auto forSums = [&](const auto& f) SCORIA_INLINED {
    float* at = strip.sums + row * strip.sumStride + col;
    const int64_t stride = strip.sumStride;
    unroll<kRows>([&](auto r) SCORIA_INLINED {
      unroll<kVectors>([&](auto v) SCORIA_INLINED {
        f(sums[r * kVectors + v], at + v * kLanes,
          static_cast<__mmask16>(v + 1 < kVectors ? 0xffff : present >> (v * kLanes)));
      });
      at += stride;
    });
  };
  if (strip.accumulate) {
    forSums([](V& sum, const float* at, __mmask16 mask)
                SCORIA_INLINED { sum = sum + V{_mm512_maskz_loadu_ps(mask, at)}; });
  }
  if (strip.narrowed == nullptr)
    return forSums([](V sum, float* at, __mmask16 mask) SCORIA_INLINED { _mm512_mask_storeu_ps(at, mask, sum.raw); });
  const int64_t stride = strip.narrowedStride;
  Brain* to = strip.narrowed + row * stride + col;
  unroll<kRows>([&](auto r) SCORIA_INLINED {
    unroll<(kVectors + 1) / 2>([&](auto two) SCORIA_INLINED {
      const V low = sums[r * kVectors + 2 * two], high = sums[r * kVectors + std::min(2 * two + 1, kVectors - 1)];
      _mm512_mask_storeu_epi16(to + two * kPiece, static_cast<__mmask32>(present >> (two * kPiece)),
                               roundBoth(low.raw, high.raw));
    });
    to += stride;
  });
}

template <int... kIndex>
constexpr auto listPairTiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{multiplyPairTile<kIndex / kPairVectors + 1, kIndex % kPairVectors + 1>...};
}

void multiplyOnVectors(const BrainStrip& strip) {
  constexpr int64_t kHalf = kPairStripRows / 2;
  static constexpr auto kTiles = listPairTiles(std::make_integer_sequence<int, kHalf * kPairVectors>());
  for (int64_t col = 0; col < strip.cols; col += kPairVectors * kLanes) {
    const int64_t vectors = std::min<int64_t>(ceilDiv(strip.cols - col, kLanes), kPairVectors);
    if (strip.rows == kPairStripRows && vectors <= 2) {
      (vectors == 1 ? multiplyPairTile<kPairStripRows, 1> : multiplyPairTile<kPairStripRows, 2>)(strip, 0, col);
      continue;
    }
    // Two even parts beat a full one and a sliver.
    const int64_t upper = strip.rows > kHalf ? (strip.rows + 1) / 2 : strip.rows;
    kTiles[(upper - 1) * kPairVectors + vectors - 1](strip, 0, col);
    if (upper < strip.rows) kTiles[(strip.rows - upper - 1) * kPairVectors + vectors - 1](strip, upper, col);
  }
}

}  // namespace

const BrainLoops& brainLoops(bool tiles) {
  static constexpr BrainLoops kOnVectors{.stripRows = kPairStripRows,
                                         .bandRows = 48,
                                         .panelCols = kPairVectors * kLanes,
                                         .mostDepth = 768,
                                         .packStrips = packBrainStrips,
                                         .packPanels = packBrainPanels,
                                         .multiply = multiplyOnVectors};
  // A strip then stays in the first-level cache while the panels stream past it.
  static constexpr BrainLoops kOnTiles{.stripRows = 2 * kLanes,
                                       .bandRows = 2 * kLanes,
                                       .panelCols = 2 * kLanes,
                                       .mostDepth = 576,
                                       .packStrips = packBrainStrips,
                                       .packPanels = packBrainPanels,
                                       .multiply = multiplyOnTiles};
  return tiles ? kOnTiles : kOnVectors;
}

}  // namespace scoria::cpu::SCORIA_ISA
#endif
