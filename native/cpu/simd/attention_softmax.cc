// From attention's scores to its weights, and back.
#include "cpu/simd/attention_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// kPeakWeight * exp(x), for x <= 0 or NaN. Zero stands for what would be subnormal.
HWY_INLINE V weightOf(V x) {
#ifdef __AVX512F__
  // The scaling instruction rounds its exponent down, which leaves 2^f for f in [0, 1).
  const V t = x * splat(math::kLog2E);
  const V f{_mm512_reduce_ps(t.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  constexpr float kW = kPeakWeight;
  const V power = math::polynomial(f, kW, kW * 0.693151312F, kW * 0.24016445F, kW * 0.0557999131F, kW * 0.00901703025F,
                                   kW * 0.00186713013F);
  return V{_mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x.raw, splat(-81).raw, _CMP_NLT_UQ), power.raw, t.raw)};
#else
  return hn::IfThenZeroElse(x < splat(-81), math::expOfNegative(x)) * splat(kPeakWeight);
#endif
}

// Sets what the row does not see, within a span of whole vectors.
HWY_INLINE void hide(float* row, Range span, const Sight& sight, const Scoring& scoring, float fill) {
  const auto [begin, end] = sight.keys;
  for (int64_t j = span.begin; j < std::min(begin, span.end); j += kLanes) {
    store(row + j, hn::IfThenElse(hn::FirstN(kF, std::min(begin - j, kLanes)), splat(fill), load(row + j)));
  }
  for (int64_t j = std::max(end & -kLanes, span.begin); j < span.end; j += kLanes) {
    store(row + j, hn::IfThenElse(hn::FirstN(kF, std::max<int64_t>(end - j, 0)), load(row + j), splat(fill)));
  }
  if (const uint8_t* __restrict mask = sight.mask) {
    for (int64_t j = begin, stride = scoring.maskStride; j < end; ++j) row[j] = mask[j * stride] != 0 ? row[j] : fill;
  }
  if (const float* __restrict bias = sight.bias) {
    for (int64_t j = begin, stride = scoring.biasStride; j < end; ++j)
      row[j] = bias[j * stride] != -INFINITY ? row[j] : fill;
  }
}

HWY_INLINE void cap(float* row, Range span, float limit) {
  const V inverse = splat(1 / limit);
  for (int64_t j = span.begin; j < span.end; j += kLanes)
    store(row + j, math::tanh(load(row + j) * inverse) * splat(limit));
}

// Turns capped scores into logits, and returns their highest in every lane. It may miss a NaN, which shows in the
// total.
HWY_INLINE V finishLogits(float* row, Range span, const Sight& sight, const Scoring& scoring) {
  if (const float* __restrict bias = sight.bias) {
    for (int64_t j = sight.keys.begin, end = sight.keys.end, stride = scoring.biasStride; j < end; ++j) {
      row[j] += bias[j * stride];
    }
  }
  hide(row, span, sight, scoring, -INFINITY);
  V a = splat(kNoPeak), b = a;
  int64_t j = span.begin;
  for (; j + 2 * kLanes <= span.end; j += 2 * kLanes) {
    a = hn::Max(load(row + j), a);
    b = hn::Max(load(row + j + kLanes), b);
  }
  if (j < span.end) a = hn::Max(load(row + j), a);
  return hn::MaxOfLanes(kF, hn::Max(a, b));
}

// Returns the total of the weights in every lane.
HWY_INLINE V weigh(float* row, Range span, V peak) {
  V total = hn::Zero(kF);
  for (int64_t j = span.begin; j < span.end; j += kLanes) {
    const V weight = weightOf(load(row + j) - peak);
    store(row + j, weight);
    total = total + weight;
  }
  return hn::SumOfLanes(kF, total);
}

// A row that sees no key has a total of zero, and gets zeros.
HWY_INLINE V divisorOf(V total) { return hn::IfThenElse(total == hn::Zero(kF), splat(1), total); }

}  // namespace

