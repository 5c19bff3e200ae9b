// Attention's two products. Unlike the GEMM's tile, this one reads 16-bit rows where they lie.
#include <utility>

#include "cpu/simd/attention_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

template <class T, int kRows, int kVectors>
HWY_NOINLINE void multiply(const AttentionTile& tile) {
  std::array<std::array<V, kVectors>, kRows> sums;
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v)
      sums[row][v] = tile.continues ? load(tile.c + row * tile.cPitch + v * kLanes) : hn::Zero(kF);
  }
  const T* b = static_cast<const T*>(tile.b);
  const int64_t aPitch = tile.aPitch, bPitch = tile.bPitch;
  Fetch fetch = tile.fetch;
  const float *a = tile.a, *end = a + tile.depth;
  do {
    std::array<V, kVectors> right;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      right[v] = load(b + v * kLanes);
#ifdef __AVX2__
      // Or GCC would load it again for each row.
      asm("" : "+v"(right[v].raw));
#endif
    }
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const V left = splat(a[row * aPitch]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(left, right[v], sums[row][v]);
    }
    b += bPitch;
    if (fetch.step != 0) fetch.take<kVectors * kLanes * sizeof(T)>();
  } while (++a < end);
  float* c = tile.c;
  const int64_t cPitch = tile.cPitch;
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row, c += cPitch) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) store(c + v * kLanes, sums[row][v]);
  }
}

template <class T, int... kIndex>
constexpr auto listTiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{multiply<T, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>...};
}

template <class T>
constexpr auto kTiles = listTiles<T>(std::make_integer_sequence<int, kStripRows * kTileVectors>());

}  // namespace

void multiplyTile(const AttentionTile& tile, DType bType, int64_t rows, int64_t vectors) {
  const auto& tiles = bType == DType::F32 ? kTiles<float> : bType == DType::F16 ? kTiles<Half> : kTiles<Brain>;
  tiles[(rows - 1) * kTileVectors + vectors - 1](tile);
}

}  // namespace scoria::cpu::SCORIA_ISA
