// From attention's scores to its weights, and back.
#include "cpu/simd/attention_parts.h"
#include "cpu/simd/attention_weight.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// A strip's rows of floats, indexed by key, over a span of whole vectors.
struct StripView {
  float* data;
  int64_t pitch;
  Range span;
  const Sight* sights;
};

// The lanes from key `first` on that lie in the range.
HWY_INLINE auto lanesIn(Range keys, int64_t first) {
  const VInt key = hn::Iota(kI, 0) + splatInt(static_cast<int32_t>(first));
  const auto below = [&](int64_t bound) { return key < splatInt(static_cast<int32_t>(bound)); };
  return hn::RebindMask(kF, hn::AndNot(below(keys.begin), below(keys.end)));
}

// Sets what the mask or the bias hides within the row's range.
HWY_NOINLINE void hideHoles(float* row, const Sight& sight, const Scoring& scoring, float fill) {
  const auto [begin, end] = sight.keys;
  if (const uint8_t* __restrict mask = sight.mask) {
    for (int64_t j = begin, stride = scoring.maskStride; j < end; ++j) row[j] = mask[j * stride] != 0 ? row[j] : fill;
  }
  if (const float* __restrict bias = sight.bias) {
    for (int64_t j = begin, stride = scoring.biasStride; j < end; ++j)
      row[j] = bias[j * stride] != -INFINITY ? row[j] : fill;
  }
}

HWY_NOINLINE void hide(float* row, Range span, const Sight& sight, const Scoring& scoring, float fill) {
  for (int64_t j = span.begin; j < span.end; j += kLanes) {
    store(row + j, hn::IfThenElse(lanesIn(sight.keys, j), load(row + j), splat(fill)));
  }
  hideHoles(row, sight, scoring, fill);
}

HWY_NOINLINE void cap(float* row, Range span, float limit) {
  const V inverse = splat(1 / limit);
  for (int64_t j = span.begin; j < span.end; j += kLanes)
    store(row + j, math::tanh(load(row + j) * inverse) * splat(limit));
}

// Turns capped scores into logits, within the row's range.
HWY_INLINE void finishLogits(float* row, const Sight& sight, const Scoring& scoring) {
  if (!sight.hasHoles()) return;
  if (const float* __restrict bias = sight.bias) {
    for (int64_t j = sight.keys.begin, end = sight.keys.end, stride = scoring.biasStride; j < end; ++j) {
      row[j] += bias[j * stride];
    }
  }
  hideHoles(row, sight, scoring, -INFINITY);
}

// Folds the lanes of each vector, by the same tree whatever its place among the others.
template <int64_t kRows, int64_t kWidth = kLanes, size_t kCount, class F>
HWY_INLINE void foldEach(float* folded, const std::array<V, kCount>& vectors, const F& f) {
  if constexpr (kWidth == 1) {
    for (size_t i = 0; i < kCount; ++i)
      storePart(folded + i * kLanes, vectors[i], std::min<int64_t>(kRows - i * kLanes, kLanes));
  } else {
    std::array<V, (kCount + 1) / 2> halved;
    for (size_t i = 0; i < halved.size(); ++i) {
      const V low = vectors[2 * i], high = vectors[std::min(2 * i + 1, kCount - 1)];
      halved[i] = f(hn::ConcatEven(kF, high, low), hn::ConcatOdd(kF, high, low));
    }
    foldEach<kRows, kWidth / 2>(folded, halved, f);
  }
}

// Calls f(key) for each vector that some row sees only in part or not at all, and g(key) for the others.
template <int kRows, class F, class G>
HWY_INLINE void forEdgesAndInside(const StripView& strip, const F& f, const G& g) {
  Range all = strip.span;
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) all = overlap(all, strip.sights[i].keys);
  for (int64_t j = strip.span.begin, end = strip.span.end; j < end; j += kLanes) {
    if (j >= all.begin && j + kLanes <= all.end) g(j);
    else f(j);
  }
}

