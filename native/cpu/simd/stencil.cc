// A short stretch is loaded as a whole vector, whose other lanes are ignored, unless that would leave the image.
#include "cpu/simd/convolution_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int kTapsAtOnce = 9;

template <int kStep>
HWY_INLINE V loadEvery(const float* from) {
  if constexpr (kStep == 1) return load(from);
  return hn::ConcatEven(kF, load(from + kLanes), load(from));
}

V loadOnly(const float* from, int64_t step, int64_t count) {
  std::array<float, kLanes> lanes{};
  for (int64_t i = 0; i < count; ++i) lanes[i] = from[i * step];
  return load(lanes.data());
}

// The highest source from which whole vectors can be loaded.
int64_t lastRoomy(const Stencil& stencil) { return stencil.readable - stencil.lastTap - stencil.step * kLanes; }

template <int kFilters>
HWY_NOINLINE void slideOne(const Stencil& stencil, Stretch stretch, const float* weights, float* to, int64_t pitch) {
  const bool roomy = stretch.source <= lastRoomy(stencil);
  std::array<V, kFilters> sums;
  sums.fill(hn::Zero(kF));
  for (const int64_t tap : stencil.taps) {
    const float* from = stencil.image + stretch.source + tap;
    V seen;
    if (!roomy) seen = loadOnly(from, stencil.step, stretch.count);
    else seen = stencil.step == 1 ? loadEvery<1>(from) : loadEvery<2>(from);
    for (V& sum : sums) sum = hn::MulAdd(splat(*weights++), seen, sum);
  }
  for (int filter = 0; filter < kFilters; ++filter) storePart(to + filter * pitch, sums[filter], stretch.count);
}

// Stores go in order, so each mends what the one before has spilled.
template <int kFilters, int kStep>
void slideAll(const Stencil& stencil, const float* weights, float* results, int64_t pitch) {
  constexpr int kNarrow = HWY_ARCH_ARM_A64 || kLanes == 16 ? 4 : 2;
  constexpr int kAtOnce = kFilters == 1 ? 8 : kNarrow;
  const Stretch *next = stencil.stretches.data(), *const end = next + stencil.stretches.size();
  const int64_t first = next->place, limit = end[-1].place + end[-1].count, roomy = lastRoomy(stencil);
  while (next != end) {
    bool whole = end - next >= kAtOnce && (kMaskedMoves || next[kAtOnce - 1].place + kLanes <= limit);
    std::array<const float*, kAtOnce> sources;
    if (whole) {
#pragma GCC unroll 8
      for (int i = 0; i < kAtOnce; ++i) {
        sources[i] = stencil.image + next[i].source;
        whole &= next[i].source <= roomy;
      }
    }
    if (!whole) {
      slideOne<kFilters>(stencil, *next, weights, results + (next->place - first), pitch);
      ++next;
      continue;
    }
    std::array<V, kAtOnce * kFilters> sums;
#pragma GCC unroll 16
    for (V& sum : sums) sum = hn::Zero(kF);
    const float* weight = weights;
    for (const int64_t tap : stencil.taps) {
#pragma GCC unroll 8
      for (int i = 0; i < kAtOnce; ++i) {
        const V seen = loadEvery<kStep>(sources[i] + tap);
#pragma GCC unroll 4
        for (int f = 0; f < kFilters; ++f)
          sums[i * kFilters + f] = hn::MulAdd(splat(weight[f]), seen, sums[i * kFilters + f]);
      }
      weight += kFilters;
    }
#pragma GCC unroll 8
    for (int i = 0; i < kAtOnce; ++i) {
#pragma GCC unroll 4
      for (int f = 0; f < kFilters; ++f) {
        float* to = results + (next[i].place - first) + f * pitch;
        if constexpr (kMaskedMoves) storePart(to, sums[i * kFilters + f], next[i].count);
        else store(to, sums[i * kFilters + f]);
      }
    }
    next += kAtOnce;
  }
}

void slide(const Stencil& stencil, const float* weights, int64_t filters, float* results, int64_t pitch) {
  static constexpr std::array kForms{slideAll<1, 1>, slideAll<1, 2>, slideAll<kStencilFilters, 1>,
                                     slideAll<kStencilFilters, 2>};
  kForms[(filters == 1 ? 0 : 2) + stencil.step - 1](stencil, weights, results, pitch);
}

// The lanes past a stretch are masked, not multiplied by zero, since they may hold an infinity.
template <int kStep, int kTaps>
void weighSome(const Stencil& stencil, std::span<const int64_t> some, const float* values, int64_t readable,
               float* totals) {
  std::array<int64_t, kTaps> taps;
  std::array<V, kTaps> sums;
#pragma GCC unroll 9
  for (int t = 0; t < kTaps; ++t) {
    taps[t] = some[std::min<size_t>(t, some.size() - 1)];
    sums[t] = hn::Zero(kF);
  }
  const int64_t roomy = lastRoomy(stencil);
  const auto isRoomy = [&](const Stretch& s) { return s.source <= roomy && s.place + kLanes <= readable; };
  bool allRoomy = true;
  for (const Stretch& stretch : stencil.stretches) {
    if (!isRoomy(stretch)) {
      allRoomy = false;
      continue;
    }
    const auto inside = hn::FirstN(kF, stretch.count);
    const V value = load(values + stretch.place);
    const float* source = stencil.image + stretch.source;
#pragma GCC unroll 9
    for (int t = 0; t < kTaps; ++t)
      sums[t] = hn::IfThenElse(inside, hn::MulAdd(value, loadEvery<kStep>(source + taps[t]), sums[t]), sums[t]);
  }
#pragma GCC unroll 9
  for (int t = 0; t < kTaps; ++t) {
    if (t < std::ssize(some)) totals[t] = sumOf(sums[t]);
  }
  if (allRoomy) return;
  for (const Stretch& stretch : stencil.stretches) {
    if (isRoomy(stretch)) continue;
    const V value = loadOnly(values + stretch.place, 1, stretch.count);
    for (size_t t = 0; t < some.size(); ++t)
      totals[t] += sumOf(value * loadOnly(stencil.image + stretch.source + some[t], kStep, stretch.count));
  }
}

void weigh(const Stencil& stencil, const float* values, int64_t readable, float* sums) {
  constexpr int kFewTaps = 4;
  static constexpr std::array kForms{weighSome<1, kFewTaps>, weighSome<2, kFewTaps>, weighSome<1, kTapsAtOnce>,
                                     weighSome<2, kTapsAtOnce>};
  for (size_t first = 0; first < stencil.taps.size(); first += kTapsAtOnce) {
    const auto some = stencil.taps.subspan(first, std::min<size_t>(kTapsAtOnce, stencil.taps.size() - first));
    kForms[(some.size() <= kFewTaps ? 0 : 2) + stencil.step - 1](stencil, some, values, readable, sums + first);
  }
}

}  // namespace

const StencilLoops kStencilLoops{kLanes, slide, weigh};

}  // namespace scoria::cpu::SCORIA_ISA
