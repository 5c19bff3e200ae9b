// A GEMM with very few rows, which reads b once and yet sums in the order of the tile in multiply.cc.
#include "cpu/simd/lanes.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int kMostOrderedRows = 4;

// The depths that a word of each lane holds.
template <class T>
HWY_INLINE std::array<V, 4 / sizeof(T)> depthsOf(Words words) {
  if constexpr (std::is_same_v<T, float>) {
    return {hn::BitCast(kF, words)};
  } else if constexpr (std::is_same_v<T, Brain>) {
    return {hn::BitCast(kF, hn::ShiftLeft<16>(words)), hn::BitCast(kF, words & hn::Set(kW, 0xffff0000U))};
  } else {
    std::array<Half, 2 * kLanes> halves;
    hn::StoreU(words, kW, reinterpret_cast<uint32_t*>(halves.data()));
    const V low = load(halves.data()), high = load(halves.data() + kLanes);
    return {hn::ConcatEven(kF, high, low), hn::ConcatOdd(kF, high, low)};
  }
}

// One depth of the columns from `col` on. The last is repeated.
template <class T>
HWY_NOINLINE V gatherDepth(const Dots& dots, int64_t col, int64_t k) {
  std::array<float, kLanes> lanes;
  for (int64_t i = 0; i < kLanes; ++i)
    lanes[i] = widen(static_cast<const T*>(dots.b)[std::min(col + i, dots.cols - 1) * dots.bRowStride + k]);
  return load(lanes.data());
}

HWY_NOINLINE void addBlock(float* c, V sums, int64_t cols, bool first) {
  if (cols >= kLanes) store(c, first ? sums : sums + load(c));
  else if (cols > 0) storePart(c, first ? sums : sums + loadPart(c, cols), cols);
}

// Two vectors of columns take turns, because each sum is one long chain. Meanwhile it fetches the next two.
template <class T, int kRows>
HWY_NOINLINE void sumColumns(const Dots& dots, int64_t block, int64_t firstRow, int64_t col) {
  constexpr int kPerWord = 4 / sizeof(T), kStep = 8 * kPerWord;
  const float* a = static_cast<const float*>(dots.a) + firstRow * dots.aRowStride;
  const int64_t stride = dots.bRowStride * static_cast<int64_t>(sizeof(T)), left = dots.cols - col;
  const std::byte* b = static_cast<const std::byte*>(dots.b) + col * stride;
  const bool whole = left == kLanes || left >= 2 * kLanes;
  WeightStream stream(firstRow == 0 ? b + 2 * kLanes * stride : b);
  for (int64_t first = 0; first < dots.depth; first += block) {
    std::array<V, 2 * kRows> sums;
    unroll<2 * kRows>([&](auto i) SCORIA_INLINED { sums[i] = hn::Zero(kF); });
    const auto add = [&](auto half, int64_t k, V weights) SCORIA_INLINED {
      unroll<kRows>([&](auto row) SCORIA_INLINED {
        sums[2 * row + half] = hn::MulAdd(splat(a[row * dots.aRowStride + k]), weights, sums[2 * row + half]);
      });
    };
    const std::byte* start = b + first * sizeof(T);
    std::array lanes{Lanes({start, stride, 0}), Lanes({left > kLanes ? start + kLanes * stride : start, stride, 0})};
    const int64_t end = std::min(first + block, dots.depth);
    int64_t k = first;
    for (; whole && k + kStep <= end; k += kStep) {
      unroll<2>([&](auto half) SCORIA_INLINED {
        stream.fetch<32 * kLanes>();
        const SomeWords<8> words = lanes[half].template words<8>(0);
        lanes[half].advance(32);
        unroll<8>([&](auto i) SCORIA_INLINED {
          const auto depths = depthsOf<T>(words[i]);
          unroll<kPerWord>([&](auto j) SCORIA_INLINED { add(half, k + i * kPerWord + j, depths[j]); });
        });
      });
    }
    for (; k < end; ++k)
      unroll<2>([&](auto half) SCORIA_INLINED { add(half, k, gatherDepth<T>(dots, col + half * kLanes, k)); });
    unroll<2 * kRows>([&](auto i) SCORIA_INLINED {
      float* c = static_cast<float*>(dots.c) + (firstRow + i / 2) * dots.cRowStride + col + i % 2 * kLanes;
      addBlock(c, sums[i], left - i % 2 * kLanes, first == 0);
    });
  }
}