// Hides the logits outside each row's range. A peak may miss a NaN, which then shows in the total.
template <int kRows>
void findPeaks(const StripView& strip, float least, float* peaks) {
  float* logits = strip.data;
  const int64_t pitch = strip.pitch;
  std::array<V, kRows> tops;
#pragma GCC unroll 8
  for (V& top : tops) top = splat(least);
  const auto edge = [&](int64_t j) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const V logit = hn::IfThenElse(lanesIn(strip.sights[i].keys, j), load(logits + i * pitch + j), splat(-INFINITY));
      store(logits + i * pitch + j, logit);
      tops[i] = hn::Max(logit, tops[i]);
    }
  };
  const auto inside = [&](int64_t j) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) tops[i] = hn::Max(load(logits + i * pitch + j), tops[i]);
  };
  forEdgesAndInside<kRows>(strip, edge, inside);
  foldEach<kRows>(peaks, tops, [](V a, V b) { return hn::Max(a, b); });
}

template <int kRows>
void weighRows(const StripView& strip, const Tally& tally) {
  const int64_t pitch = strip.pitch;
  std::array<V, kRows> tops, sums;
#pragma GCC unroll 8
  for (int i = 0; i < kRows; ++i) {
    tops[i] = splat(tally.peaks[i]);
    sums[i] = hn::Zero(kF);
  }
  for (float *at = strip.data + strip.span.begin, *end = strip.data + strip.span.end; at < end; at += kLanes) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      const V weight = weightOf(load(at + i * pitch) - tops[i]);
      store(at + i * pitch, weight);
      sums[i] = sums[i] + weight;
    }
  }
  foldEach<kRows>(tally.totals, sums, [](V a, V b) { return a + b; });
}

// Zeroes the slopes outside each row's range, and sums the others by their weights.
template <int kRows>
void weighSlopes(const StripView& strip, float* slopes, float* totals) {
  const float* weights = strip.data;
  const int64_t pitch = strip.pitch;
  std::array<V, kRows> sums;
#pragma GCC unroll 8
  for (V& sum : sums) sum = hn::Zero(kF);
  const auto inside = [&](int64_t j) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i)
      sums[i] = hn::MulAdd(load(weights + i * pitch + j), load(slopes + i * pitch + j), sums[i]);
  };
  const auto edge = [&](int64_t j) __attribute__((always_inline)) {
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      store(slopes + i * pitch + j, hn::IfThenElseZero(lanesIn(strip.sights[i].keys, j), load(slopes + i * pitch + j)));
    }
    inside(j);
  };
  forEdgesAndInside<kRows>(strip, edge, inside);
  foldEach<kRows>(totals, sums, [](V a, V b) { return a + b; });
}

template <int... kRows>
struct ByRows {
  static_assert(sizeof...(kRows) == kStripRows);
  static constexpr std::array kFindPeaks{findPeaks<kRows>...};
  static constexpr std::array kWeighRows{weighRows<kRows>...};
  static constexpr std::array kWeighSlopes{weighSlopes<kRows>...};
};
using Passes = ByRows<1, 2, 3, 4, 5, 6>;

// A row that sees no key has a total of zero, and gets zeros.
HWY_INLINE V divisorOf(V total) { return hn::IfThenElse(total == hn::Zero(kF), splat(1), total); }

}  // namespace

// Each pass goes over all the strips, so that one strip's horizontal steps hide behind the next strip.
void weighStrips(const Meeting& m, std::span<const RowStrip> strips, const Tally& tally) {
  const auto viewOf = [&](const RowStrip& strip) {
    return StripView{m.scores + strip.first * kScorePitch, kScorePitch, wholeVectors(strip.keys),
                     m.sights + strip.first};
  };
  for (const RowStrip& strip : strips) {
    for (int64_t row = strip.first; (strip.hides || m.scoring.softCap != 0) && row < strip.first + strip.rows; ++row) {
      if (m.scoring.softCap != 0) cap(m.scores + row * kScorePitch, wholeVectors(strip.keys), m.scoring.softCap);
      finishLogits(m.scores + row * kScorePitch, m.sights[row], m.scoring);
    }
    Passes::kFindPeaks[strip.rows - 1](viewOf(strip), kNoPeak, tally.peaks + strip.first);
  }
  for (const RowStrip& strip : strips) Passes::kWeighRows[strip.rows - 1](viewOf(strip), tally.from(strip.first));
}

