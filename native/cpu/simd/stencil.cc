#include "cpu/simd/convolution_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// Half of an AVX-512 vector crosses fewer cache lines.
using NarrowFloats = hn::CappedTag<float, 8>;

// The first lanes from memory, and zeros.
template <class D>
HWY_INLINE hn::Vec<D> loadFirst(D d, const float* from, int64_t count, const float* end) {
  if constexpr (kMaskedMoves) return hn::MaskedLoad(hn::FirstN(d, count), d, from);
  if (end - from >= kLanes) return hn::IfThenElseZero(hn::FirstN(d, count), hn::LoadU(d, from));
  std::array<float, kLanes> lanes{};
  std::copy_n(from, count, lanes.data());
  return hn::LoadU(d, lanes.data());
}

// The other lanes may spill, as far as there is room.
template <class D>
HWY_INLINE void storeFirst(D d, float* to, hn::Vec<D> x, int64_t count, int64_t room) {
  if constexpr (kMaskedMoves) return hn::BlendedStore(x, hn::FirstN(d, count), d, to);
  if (room >= kLanes) return hn::StoreU(x, d, to);
  std::array<float, kLanes> lanes;
  hn::StoreU(x, d, lanes.data());
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < count) to[i] = lanes[i];
  }
}

template <int kStep, class D>
HWY_INLINE hn::Vec<D> loadEvery(D d, const float* from) {
  if constexpr (kStep == 1) return hn::LoadU(d, from);
  return hn::ConcatEven(d, hn::LoadU(d, from + hn::MaxLanes(d)), hn::LoadU(d, from));
}

// Rows go in order, so the zeros after one never land on an earlier one. A spacing of 0 stands for any strides.
template <class D, int kSpacing>
void frameRows(const Framing& framing, Pitched<const float> from, const float* end, Pitched<float> to, int64_t images) {
  const D d;
  constexpr int64_t kWidth = hn::MaxLanes(D());
  const auto put = [&](float* target, hn::Vec<D> x) __attribute__((always_inline)) {
    if constexpr (kSpacing == 1) hn::StoreU(x, d, target);
    else hn::StoreInterleaved2(x, hn::Zero(d), d, target);
  };
  const auto [counts, fromStrides, toStrides] = framing;
  const int64_t whole = (counts[2] - 1) / kWidth * kWidth, rest = counts[2] - whole;
  for (int64_t image = 0; image < images; ++image) {
    for (int64_t slice = 0; slice < counts[0]; ++slice) {
      const float* source = from.first + image * from.pitch + slice * fromStrides[0];
      float* target = to.first + image * to.pitch + slice * toStrides[0];
      for (int64_t row = 0; row < counts[1]; ++row, source += fromStrides[1], target += toStrides[1]) {
        if constexpr (kSpacing == 0) {
          for (int64_t i = 0; i < counts[2]; ++i) target[i * toStrides[2]] = source[i * fromStrides[2]];
        } else {
          for (int64_t i = 0; i < whole; i += kWidth) put(target + i * kSpacing, hn::LoadU(d, source + i));
          put(target + whole * kSpacing, loadFirst(d, source + whole, rest, end));
        }
      }
    }
  }
}

void frameImages(const Framing& framing, Pitched<const float> from, const float* end, Pitched<float> to,
                 int64_t images) {
  static constexpr std::array kForms{frameRows<Floats, 1>, frameRows<Floats, 2>, frameRows<NarrowFloats, 1>,
                                     frameRows<NarrowFloats, 2>};
  if (framing.fromStrides[2] != 1 || framing.toStrides[2] > 2)
    return frameRows<Floats, 0>(framing, from, end, to, images);
  kForms[(framing.counts[2] <= 8 ? 2 : 0) + framing.toStrides[2] - 1](framing, from, end, to, images);
}

