// Many rows, rounded to BF16, times BF16 weights.
#include "cpu/simd/brain_loops.h"
#include "cpu/simd/brain_pairs.h"
#include "cpu/simd/lanes.h"

namespace scoria::cpu::SCORIA_ISA {

#ifdef __AVX512F__
namespace {

constexpr int kTileRows = 12;

bool roundToBrains(std::byte* out, const float* x, int64_t pieces, const Coding& /*coding*/) {
  transferFor(DType::BF16).store({out, 0, 1, 1, pieces * kPiece}, x);
  return true;
}

void unpackBrains(std::byte* panel, const BlockRows& rows) {
  auto* next = reinterpret_cast<Words*>(panel);
  Lanes lanes(rows);
  for (int64_t left = rows.blocks; left > 0; left -= 16, lanes.advance(32))
    next = std::ranges::copy(lanes.words<8>(0), next).out;
}

void dotPairs(float* sums, const BlockRows& rows, const std::byte* x, const std::byte* ahead) {
  WeightStream stream(ahead);
  Lanes lanes(rows);
  V sum = hn::Zero(kF);
  for (int64_t left = rows.blocks; left > 0; left -= 16, lanes.advance(32), x += 32) {
    stream.fetch<32 * kLanes>();
    const SomeWords<8> weights = lanes.words<8>(0);
    unroll<8>([&](auto i) SCORIA_INLINED {
      uint32_t two = 0;
      std::memcpy(&two, x + i * sizeof two, sizeof two);
      addPairs(sum, weights[i], hn::Set(kW, two));
    });
  }
  store(sums, sum);
}

template <int kRows>
HWY_NOINLINE void multiplyPairs(const RoundedStrip& strip) {
  std::array<const std::byte*, kRows> x;
  for (int row = 0; row < kRows; ++row) x[row] = strip.rows[std::min<int64_t>(row, strip.rowCount - 1)];
  ComingBytes ahead = *strip.ahead;
  for (int64_t panel = 0; panel < strip.panelCount; panel += 2) {
    const auto* weights = reinterpret_cast<const BrainPanelPiece*>(strip.panels) + panel * strip.pieces;
    std::array<V, 2 * kRows> sums;
    unroll<2 * kRows>([&](auto i) SCORIA_INLINED { sums[i] = hn::Zero(kF); });
    for (int64_t piece = 0; piece < strip.pieces; ++piece) {
      ahead.fetch(4);
#pragma GCC unroll 16
      for (int step = 0; step < kPiece / 2; ++step) {
        const Words first = weights[piece][step], second = weights[strip.pieces + piece][step];
        unroll<kRows>([&](auto row) SCORIA_INLINED {
          uint32_t two = 0;
          std::memcpy(&two, x[row] + piece * sizeof(BrainPiece) + step * sizeof two, sizeof two);
          const Words pair = hn::Set(kW, two);
          addPairs(sums[2 * row], first, pair);
          addPairs(sums[2 * row + 1], second, pair);
        });
      }
    }
    unroll<2 * kRows>([&](auto i) SCORIA_INLINED {
      store(strip.sums + i / 2 * strip.sumStride + (panel + i % 2) * kLanes, sums[i]);
    });
  }
  *strip.ahead = ahead;
}

void multiplyStrip(const RoundedStrip& strip) {
  if (strip.rowCount <= 4) multiplyPairs<4>(strip);
  else if (strip.rowCount <= 8) multiplyPairs<8>(strip);
  else multiplyPairs<kTileRows>(strip);
}

}  // namespace

QuantizedKernels brainStrips(bool tiles) {
  if (!tiles && !prefersPairs()) return {};
  return {.lanes = kLanes,
          .pieceBytes = sizeof(BrainPanelPiece),
          .unpack = unpackBrains,
          .roundedBytes = sizeof(BrainPiece),
          .round = roundToBrains,
          .dot = tiles ? nullptr : dotPairs,  // tiles round otherwise
          .strips = {multiplyStrip, kTileRows},
          .tallStrips = {multiplyStrip, kTileRows}};
}
#else
QuantizedKernels brainStrips(bool /*tiles*/) { return {}; }
#endif

}  // namespace scoria::cpu::SCORIA_ISA
