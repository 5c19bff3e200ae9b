// Copies an operand of the GEMM into panels of its compute type. Integers of 32 bits move as floats, unchanged.
#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

template <class T>
constexpr bool kLoadsAsFloats = std::is_same_v<Wide<T>, float>;

// Up to a vector of neighbours in the source that are also neighbours in one panel.
struct Run {
  int64_t from;
  int64_t to;
  int64_t length;
};

// Depths that are copied for one run before the next. They are also the distance of the prefetch.
constexpr int64_t kRunDepths = 16;

template <class T>
HWY_INLINE void copyRun(const Packing& p, const Run& run, int64_t first) {
  const int64_t* along = p.along + first;
  const int64_t depths = std::min(kRunDepths, p.depth - first);
  const int64_t ahead = first + 2 * kRunDepths <= p.depth ? kRunDepths : 0;
  const int64_t width = p.width, length = run.length;
  const T* source = static_cast<const T*>(p.source) + run.from;
  Wide<T>* panel = static_cast<Wide<T>*>(p.panels) + first * width + run.to;
  const auto each = [&](const auto& copy) __attribute__((always_inline)) {
#pragma GCC unroll 4
    for (int64_t k = 0; k < depths; ++k) copy(panel + k * width, source + along[k]);
  };
  // Of the runs that share a cache line, one asks for it.
  if (ahead > 0 && ((run.from + length - 1) % 16 < length || run.to == 0)) {
#pragma GCC unroll 16
    for (int64_t k = 0; k < kRunDepths; ++k) prefetch(source + length - 1 + along[k + ahead]);
  }
  if constexpr (kLoadsAsFloats<T>) {
    if (length == kLanes) return each([](float* to, const T* from) { store(to, load(from)); });
  }
  if constexpr (std::is_same_v<T, float>) {
    if (length == kStripRows)
      return each([](float* to, const T* from) { std::memcpy(to, from, kStripRows * sizeof(T)); });
    if (kMaskedMoves && length > 1)
      return each([=](float* to, const T* from) { storePart(to, loadPart(from, length), length); });
  }
  if (length == 1) return each([](Wide<T>* to, const T* from) { *to = widen(*from); });
  each([=](Wide<T>* to, const T* from) {
    for (int64_t i = 0; i < std::min(length, kLanes); ++i) to[i] = widen(from[i]);
  });
}

// For a source that is dense across the panels.
template <class T>
void packRuns(const Packing& p) {
  std::array<Run, 128> runs;
  for (int64_t j = 0, panel = 0, lane = 0; j < p.count;) {
    size_t count = 0;
    for (; count < runs.size() && j < p.count; ++count) {
      Run& run = runs[count] = {p.across[j], panel + lane, 1};
      const int64_t most = std::min({p.count - j, p.width - lane, kLanes - lane % kLanes});
      while (run.length < most && p.across[j + run.length] == run.from + run.length) ++run.length;
      j += run.length;
      lane += run.length;
      if (lane < p.width) continue;
      lane = 0;
      panel += p.panelPitch;
    }
    for (int64_t k = 0; k < p.depth; k += kRunDepths) {
      for (size_t i = 0; i < count; ++i) copyRun<T>(p, runs[i], k);
    }
  }
}

// Four neighbours from every fourth column, side by side.
template <class D, class T>
HWY_INLINE hn::Vec<D> loadQuads(D d, const T* from, const int64_t* across) {
  if constexpr (hn::MaxLanes(D()) > 4) {
    const hn::Half<D> half;
    return hn::Combine(d, loadQuads(half, from, across + hn::MaxLanes(half)), loadQuads(half, from, across));
  } else if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(d, from + *across);
  } else {
    std::array<float, 4> wide;
    for (int i = 0; i < 4; ++i) wide[i] = widen(from[*across + i]);
    return hn::LoadU(d, wide.data());
  }
}

// Transposes four depths of as many columns as D has lanes.
template <class D, class T>
HWY_INLINE void transposeQuads(D d, float* to, int64_t width, const T* from, const int64_t* across) {
  const auto a = loadQuads(d, from, across), b = loadQuads(d, from, across + 1);
  const auto c = loadQuads(d, from, across + 2), e = loadQuads(d, from, across + 3);
  const auto low = hn::InterleaveLower(d, a, c), lowOdd = hn::InterleaveLower(d, b, e);
  const auto high = hn::InterleaveUpper(d, a, c), highOdd = hn::InterleaveUpper(d, b, e);
  hn::StoreU(hn::InterleaveLower(d, low, lowOdd), d, to);
  hn::StoreU(hn::InterleaveUpper(d, low, lowOdd), d, to + width);
  hn::StoreU(hn::InterleaveLower(d, high, highOdd), d, to + 2 * width);
  hn::StoreU(hn::InterleaveUpper(d, high, highOdd), d, to + 3 * width);
}

