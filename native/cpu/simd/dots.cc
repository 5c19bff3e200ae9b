// The inner loop of a GEMM with very few rows, whose speed is that of reading b once.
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

template <class T>
void dotsOf(const Dots& dots) {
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
