// Multiplies rounded rows by unpacked panels.
#include "cpu/simd/byte_dots.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// With two panels, the integer and the float sums just fill the registers.
constexpr int kRoundedRows = kLanes == 8 ? 3 : 6;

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
      ahead.fetch(3);  // so that six strips fetch as much as they read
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
  unroll<kRoundedRows>([&](auto i) {
    // Only AVX2 cares how many bits a code has.
    if (strip.rowCount == i + 1) multiplyTiles<kGroup, kAffine, kLanes == 8 ? std::max(kBits, 4) : 8, i + 1>(strip);
  });
}

}  // namespace

QuantizedKernels::Strips stripsFor(const Coding& coding) {
  const auto choose = [&] {
    if (coding.group == 16 && coding.affine) return &multiplyStrip<16, true, 2>;
    if (coding.group == 16) return coding.bits <= 4 ? &multiplyStrip<16, false, 4> : &multiplyStrip<16, false, 6>;
    if (coding.affine) return coding.bits == 4 ? &multiplyStrip<32, true, 4> : &multiplyStrip<32, true, 5>;
    if (coding.bits == 8) return &multiplyStrip<32, false, 8>;
    return coding.bits == 4 ? &multiplyStrip<32, false, 4> : &multiplyStrip<32, false, 5>;
  };
  return {choose(), kRoundedRows};
}

}  // namespace scoria::cpu::SCORIA_ISA