template <class T>
void sumAlong(const Dots& dots, int64_t block) {
  static constexpr std::array kByRows{sumColumns<T, 1>, sumColumns<T, 2>, sumColumns<T, 3>,
                                      sumColumns<T, kMostOrderedRows>};
  for (int64_t col = 0; col < dots.cols; col += 2 * kLanes) {
    for (int64_t row = 0; row < dots.rows; row += kMostOrderedRows)
      kByRows[std::min<int64_t>(dots.rows - row, kMostOrderedRows) - 1](dots, block, row, col);
  }
}

template <class T, int kDepths>
HWY_INLINE void continueSums(float* sums, const float* a, const T* b, int64_t stride, int64_t cols) {
  const auto step = [&](int64_t col, const auto& read) SCORIA_INLINED {
    V sum = load(sums + col);
    unroll<kDepths>([&](auto k) SCORIA_INLINED {
      prefetch(b + k * stride + col, kDepths * stride * sizeof(T));
      sum = hn::MulAdd(splat(a[k]), read(b + k * stride + col), sum);
    });
    store(sums + col, sum);
  };
  int64_t col = 0;
  for (; col + kLanes <= cols; col += kLanes) step(col, [](const T* from) { return load(from); });
  if (col < cols) step(col, [&](const T* from) { return loadPart(from, cols - col); });
}

template <class T>
void sumAcross(const Dots& dots, int64_t block) {
  constexpr int64_t kWidth = 1024, kStep = 8;
  std::array<std::array<float, kWidth>, kMostRowsAcross> sums;
  for (int64_t col = 0; col < dots.cols; col += kWidth) {
    const int64_t cols = std::min(kWidth, dots.cols - col);
    for (int64_t first = 0; first < dots.depth; first += block) {
      for (int64_t row = 0; row < dots.rows; ++row) std::fill_n(sums[row].data(), roundUp(cols, kLanes), 0.0F);
      for (int64_t k = first, end = std::min(first + block, dots.depth); k < end; k += k + kStep <= end ? kStep : 1) {
        const T* b = static_cast<const T*>(dots.b) + k * dots.bDepthStride + col;
        for (int64_t row = 0; row < dots.rows; ++row) {
          const float* a = static_cast<const float*>(dots.a) + row * dots.aRowStride + k;
          if (k + kStep <= end) continueSums<T, kStep>(sums[row].data(), a, b, dots.bDepthStride, cols);
          else continueSums<T, 1>(sums[row].data(), a, b, dots.bDepthStride, cols);
        }
      }
      for (int64_t row = 0; row < dots.rows; ++row) {
        float* c = static_cast<float*>(dots.c) + row * dots.cRowStride + col;
        for (int64_t j = 0; j < cols; j += kLanes) addBlock(c + j, load(sums[row].data() + j), cols - j, first == 0);
      }
    }
  }
}

template <class T>
void sumInOrder(const Dots& dots, int64_t block) {
  (dots.bDepthStride == 1 ? sumAlong<T> : sumAcross<T>)(dots, block);
}

}  // namespace

void orderedDots(const Dots& dots, DType bType, int64_t block) {
  (bType == DType::F32 ? sumInOrder<float> : bType == DType::F16 ? sumInOrder<Half> : sumInOrder<Brain>)(dots, block);
}

}  // namespace scoria::cpu::SCORIA_ISA
