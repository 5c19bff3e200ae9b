// A lane holds one column, so no sum crosses lanes. Nothing saturates: sums wrap, as all integers do.
#include "cpu/simd/byte_strip.h"

#include <cmath>

#include "cpu/simd/byte_dots.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int kInPanel = kBytePanel / kLanes;  // vectors

// Each method adds to every lane the products of four unsigned bytes of x and four signed ones of the weights.

// Widens the bytes first. x86's instruction for pairs of bytes would be quicker, but saturates.
struct Widening {
  static constexpr int kRows = kLanes == 16 ? 6 : 3, kVectors = 2;
  static constexpr bool kOffsetsRows = false;
#ifdef __x86_64__
  using Parts = std::array<VInt, 2>;
  static constexpr hn::Repartition<int16_t, Ints> kShorts{};

  static HWY_INLINE Parts ofWeights(VInt four) {
    const auto pairs = hn::BitCast(kShorts, four);
    return {hn::BitCast(kI, hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs))), hn::BitCast(kI, hn::ShiftRight<8>(pairs))};
  }
  static HWY_INLINE Parts ofRow(VInt four) {
    const auto pairs = hn::BitCast(hn::RebindToUnsigned<decltype(kShorts)>(), four);
    return {hn::And(four, splatInt(0xff00ff)), hn::BitCast(kI, hn::ShiftRight<8>(pairs))};
  }
  static HWY_INLINE void add(VInt& sum, const Parts& x, const Parts& weights) {
    for (int i = 0; i < 2; ++i) {
#if defined(__AVX512F__)
      sum = sum + VInt{_mm512_madd_epi16(x[i].raw, weights[i].raw)};
#elif defined(__AVX2__)
      sum = sum + VInt{_mm256_madd_epi16(x[i].raw, weights[i].raw)};
#else
      sum = sum + VInt{_mm_madd_epi16(x[i].raw, weights[i].raw)};
#endif
    }
    asm("" : "+v"(sum.raw));
  }
#else
  using Parts = std::array<VInt, 4>;

  static HWY_INLINE Parts ofWeights(VInt four) {
    Parts parts;
    for (int i = 0; i < 4; ++i) parts[i] = hn::ShiftRight<24>(hn::ShiftLeftSame(four, 24 - 8 * i));
    return parts;
  }
  static HWY_INLINE Parts ofRow(VInt four) {
    Parts parts;
    for (int i = 0; i < 4; ++i) parts[i] = hn::And(hn::ShiftRightSame(four, 8 * i), splatInt(0xff));
    return parts;
  }
  static HWY_INLINE void add(VInt& sum, const Parts& x, const Parts& weights) {
    for (int i = 0; i < 4; ++i) sum = sum + x[i] * weights[i];
  }
#endif
};

#if defined(__AVX512F__) || defined(__aarch64__)
// NEON wants both sides signed. So it takes 128 from x, and a row of ones tells what to add back.
struct Dotting {
  static constexpr int kRows = kLanes == 16 ? 6 : 3, kVectors = 4;
  static constexpr bool kOffsetsRows = kLanes != 16;
  using Parts = VInt;

  static HWY_INLINE VInt ofWeights(VInt four) { return four; }
  static HWY_INLINE VInt ofRow(VInt four) {
    return kOffsetsRows ? hn::Xor(four, splatInt(static_cast<int32_t>(0x80808080))) : four;
  }
  static HWY_INLINE void add(VInt& sum, VInt x, VInt weights) {
#ifdef __aarch64__
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(x.raw), "w"(weights.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(x.raw), "v"(weights.raw));
#endif
  }
};
#endif

template <int kRows, int kVectors>
HWY_INLINE void finishTile(const ByteStrip& strip, int64_t firstRow, int64_t firstCol, const VInt* totals) {
  unroll<kVectors>([&](auto v) SCORIA_INLINED {
    const int64_t col = firstCol + v * kLanes;
    std::array<VInt, kRows> sums;
    unroll<kRows>([&](auto row) SCORIA_INLINED { sums[row] = totals[row * kVectors + v]; });
    for (const ByteStrip::Term& term : std::span(strip.terms).first(strip.termCount)) {
      const VInt ofCols = hn::LoadU(kI, term.ofCols + col);
      unroll<kRows>([&](auto row)
                        SCORIA_INLINED { sums[row] = sums[row] - ofCols * splatInt(term.ofRows[firstRow + row]); });
    }
    if (strip.scales) {
      const V ofCols = strip.colScales != nullptr ? load(strip.colScales + col) : splat(1);
      unroll<kRows>([&](auto row) SCORIA_INLINED {
        sums[row] = hn::BitCast(kI, hn::ConvertTo(kF, sums[row]) * (ofCols * splat(strip.rowScales[firstRow + row])));
      });
    }
    const int64_t stride = strip.sumStride;
    int32_t* to = static_cast<int32_t*>(strip.sums) + firstRow * stride + col;
    unroll<kRows>([&](auto row) SCORIA_INLINED { hn::StoreU(sums[row], kI, to + row * stride); });
  });
}

