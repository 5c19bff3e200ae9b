// The GEMM's inner loop: a tile of the result held in registers.
#include <utility>

#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// Six rows of this many vectors, those vectors of b and one of a fill 16 or 32 registers.
constexpr int kStripVectors = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;

template <class T>
constexpr int64_t kLanesOf = kLanes * sizeof(float) / sizeof(T);

// Depths in one round of the loop. With two or eight, GCC 12 moves the sums between registers, at a cost of 5 to 15%.
constexpr int64_t kStride = 4;

HWY_INLINE void lookAhead(Lookahead*& ahead) {
  if (ahead->count == 0) return;
#pragma GCC unroll 8
  for (int64_t row = 0; row < kStripRows; ++row) prefetch(ahead->at, row * ahead->pitch);
  ahead->at = static_cast<const std::byte*>(ahead->at) + ahead->step;
  if (--ahead->count == 0) ++ahead;
}

// sum += a * b. Left to itself, GCC moves the sums between registers, which costs a fifth more instructions.
template <class Vector>
HWY_INLINE void addProduct(Vector& sum, Vector a, Vector b) {
#ifdef __FMA__
  if constexpr (sizeof(hn::TFromV<Vector>) == 4) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  } else {
    asm volatile("vfmadd231pd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  }
#else
  sum = hn::MulAdd(a, b, sum);
#endif
}

// Returns what is left of the lookahead. A kDepthStride other than 0 is a's, and saves an instruction in each step.
template <class T, int kRows, int kVectors, int kDepthStride = 0>
HWY_NOINLINE Lookahead* multiplyPanel(const Strip& strip, const T* b, T* c, int64_t cRowStride, bool accumulate,
                                      Lookahead* ahead) {
  const hn::ScalableTag<T> d;
  constexpr int64_t kStep = kLanesOf<T>;
  constexpr int64_t kWidth = kStripVectors * kStep;
  std::array<std::array<hn::Vec<decltype(d)>, kVectors>, kRows> sums;
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::Zero(d);
  }

  // Two pointers and a pitch reach all six rows by x86's addressing alone. The empty asm statements keep GCC from
  // working out, and spilling, an address for every row of every unrolled step.
  constexpr int64_t kSize = sizeof(T);
  constexpr bool kPacked = kDepthStride == kStripRows;
  int64_t pitch = (kPacked ? 1 : strip.aRowStride) * kSize;
  const auto* upper = static_cast<const std::byte*>(strip.a);
  const std::byte* lower = upper + (kRows > 3 ? 3 * pitch : 0);
  const int64_t aDepthStride = strip.aDepthStride;
  const auto advance = [&](int64_t elements) __attribute__((always_inline)) {
    upper += elements * kSize;
    lower += elements * kSize;
    asm("" : "+r"(upper));
    if (kRows > 3 && !kPacked) asm("" : "+r"(lower));
  };
  const auto elementOf = [&](int row, int64_t k) __attribute__((always_inline)) {
    if (!kPacked) asm volatile("" : "+r"(pitch));
    const std::byte* at = row < 3 || kPacked ? upper + row * pitch : lower + (row - 3) * pitch;
    return reinterpret_cast<const T*>(at)[k * kDepthStride];
  };
  const auto step = [&](int64_t k) __attribute__((always_inline)) {
    std::array<hn::Vec<decltype(d)>, kVectors> right;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      right[v] = hn::Load(d, b + v * kStep);
      // The panel streams from the second-level cache faster than the hardware's prefetcher follows unaided.
      if (v * sizeof right[v] % 128 == 0) __builtin_prefetch(b + v * kStep + 1024 / sizeof(T));
    }
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const auto left = hn::Set(d, elementOf(row, k));
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) addProduct(sums[row][v], left, right[v]);
    }
    if (kDepthStride == 0) advance(aDepthStride);
    b += kWidth;
  };
  for (int64_t rounds = strip.depth / kStride; rounds > 0; --rounds) {
    if (rounds % 2 == 0) lookAhead(ahead);
#pragma GCC unroll 4
    for (int64_t k = 0; k < kStride; ++k) step(k);
    advance(kStride * kDepthStride);
  }
#pragma GCC unroll 1
  for (int64_t k = 0; k < strip.depth % kStride; ++k) step(k);

#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row, c += cRowStride) {
    asm volatile("" : "+r"(c));
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      T* to = c + v * kStep;
      hn::StoreU(accumulate ? sums[row][v] + hn::LoadU(d, to) : sums[row][v], d, to);
    }
  }
  return ahead;
}

template <class T, int... kIndex>
constexpr auto listPanelTiles(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array{multiplyPanel<T, kIndex / kStripVectors + 1, kIndex % kStripVectors + 1>...};
}

