// The transforms of Winograd's F(4x4, 3x3), with a channel or a filter in each lane.
//
// The terms are a polynomial's values at 0, infinity, ±kNear and ±kFar, in that order. Points this close together
// lose fewer digits than the textbook's ±1 and ±2. Lagrange's divisors are applied in the join, which runs least often.
#include "cpu/simd/convolution_parts.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr float kNear = 0.625F, kFar = 1.5F;
constexpr float kNear2 = kNear * kNear, kFar2 = kFar * kFar;

using Six = std::array<V, kTermSide>;
using Pair = std::array<V, 2>;

HWY_INLINE V plusTimes(V x, float factor, V y) { return hn::MulAdd(splat(factor), y, x); }
HWY_INLINE Pair bothSigns(V even, float point, V odd) {
  return {plusTimes(even, point, odd), hn::NegMulAdd(splat(point), odd, even)};
}

HWY_INLINE Six termsOfInputs(const Six& d) {
  const auto atEnd = [&](int i) {
    return plusTimes(plusTimes(d[i + 4], -(kNear2 + kFar2), d[i + 2]), kNear2 * kFar2, d[i]);
  };
  const Pair near = bothSigns(plusTimes(d[4], -kFar2, d[2]), kNear, plusTimes(d[3], -kFar2, d[1]));
  const Pair far = bothSigns(plusTimes(d[4], -kNear2, d[2]), kFar, plusTimes(d[3], -kNear2, d[1]));
  return {atEnd(0), atEnd(1), near[0], near[1], far[0], far[1]};
}

template <bool kWhole>
HWY_INLINE void splitTile(float* terms, int64_t pitch, const float* corner, int64_t rowStride, int64_t colStride,
                          TileExtent inputs) {
  for (int64_t lane = 0; lane < kFilterPanel; lane += kLanes) {
    std::array<Six, kTermSide> rows;
#pragma GCC unroll 6
    for (int64_t i = 0; i < kTermSide; ++i) {
      Six row;
#pragma GCC unroll 6
      for (int64_t j = 0; j < kTermSide; ++j) {
        const bool inside = kWhole || (i < inputs.rows && j < inputs.cols);
        row[j] = inside ? load(corner + i * rowStride + j * colStride + lane) : hn::Zero(kF);
      }
      rows[i] = termsOfInputs(row);
    }
#pragma GCC unroll 6
    for (int64_t j = 0; j < kTermSide; ++j) {
      const Six column = termsOfInputs({rows[0][j], rows[1][j], rows[2][j], rows[3][j], rows[4][j], rows[5][j]});
#pragma GCC unroll 6
      for (int64_t i = 0; i < kTermSide; ++i) store(terms + (i * kTermSide + j) * pitch + lane, column[i]);
    }
  }
}

void splitInputs(float* terms, int64_t pitch, const float* corner, int64_t rowStride, int64_t colStride,
                 TileExtent inputs) {
  if (inputs.rows == kTermSide && inputs.cols == kTermSide)
    return splitTile<true>(terms, pitch, corner, rowStride, colStride, inputs);
  splitTile<false>(terms, pitch, corner, rowStride, colStride, inputs);
}

template <int kPair>
HWY_INLINE Pair termsOfTaps(V first, V middle, V last) {
  if constexpr (kPair == 0) return {first, last};
  constexpr float kPoint = kPair == 1 ? kNear : kFar;
  return bothSigns(plusTimes(first, kPoint * kPoint, last), kPoint, middle);
}

template <int kPair>
void splitFilterRows(float* terms, int64_t pitch, const float* taps, int64_t tapPitch) {
  for (int64_t at = 0; at < kFilterPanel * kFilterPanel; at += kLanes) {
    const auto column = [&](int64_t j) {
      return termsOfTaps<kPair>(load(taps + j * tapPitch + at), load(taps + (3 + j) * tapPitch + at),
                                load(taps + (6 + j) * tapPitch + at));
    };
    const Pair first = column(0), middle = column(1), last = column(2);
#pragma GCC unroll 2
    for (int64_t i = 0; i < 2; ++i) {
      const std::array row{termsOfTaps<0>(first[i], middle[i], last[i]), termsOfTaps<1>(first[i], middle[i], last[i]),
                           termsOfTaps<2>(first[i], middle[i], last[i])};
#pragma GCC unroll 6
      for (int64_t j = 0; j < kTermSide; ++j) store(terms + (i * kTermSide + j) * pitch + at, row[j / 2][j % 2]);
    }
  }
}

void splitFilters(float* terms, int64_t pitch, const float* taps, int64_t tapPitch, int64_t pair) {
  static constexpr std::array kByPair{splitFilterRows<0>, splitFilterRows<1>, splitFilterRows<2>};
  kByPair[pair](terms, pitch, taps, tapPitch);
}

HWY_INLINE std::array<V, kTileSide> resultsOf(const Six& m) {
  constexpr float kAtZero = 1 / (kNear2 * kFar2);
  constexpr float kAtNear = 1 / (2 * kNear2 * (kNear2 - kFar2)), kAtFar = 1 / (2 * kFar2 * (kFar2 - kNear2));
  const V nearEven = (m[2] + m[3]) * splat(kAtNear), nearOdd = (m[2] - m[3]) * splat(kAtNear * kNear);
  const V farEven = (m[4] + m[5]) * splat(kAtFar), farOdd = (m[4] - m[5]) * splat(kAtFar * kFar);
  return {plusTimes(nearEven + farEven, kAtZero, m[0]), nearOdd + farOdd,
          plusTimes(nearEven * splat(kNear2), kFar2, farEven),
          plusTimes(plusTimes(m[1], kNear2, nearOdd), kFar2, farOdd)};
}

bool join(const Outlet& corner, int64_t width, const float* terms, int64_t pitch, TileExtent results) {
  const Outlet outlet = corner;
  V zeros = hn::Zero(kF);  // or NaN, once a sum is not finite
  for (int64_t lane = 0; lane < kFilterPanel; lane += kLanes) {
    std::array<Six, kTileSide> rows;
#pragma GCC unroll 6
    for (int64_t j = 0; j < kTermSide; ++j) {
      const auto term = [&](int64_t i) { return load(terms + (i * kTermSide + j) * pitch + lane); };
      const std::array column = resultsOf({term(0), term(1), term(2), term(3), term(4), term(5)});
#pragma GCC unroll 4
      for (int64_t i = 0; i < kTileSide; ++i) rows[i][j] = column[i];
    }
    for (int64_t i = 0; i < results.rows; ++i) {
      const std::array row = resultsOf(rows[i]);
      zeros = plusTimes(zeros, 0, (row[0] + row[1]) + (row[2] + row[3]));
#pragma GCC unroll 4
      for (int64_t j = 0; j < kTileSide; ++j) {
        if (j < results.cols) letOut(outlet, i * width + j, lane, row[j]);
      }
    }
  }
  return sumOf(zeros) == 0;
}

}  // namespace

const ConvolutionLoops kConvolutionLoops{multiplyPanel, splitInputs,       splitFilters,
                                         join,          convolveDepthwise, &kStencilLoops};

}  // namespace scoria::cpu::SCORIA_ISA