template <class Method, int kRows, int kVectors>
HWY_NOINLINE void multiplyByteTile(ByteStrip& strip, int64_t firstRow, int64_t firstCol) {
  std::array<VInt, (kRows + 1) * kVectors> sums;
  unroll<(kRows + 1) * kVectors>([&](auto i) SCORIA_INLINED { sums[i] = hn::Zero(kI); });
  const int64_t pitch = strip.panelPitch, length = strip.runLength;
  const int8_t* panel = strip.panels + firstCol / kBytePanel * pitch + firstCol % kBytePanel * 4;
  // With nothing left to fetch, it asks for one line over and over.
  const std::byte* ahead = strip.ahead.at;
  const int64_t aheadStep = ahead < strip.ahead.end ? 64 : 0;
  std::array<const uint8_t*, kRows> rows;
  unroll<kRows>([&](auto row) SCORIA_INLINED { rows[row] = strip.rows[firstRow + row]; });
  for (const int64_t start : strip.runs) {
#pragma GCC unroll 1
    for (int64_t at = start; at < start + length; at += 4, panel += 4 * kBytePanel, ahead += aheadStep) {
      prefetch(ahead);
      std::array<typename Method::Parts, kVectors> weights;
      unroll<kVectors>([&](auto v) SCORIA_INLINED {
        const int8_t* from = panel + v / kInPanel * pitch + v % kInPanel * kLanes * 4;
        weights[v] = Method::ofWeights(hn::LoadU(kI, reinterpret_cast<const int32_t*>(from)));
        if constexpr (Method::kOffsetsRows) Method::add(sums[kRows * kVectors + v], splatInt(0x01010101), weights[v]);
      });
      unroll<kRows>([&](auto row) SCORIA_INLINED {
        int32_t four = 0;
        std::memcpy(&four, rows[row] + at, sizeof four);
        const auto x = Method::ofRow(splatInt(four));
        unroll<kVectors>([&](auto v) SCORIA_INLINED { Method::add(sums[row * kVectors + v], x, weights[v]); });
      });
    }
  }
  strip.ahead.at = ahead;
  if constexpr (Method::kOffsetsRows) {
    unroll<kRows * kVectors>(
        [&](auto i) SCORIA_INLINED { sums[i] = sums[i] + hn::ShiftLeft<7>(sums[kRows * kVectors + i % kVectors]); });
  }
  finishTile<kRows, kVectors>(strip, firstRow, firstCol, sums.data());
}

template <class Method, int kVectors>
void multiplyByteColumns(ByteStrip& strip, int64_t col) {
  for (int64_t row = 0; row < strip.rowCount; row += Method::kRows) {
    const int64_t rows = std::min<int64_t>(Method::kRows, strip.rowCount - row);
    unroll<Method::kRows>([&](auto i) SCORIA_INLINED {
      if (rows == i + 1) multiplyByteTile<Method, i + 1, kVectors>(strip, row, col);
    });
  }
}

template <class Method>
void multiplyBytesBy(ByteStrip& strip) {
  constexpr int64_t kWidth = Method::kVectors * kLanes;
  const int64_t cols = strip.panelCount * kBytePanel;
  int64_t col = 0;
  for (; col + kWidth <= cols; col += kWidth) multiplyByteColumns<Method, Method::kVectors>(strip, col);
  if constexpr (kWidth > kBytePanel) {
    for (; col < cols; col += kBytePanel) multiplyByteColumns<Method, 1>(strip, col);
  }
}

}  // namespace

void multiplyBytes(ByteStrip& strip) {
#if defined(__AVX512F__)
  if (__builtin_cpu_supports("avx512vnni")) return multiplyBytesBy<Dotting>(strip);
#elif defined(__aarch64__)
  if (strip.armDots) return multiplyBytesBy<Dotting>(strip);
#endif
  multiplyBytesBy<Widening>(strip);
}

// The op ByteProduct has the same steps for other back ends.
ByteScale roundToBytes(uint8_t* codes, const float* x, int64_t n) {
  V low = hn::Zero(kF), high = low, fault = low;
  for (int64_t i = 0; i < n; i += kLanes) {
    const V next = i + kLanes <= n ? load(x + i) : loadPart(x + i, n - i);
    low = hn::Min(low, next);
    high = hn::Max(high, next);
    fault = hn::Or(fault, next - next);
  }
  const float least = hn::GetLane(hn::MinOfLanes(kF, low));
  const float step = std::max((maxOf(high) - least) / 254, 0x1p-120F) + sumOf(fault), inverse = 1 / step;
  const float zero = std::isfinite(step) ? std::ceil(-least * inverse) : 0;
  const hn::Rebind<uint8_t, Ints> bytes;
  const auto round = [&](V some) {
    const V code = some * splat(inverse) + splat(zero + 0.5F);
#if defined(__AVX512F__)
    return hn::Vec<decltype(bytes)>{_mm512_cvtepi32_epi8(_mm512_cvttps_epi32(code.raw))};
#else
    return hn::DemoteTo(bytes, hn::ConvertTo(kI, code));
#endif
  };
  int64_t i = 0;
  for (; i + kLanes <= n; i += kLanes) hn::StoreU(round(load(x + i)), bytes, codes + i);
  if (i < n) {
    std::array<uint8_t, kLanes> rest;
    hn::StoreU(round(loadPart(x + i, n - i)), bytes, rest.data());
    std::memcpy(codes + i, rest.data(), n - i);
  }
  return {step, static_cast<int32_t>(zero)};
}

}  // namespace scoria::cpu::SCORIA_ISA
