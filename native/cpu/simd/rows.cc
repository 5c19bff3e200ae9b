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

// Writes exp(x - top) and returns its sum.
HWY_INLINE float exponentials(float* y, const float* x, int64_t n, float top) {
  constexpr int64_t kBlock = 2048;
  const auto weigh = [&](V v) { return math::expOfNegative(v - splat(top)); };
  V total = hn::Zero(kF);
  int64_t i = 0;
  while (i + kLanes <= n) {
    V sum = hn::Zero(kF);
    for (const int64_t end = std::min(n, i + kBlock); i + kLanes <= end; i += kLanes) {
      // Rows usually follow each other, and this loop has time to wait for the next.
      prefetch(x + i, n * 4);
      prefetch(y + i, n * 4);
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

void softmax(float* y, const float* x, int64_t n) {
  if (n <= kLanes) {
    const V row = loadPart(x, n, -INFINITY);
    const V weights = math::expOfNegative(row - hn::MaxOfLanes(kF, row));
    return storePart(y, weights / hn::SumOfLanes(kF, weights), n);
  }
  const V share = splat(1 / exponentials(y, x, n, largest(x, n)));
  mapLanes(
      y, n, [&](V weight) { return weight * share; }, y);
}

// Each lane takes a row of its own.
void softmaxOfShort(float* y, const float* x, int64_t rows, int64_t n, bool logarithm) {
  constexpr int64_t kBatch = 128;
  const Transfer transfer = transferFor(DType::F32);
  std::array<float, kShortRow * kBatch> columns;
  for (; rows > 0; rows -= kBatch, x += n * kBatch, y += n * kBatch) {
    const int64_t count = std::min(rows, kBatch);
    transfer.load(columns.data(), {const_cast<float*>(x), 1, n, n, count});
    for (int64_t lane = 0; lane < count; lane += kLanes) {
      const int64_t lanes = std::min(kLanes, count - lane);
      std::array<V, kShortRow> row;
      V top = splat(-INFINITY), total = hn::Zero(kF);
      for (int64_t i = 0; i < n; ++i) {
        const float* at = &columns[i * count + lane];
        row[i] = lanes == kLanes ? load(at) : loadPart(at, lanes);
        top = hn::Max(row[i], top);
      }
      for (int64_t i = 0; i < n; ++i) {
        const V shifted = row[i] - top, weight = math::expOfNegative(shifted);
        row[i] = logarithm ? shifted : weight;
        total = total + weight;
      }
      if (logarithm) total = math::log(total);
      for (int64_t i = 0; i < n; ++i) {
        const V result = logarithm ? row[i] - total : row[i] / total;
        if (lanes == kLanes) store(&columns[i * count + lane], result);
        else storePart(&columns[i * count + lane], result, lanes);
      }
    }
    transfer.store({y, 1, n, n, count}, columns.data());
  }
}

void logSoftmax(float* y, const float* x, int64_t n) {
  const float top = largest(x, n);
  const V logTotal = splat(std::log(exponentials(y, x, n, top)));
  mapLanes(
      y, n, [&](V v) { return v - splat(top) - logTotal; }, x);
}

HWY_INLINE float inverseRms(const float* x, int64_t n, float epsilon) {
  return 1 / std::sqrt(sumLanes(
                           n, [](V v) { return v * v; }, x) /
                           static_cast<float>(n) +
                       epsilon);
}

// A row whose squares overflow is worked on again, scaled down by this.
constexpr float kShrink = 0x1p-80F;

// Returns the epsilon for the scaled row.
float shrink(float* y, const float* x, int64_t n, float epsilon) {
  mapLanes(
      y, n, [](V v) { return v * splat(kShrink); }, x);
  return std::max(epsilon * kShrink * kShrink, std::min(epsilon, 0x1p-100F));
}

void rmsNorm(float* y, const float* x, const float* weight, int64_t n, float epsilon) {
  float r = inverseRms(x, n, epsilon);
  if (r == 0) [[unlikely]] {
    r = inverseRms(y, n, shrink(y, x, n, epsilon));
    x = y;
  }
  const V factor = splat(r);
  mapLanes(
      y, n, [&](V v, V w) { return v * factor * w; }, x, weight);
}

// Returns the inverse of the deviation.
HWY_INLINE float centre(float* y, const float* x, int64_t n, float epsilon) {
  const V mean = splat(sumLanes(
                           n, [](V v) { return v; }, x) /
                       static_cast<float>(n));
  mapLanes(
      y, n, [&](V v) { return v - mean; }, x);
  return inverseRms(y, n, epsilon);
}

void layerNorm(float* y, const float* x, const float* weight, const float* bias, int64_t n, float epsilon) {
  float inverse = centre(y, x, n, epsilon);
  if (!(inverse > 0)) [[unlikely]]
    inverse = centre(y, y, n, shrink(y, x, n, epsilon));
  const V r = splat(inverse);
  mapLanes(
      y, n, [&](V v, V w, V b) { return hn::MulAdd(v * r, w, b); }, y, weight, bias);
}

float rmsNormGradient(float* dx, const float* x, const float* weight, const float* dy, int64_t n, float epsilon) {
  float r = inverseRms(x, n, epsilon), unscaled = r;
  if (r == 0) [[unlikely]] {
    r = inverseRms(dx, n, shrink(dx, x, n, epsilon));
    unscaled = r * kShrink;
    x = dx;
  }
  const float along = sumLanes(
      n, [](V v, V w, V g) { return g * w * v; }, x, weight, dy);
  const V pull = splat(along * r * r / static_cast<float>(n));
  mapLanes(
      dx, n, [&](V v, V w, V g) { return hn::NegMulAdd(v, pull, g * w) * splat(unscaled); }, x, weight, dy);
  return unscaled;
}

int64_t findAbove(const float* x, int64_t start, int64_t n, float bar) {
  if (bar != bar) return n;
  int64_t i = start;
  while (i + 2 * kLanes <= n &&
         hn::AllTrue(kF, hn::And(load(x + i) <= splat(bar), load(x + i + kLanes) <= splat(bar)))) {
    prefetch(x + i, 4096);
    prefetch(x + i + kLanes, 4096);
    i += 2 * kLanes;
  }
  for (; i + kLanes <= n; i += kLanes) {
    const int64_t lane = hn::FindFirstTrue(kF, hn::Not(load(x + i) <= splat(bar)));
    if (lane >= 0) return i + lane;
  }
  while (i < n && x[i] <= bar) ++i;
  return i;
}

// Each lane takes a row of its own, and inserts its keys one by one into a sorted list, without a branch on the data.
void leastOfShort(int32_t* positions, const int32_t* keys, int64_t rows, int64_t n, int64_t kept) {
  std::array<VInt, kMostOfShort> least, places;
  std::array<int32_t, kLanes> lanes;
  for (; rows > 0; rows -= kLanes, keys += n * kLanes, positions += kept * kLanes) {
    const int64_t count = std::min(rows, kLanes);
    const VInt starts =
        hn::Min(hn::Iota(kI, 0), splatInt(static_cast<int32_t>(count - 1))) * splatInt(static_cast<int32_t>(n));
    for (int32_t i = 0; i < n; ++i) {
      const VInt incoming = hn::GatherIndex(kI, keys + i, starts);
      VInt key = incoming, place = splatInt(i);
      for (int64_t j = 0; j < std::min<int64_t>(i, kept); ++j) {
        const VInt held = least[j], heldPlace = places[j];
        const auto moves = incoming < held;
        least[j] = hn::IfThenElse(moves, key, held);
        places[j] = hn::IfThenElse(moves, place, heldPlace);
        key = hn::IfThenElse(moves, held, key);
        place = hn::IfThenElse(moves, heldPlace, place);
      }
      if (i >= kept) continue;
      least[i] = key;
      places[i] = place;
    }
    for (int64_t j = 0; j < kept; ++j) {
      hn::StoreU(places[j], kI, lanes.data());
      for (int64_t row = 0; row < count; ++row) positions[row * kept + j] = lanes[row];
    }
  }
}

void extremesOfColumns(int32_t* positions, const float* x, int64_t n, int64_t stride, int64_t cols, bool largest) {
  constexpr int64_t kRows = 4;
  const V flip = splat(largest ? 0.0F : -0.0F);
  std::array<V, kColumnBlock / kLanes> tops;
  std::array<VInt, kColumnBlock / kLanes> places;
  const int64_t vectors = ceilDiv(cols, kLanes);
  std::fill_n(tops.begin(), vectors, splat(-INFINITY));
  std::fill_n(places.begin(), vectors, splatInt(0));
  // The last vector may overlap the one before it.
  const auto colOf = [=](int64_t v) { return std::min(v * kLanes, cols - kLanes); };
  for (int64_t first = 0; first < n; first += kRows) {
    const int64_t end = std::min(first + kRows, n);
    for (int64_t v = 0; v < vectors; ++v) {
      V top = tops[v];
      VInt place = places[v];
      for (int64_t i = first; i < end; ++i) {
        const float* at = x + i * stride + colOf(v);
        prefetch(at, 2 * kRows * stride * 4);
        const V next = hn::Xor(load(at), flip);
        const auto wins = hn::AndNot(next <= top, top == top);
        top = hn::IfThenElse(wins, next, top);
        place = hn::IfThenElse(hn::RebindMask(kI, wins), splatInt(static_cast<int32_t>(i)), place);
      }
      tops[v] = top;
      places[v] = place;
    }
  }
  for (int64_t v = 0; v < vectors; ++v) hn::StoreU(places[v], kI, positions + colOf(v));
}

}  // namespace

RowFunctions rowFunctions() {
  return {softmax,         softmaxOfShort, logSoftmax,   rmsNorm,          layerNorm,
          rmsNormGradient, findAbove,      leastOfShort, extremesOfColumns};
}

}  // namespace scoria::cpu::SCORIA_ISA