// Stores go in order, so each mends what the one before has spilled.
template <class D, int kStep, int kFilters, int kAtOnce>
HWY_INLINE void slideBlock(const Stencil& stencil, const Stretch* block, const float* image, const float* weights,
                           Pitched<float> results) {
  const D d;
  std::array<const float*, kAtOnce> sources;
  std::array<hn::Vec<D>, kAtOnce * kFilters> sums;
#pragma GCC unroll 8
  for (int i = 0; i < kAtOnce; ++i) sources[i] = image + block[i].source;
#pragma GCC unroll 16
  for (auto& sum : sums) sum = hn::Zero(d);
  const size_t depth = stencil.taps.size();
  for (const int64_t tap : stencil.taps) {
#pragma GCC unroll 8
    for (int i = 0; i < kAtOnce; ++i) {
      const auto seen = loadEvery<kStep>(d, sources[i] + tap);
#pragma GCC unroll 4
      for (int f = 0; f < kFilters; ++f)
        sums[i * kFilters + f] = hn::MulAdd(hn::Set(d, weights[f * depth]), seen, sums[i * kFilters + f]);
    }
    ++weights;
  }
  const int64_t limit = stencil.stretches.back().place + stencil.stretches.back().count;
#pragma GCC unroll 8
  for (int i = 0; i < kAtOnce; ++i) {
    const Stretch stretch = block[i];
#pragma GCC unroll 4
    for (int f = 0; f < kFilters; ++f) {
      storeFirst(d, results.first + f * results.pitch + stretch.place, sums[i * kFilters + f], stretch.count,
                 limit - stretch.place);
    }
  }
}

// A last block that would be short overlaps the one before.
template <class D, int kStep, int kFilters, int kAtOnce>
HWY_INLINE void slideFilters(const Stencil& stencil, const float* image, const float* weights, Pitched<float> results) {
  const auto count = static_cast<int64_t>(stencil.stretches.size());
  if constexpr (kAtOnce > 1) {
    if (count < kAtOnce) return slideFilters<D, kStep, kFilters, kAtOnce / 2>(stencil, image, weights, results);
  }
  for (int64_t i = 0; i < count; i += kAtOnce)
    slideBlock<D, kStep, kFilters, kAtOnce>(stencil, &stencil.stretches[std::min(i, count - kAtOnce)], image, weights,
                                            results);
}

template <class D, int kStep>
void slideGroups(const Stencil& given, Pitched<const float> images, int64_t groups, const float* weights,
                 int64_t filters, Pitched<float> results) {
  constexpr int kTogether = 4, kTheirStretches = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;
  const Stencil stencil = given;
  for (int64_t group = 0; group < groups; ++group, images.first += images.pitch) {
    for (int64_t left = filters, some = 0; left > 0; left -= some) {
      some = left >= kTogether ? kTogether : 1;
      // Images have a multiple of 7 rows more often than of 8.
      if (some == 1) slideFilters<D, kStep, 1, 7>(stencil, images.first, weights, results);
      else slideFilters<D, kStep, kTogether, kTheirStretches>(stencil, images.first, weights, results);
      weights += some * stencil.taps.size();
      results.first += some * results.pitch;
    }
  }
}

// Most loads straddle two cache lines, and so cost two products. Here each serves every row of results that sees it.
template <int kTapRows, int kRows>
HWY_INLINE void slideDown(const Stencil& stencil, const float* corner, const float* weights, float* result,
                          int64_t count, int64_t resultPitch, int64_t room) {
  std::array<V, kRows> sums;
#pragma GCC unroll 8
  for (V& sum : sums) sum = hn::Zero(kF);
  const int64_t tapCols = std::ssize(stencil.taps) / kTapRows;
#pragma GCC unroll 1
  for (int64_t col = 0; col < tapCols; ++col) {
    std::array<V, kTapRows> column;
#pragma GCC unroll 8
    for (int tap = 0; tap < kTapRows; ++tap) column[tap] = splat(weights[tap * tapCols + col]);
    const float* source = corner + stencil.taps[col];
#pragma GCC unroll 16
    for (int line = 0; line < kRows + kTapRows - 1; ++line, source += stencil.pitch) {
      const V seen = load(source);
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        if (line >= row && line - row < kTapRows) sums[row] = hn::MulAdd(column[line - row], seen, sums[row]);
      }
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row)
    storeFirst(kF, result + row * resultPitch, sums[row], count, room - row * resultPitch);
}

