// The transforms of Winograd's F(2x2, 3x3), with a tile in each lane.
#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

using Four = std::array<V, 4>;

// The floats of each row that a run reads.
constexpr int64_t kReach = 2 * kLanes + 2;

HWY_INLINE Four termsOf(V a, V b, V c, V d) { return {a - c, b + c, c - b, b - d}; }

HWY_INLINE Four termsOfRow(const float* row) {
  const V first = load(row), second = load(row + kLanes), third = load(row + 2), fourth = load(row + 2 + kLanes);
  return termsOf(hn::ConcatEven(kF, second, first), hn::ConcatOdd(kF, second, first), hn::ConcatEven(kF, fourth, third),
                 hn::ConcatOdd(kF, fourth, third));
}

void split(float* terms, int64_t termPitch, const float* image, const float* end, int64_t rowStride, int64_t ahead,
           std::span<const TileRun> runs) {
  std::array<float, 4 * kReach> copy;
  for (const TileRun& run : runs) {
    const float* from = image + run.input;
    int64_t stride = rowStride;
    for (int64_t row = 0; row < 4; ++row) {
      for (int64_t col = 0; col < kReach; col += 16) prefetch(from, (ahead + row * rowStride + col) * 4);
    }
    if (const int64_t left = end - from; left < 3 * rowStride + kReach) {
      for (int64_t i = 0; i < 4 * kReach; ++i) {
        const int64_t at = i / kReach * rowStride + i % kReach;
        copy[i] = at < left ? from[at] : 0;
      }
      from = copy.data();
      stride = kReach;
    }
    const std::array rows{termsOfRow(from), termsOfRow(from + stride), termsOfRow(from + 2 * stride),
                          termsOfRow(from + 3 * stride)};
#pragma GCC unroll 4
    for (int64_t j = 0; j < 4; ++j) {
      const Four column = termsOf(rows[0][j], rows[1][j], rows[2][j], rows[3][j]);
#pragma GCC unroll 4
      for (int64_t i = 0; i < 4; ++i) store(terms + (4 * i + j) * termPitch + run.panel, column[i]);
    }
  }
}

HWY_INLINE void storeRow(float* to, const Four& terms, int64_t cols) {
  const V even = terms[0] + terms[1] + terms[2], odd = terms[1] - terms[2] - terms[3];
  if (cols == 2 * kLanes) return hn::StoreInterleaved2(even, odd, kF, to);
  std::array<float, 2 * kLanes> woven;
  hn::StoreInterleaved2(even, odd, kF, woven.data());
  if (cols >= kLanes) store(to, load(woven.data()));
  const int64_t done = cols - cols % kLanes;
  storePart(to + done, load(woven.data() + done), cols - done);
}

void join(float* image, int64_t rowStride, const float* terms, int64_t termPitch, std::span<const TileRun> runs) {
  for (const TileRun& run : runs) {
    Four upper, lower;
#pragma GCC unroll 4
    for (int64_t j = 0; j < 4; ++j) {
      const auto term = [&](int64_t i) { return load(terms + (4 * i + j) * termPitch + run.column); };
      upper[j] = term(0) + term(1) + term(2);
      lower[j] = term(1) - term(2) - term(3);
    }
    storeRow(image + run.output, upper, run.cols);
    if (run.rows == 2) storeRow(image + run.output + rowStride, lower, run.cols);
  }
}

}  // namespace

Winograd winograd() { return {kLanes, split, join}; }

}  // namespace scoria::cpu::SCORIA_ISA
