// Functions of one whole row of floats.
#include "cpu/simd/math.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

// May miss a NaN, which then shows in the sum of exponentials.
HWY_INLINE float largest(const float* x, int64_t n) {
  V a = splat(-INFINITY), b = a;
  int64_t i = 0;
  for (; i + 2 * kLanes <= n; i += 2 * kLanes) {
    a = hn::Max(load(x + i), a);
    b = hn::Max(load(x + i + kLanes), b);
  }
  for (; i + kLanes <= n; i += kLanes) a = hn::Max(load(x + i), a);
  if (i < n) b = hn::Max(loadPart(x + i, n - i, -INFINITY), b);
  return maxOf(hn::Max(a, b));
}

// Writes exp(scale * (x - top)) and returns its sum.
HWY_INLINE float exponentials(float* y, const float* x, int64_t n, float top, float scale) {
  constexpr int64_t kBlock = 2048;
  const auto weigh = [&](V v) { return math::expOfNegative((v - splat(top)) * splat(scale)); };
  V total = hn::Zero(kF);
  int64_t i = 0;
  while (i + kLanes <= n) {
    V sum = hn::Zero(kF);
    for (const int64_t end = std::min(n, i + kBlock); i + kLanes <= end; i += kLanes) {
      const V weight = weigh(load(x + i));
      store(y + i, weight);
      sum = sum + weight;
    }
    total = total + sum;
  }
  if (i < n) {
    const V weight = weigh(loadPart(x + i, n - i, -INFINITY));
    storePart(y + i, weight, n - i);
    total = total + weight;
  }
  return sumOf(total);
}

void softmax(float* y, const float* x, int64_t n, float scale, bool zeroIfMasked) {
  const float top = largest(x, n);
  if (zeroIfMasked && top == -INFINITY && std::none_of(x, x + n, [](float v) { return v != v; })) {
    return void(std::fill_n(y, n, 0.0F));
  }
  const V share = splat(1 / exponentials(y, x, n, top, scale));
  mapLanes(y, n, [&](V weight) { return weight * share; }, y);
}

void logSoftmax(float* y, const float* x, int64_t n) {
  const float top = largest(x, n);
  const V logTotal = splat(std::log(exponentials(y, x, n, top, 1)));
  mapLanes(y, n, [&](V v) { return v - splat(top) - logTotal; }, x);
}

void softmaxGradient(float* g, const float* p, int64_t n, float scale) {
  const V mean = splat(sumLanes(n, [](V a, V b) { return a * b; }, g, p));
  mapLanes(g, n, [&](V a, V b) { return (a - mean) * b * splat(scale); }, g, p);
}

HWY_INLINE float inverseRms(const float* x, int64_t n, float epsilon) {
  return 1 / std::sqrt(sumLanes(n, [](V v) { return v * v; }, x) / static_cast<float>(n) + epsilon);
}

void rmsNorm(float* y, const float* x, const float* weight, int64_t n, float epsilon) {
  const V r = splat(inverseRms(x, n, epsilon));
  mapLanes(y, n, [&](V v, V w) { return v * r * w; }, x, weight);
}

void layerNorm(float* y, const float* x, const float* weight, const float* bias, int64_t n, float epsilon) {
  const V mean = splat(sumLanes(n, [](V v) { return v; }, x) / static_cast<float>(n));
  mapLanes(y, n, [&](V v) { return v - mean; }, x);
  const V r = splat(inverseRms(y, n, epsilon));
  mapLanes(y, n, [&](V v, V w, V b) { return hn::MulAdd(v * r, w, b); }, y, weight, bias);
}

float rmsNormGradient(float* dx, const float* x, const float* weight, const float* dy, int64_t n, float epsilon) {
  const float r = inverseRms(x, n, epsilon);
  const float along = sumLanes(n, [](V v, V w, V g) { return g * w * v; }, x, weight, dy);
  const V pull = splat(along * r * r / static_cast<float>(n));
  mapLanes(dx, n, [&](V v, V w, V g) { return hn::NegMulAdd(v, pull, g * w) * splat(r); }, x, weight, dy);
  return r;
}

int64_t findAbove(const float* x, int64_t start, int64_t n, float bar) {
  if (bar != bar) return n;
  int64_t i = start;
  while (i + 2 * kLanes <= n && hn::AllTrue(kF, hn::And(load(x + i) <= splat(bar), load(x + i + kLanes) <= splat(bar)))) {
    i += 2 * kLanes;
  }
  while (i < n && x[i] <= bar) ++i;
  return i;
}

}  // namespace

RowFunctions rowFunctions() { return {softmax, logSoftmax, softmaxGradient, rmsNorm, layerNorm, rmsNormGradient, findAbove}; }

}  // namespace scoria::cpu::SCORIA_ISA
