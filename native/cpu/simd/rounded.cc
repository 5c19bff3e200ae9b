// Rounds rows to 8 bits, and multiplies them by unpacked panels.
#include "cpu/simd/byte_dots.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// With two panels, the integer and the float sums just fill the registers.
constexpr int kTileRows = kLanes == 8 ? 3 : 6;

template <int kGroup, bool kAffine, int kBits, int kRows>
HWY_NOINLINE void multiplyTiles(const RoundedStrip& strip) {
  using Unpacked = Piece<kGroup, kAffine>;
  static constexpr int kGroupSteps = kGroup / 4;
  const int64_t pieces = strip.pieces;
  const auto* left = reinterpret_cast<const Unpacked*>(strip.panels);
  ComingBytes ahead = *strip.ahead;
  for (int64_t panel = 0; panel < strip.panelCount; panel += 2, left += pieces) {
    std::array<std::array<V, 2>, kRows> sums;
    unroll<2 * kRows>([&](auto i) SCORIA_INLINED { sums[i / 2][i % 2] = hn::Zero(kF); });
    std::array<const Rounded*, kRows> x;
    unroll<kRows>([&](auto row) SCORIA_INLINED { x[row] = reinterpret_cast<const Rounded*>(strip.rows[row]); });
    for (const Unpacked* end = left + pieces; left < end; ++left) {
      const std::array<const Unpacked*, 2> both{left, left + pieces};
      ahead.fetch(1);
      unroll<Unpacked::kGroups>([&](auto group) SCORIA_INLINED {
        std::array<std::array<ByteSum<kBits, kGroupSteps>, 2>, kRows> totals;
        unroll<2 * kRows>([&](auto i)
                              SCORIA_INLINED { totals[i / 2][i % 2].start(kAffine ? 0 : x[i / 2]->terms[group]); });
        unroll<kGroupSteps>([&](auto i) SCORIA_INLINED {
          const int step = group * kGroupSteps + i;
          const Words first = both[0]->codes[step], second = both[1]->codes[step];
          unroll<kRows>([&](auto row) SCORIA_INLINED {
            const Words codes = codesOf(*x[row], step);
            totals[row][0].template add<decltype(i)::value>(first, codes);
            totals[row][1].template add<decltype(i)::value>(second, codes);
          });
        });
        unroll<2 * kRows>([&](auto i) SCORIA_INLINED {
          sums[i / 2][i % 2] =
              addGroup(sums[i / 2][i % 2], totals[i / 2][i % 2].total(), *both[i % 2], *x[i / 2], group);
        });
      });
      unroll<kRows>([&](auto row) SCORIA_INLINED { ++x[row]; });
    }
    unroll<2 * kRows>([&](auto i) SCORIA_INLINED {
      store(strip.sums + i / 2 * strip.sumStride + (panel + i % 2) * kLanes, sums[i / 2][i % 2]);
    });
  }
  *strip.ahead = ahead;
}

template <int kGroup, bool kAffine, int kBits>
void multiplyStrip(const RoundedStrip& strip) {
  unroll<kTileRows>([&](auto i) {
    // Only AVX2 cares how many bits a code has.
    if (strip.rowCount == i + 1) multiplyTiles<kGroup, kAffine, kLanes == 8 ? std::max(kBits, 4) : 8, i + 1>(strip);
  });
}

}  // namespace

bool roundRow(std::byte* rounded, const float* x, int64_t pieces, const Coding& coding) {
  constexpr int kVectors = kPiece / kLanes;
  constexpr auto kLeast = std::bit_cast<int32_t>(0x1p-100F), kMost = std::bit_cast<int32_t>(0x1p100F);
  const hn::Rebind<int8_t, Ints> bytes;
  bool fits = true;
  auto* out = reinterpret_cast<Rounded*>(rounded);
  for (const Rounded* end = out + pieces; out < end; ++out, x += kPiece) {
    // Magnitudes are in the order of their bits, with NaN on top.
    VInt magnitudes = hn::Zero(kI);
    for (int v = 0; v < kVectors; ++v) magnitudes = hn::Max(magnitudes, hn::BitCast(kI, hn::Abs(load(x + v * kLanes))));
    const int32_t largest = hn::GetLane(hn::MaxOfLanes(kI, magnitudes));
    fits &= largest == 0 || (largest >= kLeast && largest <= kMost);
    const float top = std::bit_cast<float>(std::max(largest, kLeast));
    const float scale = largest == 0 ? 0 : top * (1.0F / 127);
    const V factor = splat(127 / top);

    // The two halves' sums share one reduction.
    VInt halves = hn::Zero(kI);
    for (int v = 0; v < kVectors; ++v) {
      const VInt codes = hn::NearestInt(load(x + v * kLanes) * factor);
      hn::StoreU(hn::DemoteTo(bytes, codes), bytes, out->codes.data() + v * kLanes);
      halves = halves + (coding.group < kPiece && 2 * v >= kVectors ? hn::ShiftLeft<16>(codes) : codes);
    }
    const int32_t both = hn::GetLane(hn::SumOfLanes(kI, halves));
    const int32_t first = static_cast<int16_t>(both);
    const auto termOf = [&](int32_t sum) {
      return coding.affine ? std::bit_cast<uint32_t>(scale * static_cast<float>(sum))
                           : static_cast<uint32_t>(-coding.offset * sum);
    };
    out->scale = scale;
    out->terms = {termOf(first), termOf((both - first) >> 16)};
  }
  return fits;
}

QuantizedKernels::Strips stripsFor(const Coding& coding) {
  const auto choose = [&] {
    if (coding.group == 16 && coding.affine) return &multiplyStrip<16, true, 2>;
    if (coding.group == 16) return coding.bits <= 4 ? &multiplyStrip<16, false, 4> : &multiplyStrip<16, false, 6>;
    if (coding.affine) return coding.bits == 4 ? &multiplyStrip<32, true, 4> : &multiplyStrip<32, true, 5>;
    if (coding.bits == 8) return &multiplyStrip<32, false, 8>;
    return coding.bits == 4 ? &multiplyStrip<32, false, 4> : &multiplyStrip<32, false, 5>;
  };
  return {choose(), kTileRows};
}

}  // namespace scoria::cpu::SCORIA_ISA