template <class T>
void multiplyFloats(const Strip& strip) {
  constexpr int64_t kWidth = kStripVectors * kLanesOf<T>;
  static constexpr auto kTiles = listPanelTiles<T>(std::make_integer_sequence<int, kStripRows * kStripVectors>());
  const T* b = static_cast<const T*>(strip.b);
  Lookahead none;
  Lookahead* ahead = strip.ahead != nullptr ? strip.ahead : &none;
  int64_t col = 0;
  const bool isPacked = strip.aRowStride == 1 && strip.aDepthStride == kStripRows;
  if (strip.rows == kStripRows && (isPacked || strip.aDepthStride == 1)) {
    const auto tile = isPacked ? multiplyPanel<T, kStripRows, kStripVectors, kStripRows>
                               : multiplyPanel<T, kStripRows, kStripVectors, 1>;
    for (; col + kWidth <= strip.cols; col += kWidth, b += strip.panelPitch)
      ahead = tile(strip, b, static_cast<T*>(strip.c) + col, strip.cRowStride, strip.accumulate, ahead);
  }
  for (; col < strip.cols; col += kWidth, b += strip.panelPitch) {
    const int64_t cols = std::min(kWidth, strip.cols - col);
    const auto tile = kTiles[(strip.rows - 1) * kStripVectors + ceilDiv(cols, kLanesOf<T>) - 1];
    T* c = static_cast<T*>(strip.c) + col;
    if (cols % kLanesOf<T> == 0) {
      ahead = tile(strip, b, c, strip.cRowStride, strip.accumulate, ahead);
      continue;
    }
    std::array<T, kStripRows * kWidth> edge;
    ahead = tile(strip, b, edge.data(), kWidth, false, ahead);
    for (int64_t row = 0; row < strip.rows; ++row) {
      T* to = c + row * strip.cRowStride;
      const T* from = edge.data() + row * kWidth;
      if constexpr (std::is_same_v<T, float>) {
        if (strip.accumulate)
          mapLanes(
              to, cols, [](V x, V y) { return x + y; }, from, to);
        else
          mapLanes(
              to, cols, [](V x) { return x; }, from);
      } else {
        for (int64_t j = 0; j < cols; ++j) to[j] = strip.accumulate ? from[j] + to[j] : from[j];
      }
    }
  }
}

constexpr int64_t kIntegerWidth = 32;

// kRows rows share each load of the panel.
template <class T, int kRows>
void multiplyIntegerRows(const Strip& strip, int64_t first, int64_t col) {
  const T* a = static_cast<const T*>(strip.a) + first * strip.aRowStride;
  const T* b = static_cast<const T*>(strip.b) + col / kIntegerWidth * strip.panelPitch;
  std::array<std::array<T, kIntegerWidth>, kRows> sums{};
  for (int64_t k = 0; k < strip.depth; ++k, a += strip.aDepthStride, b += kIntegerWidth) {
#pragma GCC unroll 4
    for (int row = 0; row < kRows; ++row) {
      for (int64_t j = 0; j < kIntegerWidth; ++j) sums[row][j] += a[row * strip.aRowStride] * b[j];
    }
  }
  for (int row = 0; row < kRows; ++row) {
    T* c = static_cast<T*>(strip.c) + (first + row) * strip.cRowStride + col;
    for (int64_t j = 0; j < std::min(kIntegerWidth, strip.cols - col); ++j)
      c[j] = sums[row][j] + (strip.accumulate ? c[j] : 0);
  }
}

template <class T>
void multiplyIntegers(const Strip& strip) {
  constexpr int kTogether = kLanes >= 8 ? 3 : 1;
  for (int64_t col = 0; col < strip.cols; col += kIntegerWidth) {
    int64_t row = 0;
    for (; row + kTogether <= strip.rows; row += kTogether) multiplyIntegerRows<T, kTogether>(strip, row, col);
    for (; row < strip.rows; ++row) multiplyIntegerRows<T, 1>(strip, row, col);
  }
}

}  // namespace

void multiplyBundle(const Bundle& bundle) {
  constexpr int kAtOnce = 4;
  const auto [a, b, c, rows, cols, depth, count] = bundle;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t col = 0; col < cols; ++col) {
      // Surplus lanes land on later elements, which overwrite them.
      for (int64_t lane = 0; lane < count; lane += kAtOnce * kLanes) {
        const float* left = a.data + row * a.outerStride * kBundle + lane;
        const float* right = b.data + col * b.outerStride * kBundle + lane;
        std::array<V, kAtOnce> sums;
        sums.fill(hn::Zero(kF));
        for (int64_t k = 0; k < depth; ++k, left += a.depthStride * kBundle, right += b.depthStride * kBundle) {
          for (int v = 0; v < kAtOnce; ++v)
            sums[v] = hn::MulAdd(load(left + v * kLanes), load(right + v * kLanes), sums[v]);
        }
        for (int v = 0; v < kAtOnce; ++v) store(c + (row * cols + col) * count + lane + v * kLanes, sums[v]);
      }
    }
  }
}

Multiplier multiplierFor(DType type) {
  if (type == DType::F32) return {kStripVectors * kLanesOf<float>, multiplyFloats<float>};
  if (type == DType::F64) return {kStripVectors * kLanesOf<double>, multiplyFloats<double>};
  return {kIntegerWidth, sizeOf(type) == 4 ? multiplyIntegers<uint32_t> : multiplyIntegers<uint64_t>};
}

}  // namespace scoria::cpu::SCORIA_ISA
