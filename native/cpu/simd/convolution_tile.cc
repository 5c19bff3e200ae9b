// Multiplies patches where they lie by a panel of filters, and finishes the sums in registers.
#include "cpu/simd/convolution_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int kMostVectors = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;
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

template <int kVectors>
HWY_INLINE void fetchRow(const float* row) {
#pragma GCC unroll 4
  for (int64_t col = 0; col < kVectors * kLanes; col += kLineFloats) __builtin_prefetch(row + col);
}

// The last vector ends within the panel, and so may overlap the one before.
template <int kRows, int kVectors>
HWY_NOINLINE void multiplyColumns(const PanelTile& tile, int64_t first) {
  const int64_t width = tile.width, last = std::min((kVectors - 1) * kLanes, width - kLanes - first);
  const auto columnOf = [last](int v) __attribute__((always_inline)) { return v == kVectors - 1 ? last : v * kLanes; };
#pragma GCC unroll 1
  for (int row = 0; row < kRows; ++row) {
    fetchRow<kVectors>(tile.outlet.result + row * tile.outlet.resultStride + first);
    if (tile.outlet.residual != nullptr)
      fetchRow<kVectors>(tile.outlet.residual + row * tile.outlet.residualStride + first);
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
      for (const int64_t stop = std::min(k + kLineFloats, end); k < stop; ++k, weights += width) {
        std::array<V, kVectors> right;
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          right[v] = load(weights + columnOf(v));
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
      for (int v = 0; v < kVectors; ++v) sums[row][v] = f(sums[row][v], rows + columnOf(v));
    }
  };
  const auto add = [](V sum, const float* term) __attribute__((always_inline)) { return sum + load(term); };
  const Outlet& outlet = tile.outlet;
  if (tile.earlier != nullptr) forRows(tile.earlier, tile.earlierStride, add);
  if (outlet.scale != nullptr)
    forRows(
        outlet.scale, 0, [](V sum, const float* factor) __attribute__((always_inline)) { return sum * load(factor); });
  if (outlet.bias != nullptr) forRows(outlet.bias, 0, add);
  if (outlet.residual != nullptr) forRows(outlet.residual, outlet.residualStride, add);
  if (!std::isnan(outlet.floor) || !std::isnan(outlet.ceiling)) {
    const V floor = splat(outlet.floor), ceiling = splat(outlet.ceiling);
    forRows(
        outlet.result, 0, [&](V sum, float*) __attribute__((always_inline)) { return bounded(sum, floor, ceiling); });
  }
  const auto keep = [](V sum, float* to) __attribute__((always_inline)) {
    store(to, sum);
    return sum;
  };
  forRows(outlet.result, outlet.resultStride, keep);
}

template <int kVectors>
constexpr std::array kByRows{multiplyColumns<1, kVectors>, multiplyColumns<2, kVectors>,
                             multiplyColumns<3, kVectors>, multiplyColumns<4, kVectors>,
                             multiplyColumns<5, kVectors>, multiplyColumns<kStripRows, kVectors>};

}  // namespace

// Later groups of columns are never the narrower, so an overlap stays within one and no sum is added twice.
void multiplyPanel(const PanelTile& tile) {
  static constexpr std::array kByVectors{kByRows<1>, kByRows<2>, kByRows<std::min(3, kMostVectors)>,
                                         kByRows<kMostVectors>};
  const int64_t vectors = ceilDiv(tile.width, kLanes), groups = ceilDiv(vectors, kMostVectors);
  for (int64_t done = 0, left = groups; left > 0; --left) {
    const int64_t count = vectors % kMostVectors == 0 ? kMostVectors : (vectors - done) / left;
    kByVectors[count - 1][tile.rows - 1](tile, done * kLanes);
    done += count;
  }
}

}  // namespace scoria::cpu::SCORIA_ISA
