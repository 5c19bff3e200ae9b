// The inner loops of a GEMM with very few rows, whose speed is that of reading b once.
#include <functional>

#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int kCols = 4;
constexpr int kMostRows = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;

// Intel's cores read these streams faster with help. AMD's follow them unaided, and lose a fifth to the same hints.
bool needsPrefetch() {
#ifdef __x86_64__
  return !__builtin_cpu_is("amd");
#else
  return true;
#endif
}

// The tile's columns are `gap` apart. Each then continues a long stream of its own, which is what the hardware's
// prefetcher follows best.
template <class T, int kRows>
HWY_NOINLINE void dotTile(const Dots& dots, int64_t firstRow, int64_t firstCol, int64_t gap) {
  const float* a = dots.a + firstRow * dots.aRowStride;
  std::array<const T*, kCols> b;
  std::array<std::array<V, kCols>, kRows> sums;
#pragma GCC unroll 4
  for (int col = 0; col < kCols; ++col) {
    b[col] = static_cast<const T*>(dots.b) + std::min(firstCol + col * gap, dots.cols - 1) * dots.bRowStride;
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
  constexpr int64_t kLine = 64 / sizeof(T);
  const bool prefetches = needsPrefetch();
  int64_t k = 0;
  for (; k + kLine <= dots.depth; k += kLine) {
    if (prefetches) {
#pragma GCC unroll 4
      for (int col = 0; col < kCols; ++col) prefetch(b[col] + k, 1024);
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < kLine; i += kLanes) step(k + i, whole);
  }
  for (; k < dots.depth; k += kLanes) {
    step(k, [n = std::min(kLanes, dots.depth - k)](const auto* from) { return loadPart(from, n); });
  }

#pragma GCC unroll 4
  for (int row = 0; row < kRows; ++row) {
    float* c = dots.c + (firstRow + row) * dots.cRowStride;
#pragma GCC unroll 4
    for (int col = 0; col < kCols; ++col) {
      const int64_t at = firstCol + col * gap;
      if (at < dots.cols) c[at] = sumOf(sums[row][col]) + (dots.accumulate ? c[at] : 0);
    }
  }
}

// Adds kDepths whole rows of b, each times its element of a, to one row of sums.
template <class T, int kDepths>
HWY_INLINE void addRows(float* sums, const float* a, const T* b, int64_t stride, int64_t cols) {
  std::array<V, kDepths> weights;
#pragma GCC unroll 8
  for (int k = 0; k < kDepths; ++k) weights[k] = splat(a[k]);
  const auto step = [&](int64_t col, const auto& read) __attribute__((always_inline)) {
    V sum = hn::Zero(kF);
#pragma GCC unroll 8
    for (int k = 0; k < kDepths; ++k) {
      prefetch(b + k * stride + col, kDepths * stride * sizeof(T));
      sum = hn::MulAdd(weights[k], read(b + k * stride + col), sum);
    }
    store(sums + col, load(sums + col) + sum);
  };
  int64_t col = 0;
  for (; col + kLanes <= cols; col += kLanes) step(col, [](const T* from) { return load(from); });
  if (col < cols) step(col, [&](const T* from) { return loadPart(from, cols - col); });
}

// For a b that is dense across. Sums start afresh with each block of the depth, which bounds their rounding.
template <class T>
void dotsAcross(const Dots& dots) {
  constexpr int64_t kWidth = 1024, kBlock = 1024, kStep = 8;
  std::array<std::array<float, kWidth>, kMostRowsAcross> sums;
  for (int64_t col = 0; col < dots.cols; col += kWidth) {
    const int64_t cols = std::min(kWidth, dots.cols - col);
    for (int64_t first = 0; first < dots.depth; first += kBlock) {
      for (int64_t row = 0; row < dots.rows; ++row)
        std::memset(sums[row].data(), 0, roundUp(cols, kLanes) * sizeof(float));
      for (int64_t k = first, end = std::min(first + kBlock, dots.depth); k < end;) {
        const bool whole = k + kStep <= end;
        const T* b = static_cast<const T*>(dots.b) + k * dots.bDepthStride + col;
        for (int64_t row = 0; row < dots.rows; ++row) {
          const float* a = dots.a + row * dots.aRowStride + k;
          if (whole) addRows<T, kStep>(sums[row].data(), a, b, dots.bDepthStride, cols);
          else addRows<T, 1>(sums[row].data(), a, b, dots.bDepthStride, cols);
        }
        k += whole ? kStep : 1;
      }
      for (int64_t row = 0; row < dots.rows; ++row) {
        float* c = dots.c + row * dots.cRowStride + col;
        if (dots.accumulate || first > 0) mapLanes(c, cols, std::plus(), c, sums[row].data());
        else std::memcpy(c, sums[row].data(), cols * sizeof(float));
      }
    }
  }
}

template <class T>
void dotsOf(const Dots& dots) {
  if (dots.bDepthStride != 1) return dotsAcross<T>(dots);
  for (int64_t col = 0, gap = ceilDiv(dots.cols, kCols); col < gap; ++col) {
    int64_t row = 0;
    for (; row + kMostRows <= dots.rows; row += kMostRows) dotTile<T, kMostRows>(dots, row, col, gap);
    for (; row + 2 <= dots.rows; row += 2) dotTile<T, 2>(dots, row, col, gap);
    if (row < dots.rows) dotTile<T, 1>(dots, row, col, gap);
  }
}

}  // namespace

void dots(const Dots& dots, DType bType) {
  (bType == DType::F32 ? dotsOf<float> : bType == DType::F16 ? dotsOf<Half> : dotsOf<Brain>)(dots);
}

}  // namespace scoria::cpu::SCORIA_ISA