// Transposes a square of whole vectors. Each cache line is read once, so columns that share a cache set cost no more.
template <class T>
HWY_INLINE void transposeSquare(float* to, int64_t width, const T* from, const int64_t* across) {
  std::array<V, kLanes> rows;
#pragma GCC unroll 16
  for (int64_t j = 0; j < kLanes; ++j) rows[j] = load(from + across[j]);
#pragma GCC unroll 4
  for (int64_t round = 1; round < kLanes; round *= 2) {
    std::array<V, kLanes> parted;
#pragma GCC unroll 8
    for (int64_t j = 0; j < kLanes / 2; ++j) {
      parted[j] = hn::ConcatEven(kF, rows[2 * j + 1], rows[2 * j]);
      parted[j + kLanes / 2] = hn::ConcatOdd(kF, rows[2 * j + 1], rows[2 * j]);
    }
#pragma GCC unroll 16
    for (int64_t j = 0; j < kLanes; ++j) rows[j] = parted[j];
  }
#pragma GCC unroll 16
  for (int64_t k = 0; k < kLanes; ++k) store(to + k * width, rows[k]);
}

// One group of columns. `later` is as many columns, to be prefetched meanwhile.
template <class T>
HWY_INLINE void packGroup(const Packing& p, Wide<T>* panel, const int64_t* across, int64_t cols, const int64_t* later,
                          int64_t denseDepths) {
  const auto* source = static_cast<const T*>(p.source);
  const int64_t* along = p.along;
  const int64_t depth = p.depth, width = p.width;
  int64_t k = 0;
  if constexpr (kLoadsAsFloats<T> && kLanes == 16) {
    for (; cols == kLanes && k + kLanes <= denseDepths; k += kLanes) {
      const T* from = source + along[k];
#pragma GCC unroll 16
      for (int64_t j = 0; j < kLanes; ++j) prefetch(from + later[j]);
      transposeSquare(panel + k * width, width, from, across);
    }
  }
  while (k < depth) {
    const T* from = source + along[k];
    if constexpr (kLoadsAsFloats<T>) {
      const auto follows = [&](int64_t i) { return along[k + i] == along[k] + i; };
      if (cols >= 4 && k + 4 <= depth && follows(1) && follows(2) && follows(3)) {
        if (cols == kLanes) {
          for (int64_t j = 0; j < kLanes; j += 4) prefetch(from + later[j + k / 4 % 4]);
          transposeQuads(kF, panel + k * width, width, from, across);
        } else {
          for (int64_t j = 0; j < cols; j += 4) {
            const int64_t at = std::min(j, cols - 4);
            transposeQuads(hn::FixedTag<float, 4>(), panel + k * width + at, width, from, across + at);
          }
        }
        k += 4;
        continue;
      }
    }
    for (int64_t j = 0; j < cols; ++j) panel[k * width + j] = widen(from[across[j]]);
    ++k;
  }
}

// For any other source: transposes wherever four depths are neighbours.
template <class T>
void packColumns(const Packing& p) {
  int64_t denseDepths = 0;
  while (denseDepths < p.depth && p.along[denseDepths] == p.along[0] + denseDepths) ++denseDepths;
  auto* panel = static_cast<Wide<T>*>(p.panels);
  for (int64_t first = 0; first < p.count; first += p.width, panel += p.panelPitch) {
    const int64_t end = std::min(p.count, first + p.width);
    for (int64_t j = first; j < end; j += kLanes) {
      const int64_t later = j + 2 * kLanes <= p.count ? j + kLanes : j;
      packGroup<T>(p, panel + (j - first), p.across + j, std::min(kLanes, end - j), p.across + later, denseDepths);
    }
  }
}

template <class T>
void pack(const Packing& p) {
  // The lanes past the last column are multiplied too, and stale bits there could be slow subnormals.
  constexpr auto kVector = static_cast<int64_t>(sizeof(V) / sizeof(Wide<T>));
  if (const int64_t last = p.count % p.width; last % kVector != 0 && p.width % kVector == 0) {
    auto* edge = static_cast<Wide<T>*>(p.panels) + p.count / p.width * p.panelPitch + last / kVector * kVector;
    for (int64_t k = 0; k < p.depth; ++k) store(reinterpret_cast<float*>(edge + k * p.width), hn::Zero(kF));
  }
  const auto neighbours = [](const int64_t* offsets, int64_t count) {
    int64_t found = 0;
    for (int64_t i = 1; i < std::min<int64_t>(count, 16); ++i)
      found += static_cast<int64_t>(offsets[i] == offsets[i - 1] + 1);
    return found;
  };
  if (neighbours(p.across, p.count) > neighbours(p.along, p.depth) - 3) packRuns<T>(p);
  else packColumns<T>(p);
}

}  // namespace

void transposeWords(const Packing& packing) { packColumns<float>(packing); }

void (*packFor(DType dtype))(const Packing&) {
  return visitDType(dtype, []<class T>(T) -> void (*)(const Packing&) {
    if constexpr (sizeof(T) == 4) return pack<float>;
    else if constexpr (sizeof(T) == 8) return pack<uint64_t>;
    else return pack<T>;
  });
}

}  // namespace scoria::cpu::SCORIA_ISA
