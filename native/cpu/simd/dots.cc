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
  const float* a = static_cast<const float*>(dots.a) + firstRow * dots.aRowStride;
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
    float* c = static_cast<float*>(dots.c) + (firstRow + row) * dots.cRowStride;
#pragma GCC unroll 4
    for (int col = 0; col < kCols; ++col) {
      const int64_t at = firstCol + col * gap;
      if (at < dots.cols) c[at] = sumOf(sums[row][col]) + (dots.accumulate ? c[at] : 0);
    }
  }
}

// The same for F64 and integers, in plain loops for the compiler to vectorise.
template <class T>
Wide<T> plainDot(const Wide<T>* a, const T* b, int64_t depth) {
  constexpr int64_t kStep = std::max<int64_t>(64 / sizeof(T), 32);
  std::array<Wide<T>, kStep> sums{};
  int64_t k = 0;
  for (; k + kStep <= depth; k += kStep) {
    for (size_t line = 0; line < kStep * sizeof(T); line += 64) prefetch(b + k, 4096 + line);
#pragma GCC unroll 1
    for (int64_t i = 0; i < kStep; ++i) sums[i] += a[k + i] * widen(b[k + i]);
  }
  for (int64_t i = 0; k + i < depth; ++i) sums[i] += a[k + i] * widen(b[k + i]);
  for (int64_t half = kStep / 2; half > 0; half /= 2) {
    for (int64_t i = 0; i < half; ++i) sums[i] += sums[half + i];
  }
  return sums[0];
}

// Adds kDepths whole rows of b, each times its element of a, to one row of sums.
template <class T, int kDepths>
HWY_INLINE void addRows(Wide<T>* __restrict sums, const Wide<T>* a, const T* b, int64_t stride, int64_t cols) {
  if constexpr (std::is_same_v<Wide<T>, float>) {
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
  } else {
    for (int64_t col = 0; col < cols; ++col) {
      Wide<T> sum = 0;
#pragma GCC unroll 8
      for (int k = 0; k < kDepths; ++k) sum += a[k] * widen(b[k * stride + col]);
      sums[col] += sum;
    }
  }
}

// For a b that is dense across. Sums start afresh with each block of the depth, which bounds their rounding.
template <class T>
void dotsAcross(const Dots& dots) {
  using Sum = Wide<T>;
  constexpr int64_t kWidth = 4096 / sizeof(Sum), kBlock = 1024, kStep = 8;
  std::array<std::array<Sum, kWidth>, kMostRowsAcross> sums;
  for (int64_t col = 0; col < dots.cols; col += kWidth) {
    const int64_t cols = std::min(kWidth, dots.cols - col);
    for (int64_t first = 0; first < dots.depth; first += kBlock) {
      for (int64_t row = 0; row < dots.rows; ++row)
        std::memset(sums[row].data(), 0, roundUp(cols, kLanes) * sizeof(Sum));
      for (int64_t k = first, end = std::min(first + kBlock, dots.depth); k < end;) {
        const bool whole = k + kStep <= end;
        const T* b = static_cast<const T*>(dots.b) + k * dots.bDepthStride + col;
        for (int64_t row = 0; row < dots.rows; ++row) {
          const Sum* a = static_cast<const Sum*>(dots.a) + row * dots.aRowStride + k;
          if (whole) addRows<T, kStep>(sums[row].data(), a, b, dots.bDepthStride, cols);
          else addRows<T, 1>(sums[row].data(), a, b, dots.bDepthStride, cols);
        }
        k += whole ? kStep : 1;
      }
      for (int64_t row = 0; row < dots.rows; ++row) {
        Sum* c = static_cast<Sum*>(dots.c) + row * dots.cRowStride + col;
        if (dots.accumulate || first > 0) std::transform(c, c + cols, sums[row].data(), c, std::plus());
        else std::memcpy(c, sums[row].data(), cols * sizeof(Sum));
      }
    }
  }
}

template <class T>
void dotsAlong(const Dots& dots) {
  using Sum = Wide<T>;
  if constexpr (std::is_same_v<Sum, float>) {
    for (int64_t col = 0, gap = ceilDiv(dots.cols, kCols); col < gap; ++col) {
      int64_t row = 0;
      for (; row + kMostRows <= dots.rows; row += kMostRows) dotTile<T, kMostRows>(dots, row, col, gap);
      for (; row + 2 <= dots.rows; row += 2) dotTile<T, 2>(dots, row, col, gap);
      if (row < dots.rows) dotTile<T, 1>(dots, row, col, gap);
    }
  } else {
    for (int64_t col = 0; col < dots.cols; ++col) {
      const T* b = static_cast<const T*>(dots.b) + col * dots.bRowStride;
      for (int64_t row = 0; row < dots.rows; ++row) {
        Sum& c = static_cast<Sum*>(dots.c)[row * dots.cRowStride + col];
        c = plainDot(static_cast<const Sum*>(dots.a) + row * dots.aRowStride, b, dots.depth) +
            (dots.accumulate ? c : 0);
      }
    }
  }
}

}  // namespace

void dots(const Dots& dots, DType bType) {
  visitDType(bType, [&]<class T>(T) { (dots.bDepthStride == 1 ? dotsAlong<T> : dotsAcross<T>)(dots); });
}

}  // namespace scoria::cpu::SCORIA_ISA