// Each pass goes over all the rows, so that one row's horizontal steps hide behind the next row.
void weighStrip(float* scores, Range span, const Sight* sights, int64_t rows, const Scoring& scoring,
                const Tally& tally) {
  std::array<V, kStripRows> peaks;
  for (int64_t i = 0; i < rows; ++i) {
    if (scoring.softCap != 0) cap(scores + i * kScorePitch, span, scoring.softCap);
    peaks[i] = finishLogits(scores + i * kScorePitch, span, sights[i], scoring);
  }
  for (int64_t i = 0; i < rows; ++i) {
    tally.totals[i] = hn::GetLane(weigh(scores + i * kScorePitch, span, peaks[i]));
    if (sights[i].keys.begin < sights[i].keys.end) tally.peaks[i] = hn::GetLane(peaks[i]);
  }
}

void mergeShare(const Tally& tally, float* const* results, const Share& share, int64_t rows, int64_t width) {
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
      if (share.tally.peaks[first + i] == -INFINITY) continue;
      const V keep = splat(keeps[i]), take = splat(takes[i]);
      const auto blend = [&](V mean, V sum) { return hn::MulAdd(sum, take, mean * keep); };
      mapLanes(results[first + i], width, blend, results[first + i], share.sums + (first + i) * share.pitch);
    }
  }
}

void pullStrip(const Pull& pull, int64_t pitch, const Sight* sights, int64_t rows, const Scoring& scoring) {
  const Range span = pull.span;
  const int64_t n = span.end - span.begin;
  const V scale = splat(pull.scale), sink = splat(pull.sink);
  std::array<V, kStripRows> peaks, shares, means;
  for (int64_t i = 0; i < rows; ++i) {
    float* weights = pull.weights + i * pitch;
    for (int64_t j = span.begin; j < span.end; j += kLanes) store(weights + j, load(weights + j) * scale);
    if (scoring.softCap != 0) {
      cap(weights, span, scoring.softCap);
      const V inverse = splat(1 / scoring.softCap);
      const auto slope = [&](V x) { return (splat(1) - x * inverse) * (splat(1) + x * inverse); };
      mapLanes(pull.spare + i * pitch + span.begin, n, slope, weights + span.begin);
      hide(pull.spare + i * pitch, span, sights[i], scoring, 0);
    }
    peaks[i] = hn::Max(finishLogits(weights, span, sights[i], scoring), sink);
    hide(pull.slopes + i * pitch, span, sights[i], scoring, 0);
  }
  for (int64_t i = 0; i < rows; ++i) {
    shares[i] = splat(1) / divisorOf(weigh(pull.weights + i * pitch, span, peaks[i]) + weightOf(sink - peaks[i]));
  }
  for (int64_t i = 0; i < rows; ++i) {
    float* weights = pull.weights + i * pitch;
    V mean = hn::Zero(kF);
    for (int64_t j = span.begin; j < span.end; j += kLanes) {
      const V weight = load(weights + j) * shares[i];
      store(weights + j, weight);
      mean = hn::MulAdd(weight, load(pull.slopes + i * pitch + j), mean);
    }
    means[i] = hn::SumOfLanes(kF, mean);
  }
  for (int64_t i = 0; i < rows; ++i) {
    float *weights = pull.weights + i * pitch, *slopes = pull.slopes + i * pitch;
    for (int64_t j = span.begin; j < span.end; j += kLanes) {
      const V slope = (load(slopes + j) - means[i]) * load(weights + j) * scale;
      store(slopes + j, scoring.softCap != 0 ? slope * load(pull.spare + i * pitch + j) : slope);
    }
    // A NaN among the visible keys has spread to the hidden ones.
    if (std::isfinite(hn::GetLane(means[i]))) continue;
    hide(weights, span, sights[i], scoring, 0);
    hide(slopes, span, sights[i], scoring, 0);
  }
}

}  // namespace scoria::cpu::SCORIA_ISA