void mergeShare(const Tally& tally, float* const* results, const Share& share, int64_t rows, int64_t width,
                bool unset) {
  for (int64_t first = 0; first < rows; first += kLanes) {
    const int64_t count = std::min(rows - first, kLanes);
    const V peak = loadPart(tally.peaks + first, count), newPeak = loadPart(share.tally.peaks + first, count);
    const V top = hn::Max(peak, newPeak);
    const V earlier = loadPart(tally.totals + first, count) * (weightOf(peak - top) * splat(1 / kPeakWeight));
    const V shrink = weightOf(newPeak - top) * splat(1 / kPeakWeight);
    const V total = hn::MulAdd(loadPart(share.tally.totals + first, count), shrink, earlier);
    storePart(tally.peaks + first, top, count);
    storePart(tally.totals + first, total, count);
    std::array<float, kLanes> keeps, takes;
    store(keeps.data(), earlier / divisorOf(total));
    store(takes.data(), shrink / divisorOf(total));
    for (int64_t i = 0; i < count; ++i) {
      float* result = results[first + i];
      const float* sums = share.sums + (first + i) * share.pitch;
      const V keep = splat(keeps[i]), take = splat(takes[i]);
      if (share.tally.peaks[first + i] == -INFINITY) {
        if (unset) std::fill_n(result, width, 0.0F);
        continue;
      }
      const auto blend = [&](int64_t j, V mean) { return hn::MulAdd(load(sums + j), take, mean * keep); };
      int64_t j = 0;
      for (; j + kLanes <= width; j += kLanes) store(result + j, blend(j, unset ? hn::Zero(kF) : load(result + j)));
      if (j < width) storePart(result + j, blend(j, unset ? hn::Zero(kF) : loadPart(result + j, width - j)), width - j);
    }
  }
}

void pullStrip(const Pull& pull, int64_t pitch, const Sight* sights, int64_t rows, const Scoring& scoring) {
  const Range span = pull.span;
  const V scale = splat(pull.scale);
  const bool capped = scoring.softCap != 0;
  for (int64_t i = 0; i < rows; ++i) {
    float* logits = pull.weights + i * pitch;
    for (int64_t j = span.begin; j < span.end; j += kLanes) store(logits + j, load(logits + j) * scale);
    if (capped) {
      cap(logits, span, scoring.softCap);
      const V inverse = splat(1 / scoring.softCap);
      const auto slope = [&](V x) { return (splat(1) - x * inverse) * (splat(1) + x * inverse) * scale; };
      mapLanes(pull.spare + i * pitch + span.begin, span.end - span.begin, slope, logits + span.begin);
      hide(pull.spare + i * pitch, span, sights[i], scoring, 0);
    }
    finishLogits(logits, sights[i], scoring);
    if (sights[i].hasHoles()) hideHoles(pull.slopes + i * pitch, sights[i], scoring, 0);
  }
  const StripView strip{pull.weights, pitch, span, sights};
  std::array<float, roundUp(kStripRows, kLanes)> peaks, totals, shares, means;
  Passes::kFindPeaks[rows - 1](strip, std::max(pull.sink, kNoPeak), peaks.data());
  Passes::kWeighRows[rows - 1](strip, {peaks.data(), totals.data()});
  Passes::kWeighSlopes[rows - 1](strip, pull.slopes, means.data());
  const auto shareOf = [&](V peak, V total) { return splat(1) / divisorOf(total + weightOf(splat(pull.sink) - peak)); };
  mapLanes(shares.data(), rows, shareOf, peaks.data(), totals.data());
  for (int64_t i = 0; i < rows; ++i) {
    float *weights = pull.weights + i * pitch, *slopes = pull.slopes + i * pitch;
    const float* bends = pull.spare + i * pitch;
    const V share = splat(shares[i]), mean = splat(means[i]) * share;
    for (int64_t j = span.begin; j < span.end; j += kLanes) {
      const V weight = load(weights + j) * share;
      store(weights + j, weight);
      store(slopes + j, (load(slopes + j) - mean) * weight * (capped ? load(bends + j) : scale));
    }
    // A NaN among the visible keys has spread to the hidden ones.
    if (std::isfinite(hn::GetLane(mean))) continue;
    hide(weights, span, sights[i], scoring, 0);
    hide(slopes, span, sights[i], scoring, 0);
  }
}

}  // namespace scoria::cpu::SCORIA_ISA
