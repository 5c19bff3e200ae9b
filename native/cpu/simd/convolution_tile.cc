// Multiplies patches where they lie by a panel of filters, and finishes the sums in registers.
#include "cpu/simd/convolution_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int kVectors = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;
constexpr int64_t kLineFloats = 16;

// Without the asm, GCC moves the sums between registers.
HWY_INLINE V plusProduct(V sum, V a, V b) {
#ifdef __FMA__
  auto lanes = sum.raw;
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(lanes) : "v"(a.raw), "v"(b.raw));
  return {lanes};
#else
  return hn::MulAdd(a, b, sum);
#endif
}

HWY_INLINE void fetchRow(const float* row) {
#pragma GCC unroll 4
  for (int64_t col = 0; col < kVectors * kLanes; col += kLineFloats) __builtin_prefetch(row + col);
}

template <int kRows>
HWY_NOINLINE void multiplyColumns(const PanelTile& tile, int64_t first) {
#pragma GCC unroll 1
  for (int row = 0; row < kRows; ++row) {
    fetchRow(tile.outlet.result + row * tile.outlet.resultStride + first);
    if (tile.outlet.residual != nullptr) fetchRow(tile.outlet.residual + row * tile.outlet.residualStride + first);
  }

  std::array<std::array<V, kVectors>, kRows> sums;
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(kF);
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
          for (int v = 0; v < kVectors; ++v) sums[row][v] = plusProduct(sums[row][v], left, right[v]);
        }
      }
    }
  }

  // Each stage takes all the sums, so that it is decided on once.
  const auto forRows = [&](auto* rows, int64_t stride, const auto& f) __attribute__((always_inline)) {
    rows += first;
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row, rows += stride) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[row][v] = f(sums[row][v], rows + v * kLanes);
    }
  };
  const auto add = [](V sum, const float* term) __attribute__((always_inline)) { return sum + load(term); };
  const Outlet& outlet = tile.outlet;
  if (tile.earlier != nullptr) forRows(tile.earlier, tile.earlierStride, add);
  if (outlet.bias != nullptr) forRows(outlet.bias, 0, add);
  if (outlet.residual != nullptr) forRows(outlet.residual, outlet.residualStride, add);
  const auto keep = [rectifies = outlet.rectifies](V sum, float* to) __attribute__((always_inline)) {
    store(to, rectifies ? rectified(sum) : sum);
    return sum;
  };
  forRows(outlet.result, outlet.resultStride, keep);
}

}  // namespace

void multiplyPanel(const PanelTile& tile) {
  static constexpr std::array kByRows{multiplyColumns<1>, multiplyColumns<2>, multiplyColumns<3>,
                                      multiplyColumns<4>, multiplyColumns<5>, multiplyColumns<kStripRows>};
  for (int64_t first = 0; first < kFilterPanel; first += kVectors * kLanes) kByRows[tile.rows - 1](tile, first);
}

}  // namespace scoria::cpu::SCORIA_ISA
