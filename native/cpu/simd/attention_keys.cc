// Transposes attention's keys, so that each takes a lane: into panels, or in registers on their way into a product.
#include "cpu/simd/attention_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// Keys are transposed this many depths at a time. A vector holds such runs of one or two keys.
constexpr int64_t kRun = std::max<int64_t>(kLanes / 2, 4);

template <class T, class D = Floats>
HWY_INLINE V loadRuns(const T* low, const T* high) {
  if constexpr (kRun == hn::MaxLanes(D())) {
    return load(low);
  } else if constexpr (std::is_same_v<T, float>) {
    const hn::Half<D> half;
    return hn::Combine(D(), hn::LoadU(half, high), hn::LoadU(half, low));
  } else {
    const hn::Rebind<uint16_t, D> whole;
    const hn::Half<decltype(whole)> half;
    const auto bits = hn::Combine(whole, hn::LoadU(half, &high->bits), hn::LoadU(half, &low->bits));
    if constexpr (std::is_same_v<T, Brain>) return hn::BitCast(kF, hn::ShiftLeft<16>(hn::PromoteTo(kI, bits)));
    else return hn::PromoteTo(kF, hn::Vec<hn::Rebind<hwy::float16_t, D>>{bits.raw});
  }
}

// Rows that are `step` bytes apart. Two pointers and two steps reach eight of them by x86's addressing alone.
template <class T>
struct EvenRows {
  const std::byte* at;
  int64_t step;

  // Loads the next four vectors of runs. The empty statements keep GCC from working out, and spilling, every address.
  HWY_INLINE std::array<V, 4> take() {
    asm volatile("" : "+r"(at), "+r"(step));
    const std::byte *low = at, *high = at + (kRun < kLanes ? 4 * step : 0);
    int64_t three = 3 * step;
    asm volatile("" : "+r"(high), "+r"(three));
    at = high + 4 * step;
    const auto runs = [&](int64_t offset) __attribute__((always_inline)) {
      return loadRuns(reinterpret_cast<const T*>(low + offset), reinterpret_cast<const T*>(high + offset));
    };
    return {runs(0), runs(step), runs(2 * step), runs(three)};
  }
};

// Rows that end early, after which the last is repeated.
template <class T>
struct LastRows {
  const T* at;
  int64_t stride;
  int64_t count;
  int64_t taken = 0;

  HWY_INLINE std::array<V, 4> take() {
    const auto row = [&](int64_t i) { return at + std::min(taken + i, count - 1) * stride; };
    std::array<V, 4> runs;
    for (int i = 0; i < 4; ++i) runs[i] = loadRuns(row(i), row(i + 4));
    taken += 8;
    return runs;
  }
};

// Transposes each four lanes of the four vectors.
HWY_INLINE std::array<V, 4> transposeQuads(const std::array<V, 4>& runs) {
  const auto& [a, b, c, d] = runs;
  const V low = hn::InterleaveLower(kF, a, c), lowOdd = hn::InterleaveLower(kF, b, d);
  const V high = hn::InterleaveUpper(kF, a, c), highOdd = hn::InterleaveUpper(kF, b, d);
  return {hn::InterleaveLower(kF, low, lowOdd), hn::InterleaveUpper(kF, low, lowOdd),
          hn::InterleaveLower(kF, high, highOdd), hn::InterleaveUpper(kF, high, highOdd)};
}

// Calls use(depth, vector) for a run of a vector of keys, in the order of the depths.
template <class Rows, class Use>
HWY_INLINE void transposeRun(Rows& rows, const Use& use) {
  const std::array<V, 4> first = transposeQuads(rows.take());
#ifdef __AVX512F__
  const std::array<V, 4> second = transposeQuads(rows.take());
#pragma GCC unroll 4
  for (int d = 0; d < 4; ++d) use(d, V{_mm512_shuffle_f32x4(first[d].raw, second[d].raw, 0x88)});
#pragma GCC unroll 4
  for (int d = 0; d < 4; ++d) use(d + 4, V{_mm512_shuffle_f32x4(first[d].raw, second[d].raw, 0xdd)});
#else
#pragma GCC unroll 4
  for (int d = 0; d < 4; ++d) use(d, first[d]);
#endif
}