// A last block overlaps the one before. A row's last stretch goes first, as it may spill into the next row.
template <int kTapRows, int kRows>
void slideTallFilter(const Stencil& stencil, const float* image, const float* weights, float* results) {
  if constexpr (kRows > 1) {
    if (stencil.rows < kRows) return slideTallFilter<kTapRows, 1>(stencil, image, weights, results);
  }
  const int64_t across = std::ssize(stencil.stretches) / stencil.rows;
  const int64_t limit = stencil.stretches.back().place + stencil.stretches.back().count, width = limit / stencil.rows;
  for (int64_t row = 0; row < stencil.rows; row += kRows) {
    for (int64_t i = across - 1; i >= 0; --i) {
      const Stretch stretch = stencil.stretches[std::min(row, stencil.rows - kRows) * across + i];
      slideDown<kTapRows, kRows>(stencil, image + stretch.source, weights, results + stretch.place, stretch.count,
                                 width, limit - stretch.place);
    }
  }
}

void slideStencil(const Stencil& stencil, Pitched<const float> images, int64_t groups, const float* weights,
                  int64_t filters, Pitched<float> results) {
  if (filters == 1 && stencil.step == 1 && !stencil.narrow && (stencil.tapRows == 5 || stencil.tapRows == 7)) {
    const auto slide = stencil.tapRows == 5 ? slideTallFilter<5, 7> : slideTallFilter<7, 7>;
    for (int64_t i = 0; i < groups; ++i)
      slide(stencil, images.first + i * images.pitch, weights + i * stencil.taps.size(),
            results.first + i * results.pitch);
    return;
  }
  static constexpr std::array kForms{slideGroups<Floats, 1>, slideGroups<Floats, 2>, slideGroups<NarrowFloats, 1>,
                                     slideGroups<NarrowFloats, 2>};
  kForms[(stencil.narrow ? 2 : 0) + stencil.step - 1](stencil, images, groups, weights, filters, results);
}

// The lanes past a stretch are masked, not multiplied by zero, since they may hold an infinity.
template <class D, int kStep>
void weighTaps(const Stencil& stencil, Pitched<const float> images, int64_t count, Pitched<const float> weights,
               const float* end, float* totals) {
  constexpr size_t kTaps = 9;
  const D d;
  for (size_t first = 0; first < stencil.taps.size(); first += kTaps) {
    std::array<int64_t, kTaps> taps;
    std::array<hn::Vec<D>, kTaps> sums;
#pragma GCC unroll 9
    for (size_t t = 0; t < kTaps; ++t) {
      taps[t] = stencil.taps[std::min(first + t, stencil.taps.size() - 1)];
      sums[t] = hn::Zero(d);
    }
    for (int64_t i = 0; i < count; ++i) {
      const float *image = images.first + i * images.pitch, *filter = weights.first + i * weights.pitch;
      for (const Stretch& stretch : stencil.stretches) {
        const auto inside = hn::FirstN(d, stretch.count);
        const auto weight = loadFirst(d, filter + stretch.place, stretch.count, end);
#pragma GCC unroll 9
        for (size_t t = 0; t < kTaps; ++t) {
          const auto seen = hn::IfThenElseZero(inside, loadEvery<kStep>(d, image + stretch.source + taps[t]));
          sums[t] = hn::MulAdd(weight, seen, sums[t]);
        }
      }
    }
#pragma GCC unroll 9
    for (size_t t = 0; t < kTaps; ++t) {
      if (first + t < stencil.taps.size()) totals[first + t] = hn::GetLane(hn::SumOfLanes(d, sums[t]));
    }
  }
}

void weighStencil(const Stencil& stencil, Pitched<const float> images, int64_t count, Pitched<const float> weights,
                  const float* end, float* sums) {
  static constexpr std::array kForms{weighTaps<Floats, 1>, weighTaps<Floats, 2>, weighTaps<NarrowFloats, 1>,
                                     weighTaps<NarrowFloats, 2>};
  kForms[(stencil.narrow ? 2 : 0) + stencil.step - 1](stencil, images, count, weights, end, sums);
}

}  // namespace

const StencilLoops kStencilLoops{kLanes, frameImages, slideStencil, weighStencil};

}  // namespace scoria::cpu::SCORIA_ISA
