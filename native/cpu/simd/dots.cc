// The inner loop of a GEMM with very few rows, whose speed is that of reading b once.
#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int kCols = 4;
constexpr int kMostRows = kLanes == 16 ? 4 : 2;

template <class T, int kRows>
HWY_NOINLINE void dotTile(const Dots& dots, int64_t firstRow, int64_t firstCol) {
  const int64_t cols = std::min<int64_t>(kCols, dots.cols - firstCol);
  const float* a = dots.a + firstRow * dots.aRowStride;
  std::array<const T*, kCols> b;
  std::array<std::array<V, kCols>, kRows> sums;
#pragma GCC unroll 4
  for (int col = 0; col < kCols; ++col) {
    b[col] = static_cast<const T*>(dots.b) + (firstCol + std::min<int64_t>(col, cols - 1)) * dots.bRowStride;
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) sums[row][col] = hn::Zero(kF);
  }

  const auto step = [&](int64_t k, const auto& read) __attribute__((always_inline)) {
#pragma GCC unroll 4
    for (int col = 0; col < kCols; ++col) {
      const V right = read(b[col] + k);
#pragma GCC unroll 4
      for (int row = 0; row < kRows; ++row) {
        sums[row][col] = hn::MulAdd(read(a + row * dots.aRowStride + k), right, sums[row][col]);
      }
    }
  };
  const auto whole = [](const auto* from) { return load(from); };
  // The hardware's prefetcher starts afresh on each page, which is often each row.
  const int64_t nextTile = kCols * dots.bRowStride * static_cast<int64_t>(sizeof(T));
  constexpr int64_t kLine = 64 / sizeof(T);
  int64_t k = 0;
  for (; k + kLine <= dots.depth; k += kLine) {
#pragma GCC unroll 4
    for (int col = 0; col < kCols; ++col) prefetch(b[col] + k, nextTile);
#pragma GCC unroll 8
    for (int64_t i = 0; i < kLine; i += kLanes) step(k + i, whole);
  }
  for (; k < dots.depth; k += kLanes) {
    step(k, [n = std::min(kLanes, dots.depth - k)](const auto* from) { return loadPart(from, n); });
  }

#pragma GCC unroll 4
  for (int row = 0; row < kRows; ++row) {
    float* c = dots.c + (firstRow + row) * dots.cRowStride + firstCol;
#pragma GCC unroll 4
    for (int col = 0; col < kCols; ++col) {
      if (col < cols) c[col] = sumOf(sums[row][col]) + (dots.accumulate ? c[col] : 0);
    }
  }
}

template <class T>
void dotsOf(const Dots& dots) {
  for (int64_t col = 0; col < dots.cols; col += kCols) {
    int64_t row = 0;
    for (; row + kMostRows <= dots.rows; row += kMostRows) dotTile<T, kMostRows>(dots, row, col);
    for (; row + 2 <= dots.rows; row += 2) dotTile<T, 2>(dots, row, col);
    if (row < dots.rows) dotTile<T, 1>(dots, row, col);
  }
}

}  // namespace

void dots(const Dots& dots, DType bType) {
  (bType == DType::F32 ? dotsOf<float> : bType == DType::F16 ? dotsOf<Half> : dotsOf<Brain>)(dots);
}

}  // namespace scoria::cpu::SCORIA_ISA