// Dense rows are asked for a few lines at a time, and others at once.
HWY_INLINE Fetch startFetching(const HeadRows& rows, int64_t count, int64_t runBytes) {
  if (rows.isDense()) return {rows.data, runBytes};
  fetchRows(rows.within({0, count}));
  return {rows.data, 0};
}

template <class T>
constexpr int kRunBytes = kLanes * kRun * sizeof(T);

template <class T>
void packPanelOf(float* panel, const T* data, const HeadRows& keys, Range range, const HeadRows& fetched) {
  const int64_t width = keys.width, stride = keys.stride;
  Fetch fetch = startFetching(fetched, range.end - range.begin, kRunBytes<T>);
  for (int64_t key = range.begin; key < range.end; key += kLanes) {
    const T* from = data + key * stride;
    const int64_t count = keys.count - key;
    float* to = panel + key % kPanel;
    int64_t d = 0;
    for (; d + kRun <= width; d += kRun) {
      fetch.take<kRunBytes<T>>();
      const auto pack = [&](auto rows) __attribute__((always_inline)) {
        transposeRun(rows, [&](int i, V x) { store(to + (d + i) * kPanel, x); });
      };
      if (count >= kLanes) pack(EvenRows<T>{reinterpret_cast<const std::byte*>(from + d), stride * int64_t{sizeof(T)}});
      else pack(LastRows<T>{from + d, stride, count});
    }
    for (; d < width; ++d) {
      for (int64_t i = 0; i < kLanes; ++i) to[d * kPanel + i] = widen(from[std::min(i, count - 1) * stride + d]);
    }
  }
}

// Two vectors of keys take turns, because each sum is one long chain.
template <class T, int kRows>
HWY_NOINLINE void scoreRows(float* scores, const float* queries, const HeadRows& keys, const HeadRows& fetched) {
  const int64_t width = keys.width, step = keys.stride * sizeOf(keys.dtype);
  Fetch fetch = startFetching(fetched, 2 * kLanes, kRunBytes<T>);
  std::array<V, 2 * kRows> sums;
#pragma GCC unroll 16
  for (V& sum : sums) sum = hn::Zero(kF);
  const std::byte* at = keys.data;
  for (const float *run = queries, *end = run + width; run < end; run += kRun, at += kRun * sizeof(T)) {
    EvenRows<T> rows{at, step};
#pragma GCC unroll 2
    for (int v = 0; v < 2; ++v) {
      fetch.take<kRunBytes<T>>();
      std::array<const float*, kRows> own;
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        own[row] = row == 0 ? run : own[row - 1] + width;
        asm volatile("" : "+r"(own[row]));
      }
      transposeRun(
          rows, [&](int i, V x) __attribute__((always_inline)) {
#pragma GCC unroll 8
            for (int row = 0; row < kRows; ++row)
              sums[2 * row + v] = hn::MulAdd(splat(own[row][i]), x, sums[2 * row + v]);
          });
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < 2 * kRows; ++i) store(scores + i / 2 * kScorePitch + i % 2 * kLanes, sums[i]);
}

template <class T>
constexpr std::array kScoreRows{scoreRows<T, 1>, scoreRows<T, 2>, scoreRows<T, 3>,
                                scoreRows<T, 4>, scoreRows<T, 5>, scoreRows<T, 6>};

}  // namespace

void packPanel(float* panel, const HeadRows& keys, Range range, const HeadRows& fetched) {
  visitFloats(keys, [&](const auto* data) { packPanelOf(panel, data, keys, range, fetched); });
}

void scoreInPlace(float* scores, const float* queries, int64_t rows, const HeadRows& keys, const HeadRows& fetched) {
  visitFloats(keys, [&]<class T>(const T*) { kScoreRows<T>[rows - 1](scores, queries, keys, fetched); });
}

void packKeys(float* panels, const HeadRows& keys, Range range) {
  range = wholeVectors(range);
  for (int64_t first = range.begin & -kPanel; first < range.end; first += kPanel) {
    packPanel(panels + first * keys.width, keys, {std::max(first, range.begin), std::min(first + kPanel, range.end)},
              keys.from(std::min(first + kPanel, keys.count - 1)));
  }
}

}  // namespace scoria::cpu::SCORIA_ISA
