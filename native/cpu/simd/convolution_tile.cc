// Multiplies patches where they lie by a panel of filters, and finishes the sums in registers.
#include "cpu/simd/convolution_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int kVectors = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;
constexpr int64_t kLineFloats = 16;

// Without the asm, GCC moves the sums between registers.
HWY_INLINE void accumulate(V& sum, V a, V b) {
#ifdef __FMA__
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

HWY_INLINE void fetchRow(const float* row) {
#pragma GCC unroll 4
  for (int64_t col = 0; col < kVectors * kLanes; col += kLineFloats) __builtin_prefetch(row + col);
}

template <int kRows>
HWY_NOINLINE void multiplyColumns(const PanelTile& tile, int64_t first) {
  std::array<std::array<V, kVectors>, kRows> sums;
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(kF);
    fetchRow(tile.outlet.result + row * tile.outlet.resultStride + first);
    if (tile.outlet.residual != nullptr) fetchRow(tile.outlet.residual + row * tile.outlet.residualStride + first);
  }

  const std::array patches = tile.patches;
  const float* weights = tile.panel + first;
  const int64_t aheadStep = tile.aheadStep, patchesAhead = tile.patchesAhead;
  auto ahead = reinterpret_cast<uintptr_t>(tile.ahead != nullptr ? tile.ahead : weights);
  for (const PatchRun& run : tile.runs) {
    for (int64_t k = run.offset, end = k + run.length; k < end;) {
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) prefetch(patches[row], (k + patchesAhead) * int64_t{sizeof(float)});
#pragma GCC unroll 1
      for (const int64_t stop = std::min(k + kLineFloats, end); k < stop; ++k, weights += kFilterPanel) {
        std::array<V, kVectors> right;
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          right[v] = load(weights + v * kLanes);
          if (v * kLanes % (2 * kLineFloats) == 0) __builtin_prefetch(weights + v * kLanes + 4 * kFilterPanel);
        }
        prefetch(reinterpret_cast<const void*>(ahead));
        ahead += aheadStep;
#pragma GCC unroll 8
        for (int row = 0; row < kRows; ++row) {
          const V left = splat(patches[row][k]);
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v) accumulate(sums[row][v], left, right[v]);
        }
      }
    }
  }

  const Outlet outlet = tile.outlet.at(0, first);
  const float* earlier = tile.earlier;
  const int64_t earlierStride = tile.earlierStride;
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const V sum = sums[row][v];
      letOut(outlet, row, v * kLanes,
             earlier == nullptr ? sum : sum + load(earlier + row * earlierStride + first + v * kLanes));
    }
  }
}

}  // namespace

void multiplyPanel(const PanelTile& tile) {
  static constexpr std::array kByRows{multiplyColumns<1>, multiplyColumns<2>, multiplyColumns<3>,
                                      multiplyColumns<4>, multiplyColumns<5>, multiplyColumns<kStripRows>};
  for (int64_t first = 0; first < kFilterPanel; first += kVectors * kLanes) kByRows[tile.rows - 1](tile, first);
}

}  // namespace scoria::cpu::SCORIA_ISA
