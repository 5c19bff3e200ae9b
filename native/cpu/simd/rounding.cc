// Rounds rows to 8 bits. A vector's worth of pieces go together, so that their scales and sums each take one lane.
#include "cpu/simd/byte_dots.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr int kRoundedVectors = kPiece / kLanes;

// Lane i of the result folds all the lanes of vector i, or from `count` on of an earlier one.
template <int kCount = kLanes, class Vector, class F>
HWY_INLINE VInt foldEach(int64_t first, int64_t count, const Vector& vector, const F& f) {
  if constexpr (kCount == 1) {
    return vector(first);
  } else {
    const VInt low = foldEach<kCount / 2>(first, count, vector, f);
    const VInt high = first + kCount / 2 < count ? foldEach<kCount / 2>(first + kCount / 2, count, vector, f) : low;
    return f(hn::ConcatEven(kI, high, low), hn::ConcatOdd(kI, high, low));
  }
}

// Highway also mends the lanes that overflow, and no row that has one is used.
HWY_INLINE VInt nearest(V x) {
#if defined(__AVX512F__)
  return {_mm512_cvtps_epi32(x.raw)};
#elif defined(__AVX2__)
  return {_mm256_cvtps_epi32(x.raw)};
#else
  return hn::NearestInt(x);
#endif
}

HWY_INLINE void storeCodes(int8_t* to, const std::array<VInt, kRoundedVectors>& codes) {
#if defined(__AVX512F__)
  const __m512i words = _mm512_packs_epi32(codes[0].raw, codes[1].raw);
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 0, 0, 0, 0, 0, 0, 0, 0);
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                      _mm512_castsi512_si256(_mm512_permutexvar_epi32(order, _mm512_packs_epi16(words, words))));
#elif defined(__AVX2__)
  const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(codes[0].raw, codes[1].raw),
                                           _mm256_packs_epi32(codes[2].raw, codes[3].raw));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                      _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
#else
  const hn::Rebind<int8_t, Ints> bytes;
  for (int v = 0; v < kRoundedVectors; ++v) hn::StoreU(hn::DemoteTo(bytes, codes[v]), bytes, to + v * kLanes);
#endif
}

bool roundPieces(Rounded* out, const float* x, int64_t count, const Coding& coding) {
  // Magnitudes are in the order of their bits, with NaN on top.
  const auto magnitudesOf = [&](int64_t piece) SCORIA_INLINED {
    const auto bitsAt = [&](int v) { return hn::BitCast(kI, hn::Abs(load(x + piece * kPiece + v * kLanes))); };
    VInt most = bitsAt(0);
    for (int v = 1; v < kRoundedVectors; ++v) most = hn::Max(most, bitsAt(v));
    return most;
  };
  const VInt largest = foldEach(0, count, magnitudesOf, [](VInt a, VInt b) { return hn::Max(a, b); });
  const VInt least = hn::BitCast(kI, splat(0x1p-100F)), most = hn::BitCast(kI, splat(0x1p100F));
  const auto empty = largest == hn::Zero(kI);
  if (!hn::AllFalse(kI, hn::Or(hn::AndNot(empty, largest < least), largest > most))) return false;
  const V top = hn::BitCast(kF, hn::Max(largest, least));
  const V scale = hn::IfThenZeroElse(hn::RebindMask(kF, empty), top * splat(1.0F / 127));
  std::array<float, kLanes> scales, factors;
  store(scales.data(), scale);
  store(factors.data(), splat(127) / top);

  // The two halves' sums share one reduction.
  const int shift = coding.group < kPiece ? 16 : 0;
  const auto roundPiece = [&](int64_t piece) SCORIA_INLINED {
    std::array<VInt, kRoundedVectors> codes;
    for (int v = 0; v < kRoundedVectors; ++v)
      codes[v] = nearest(load(x + piece * kPiece + v * kLanes) * splat(factors[piece]));
    storeCodes(out[piece].codes.data(), codes);
    VInt low = codes[0], high = codes[kRoundedVectors / 2];
    for (int v = 1; v < kRoundedVectors / 2; ++v) low = low + codes[v], high = high + codes[kRoundedVectors / 2 + v];
    return low + hn::ShiftLeftSame(high, shift);
  };
  const VInt both = foldEach(0, count, roundPiece, [](VInt a, VInt b) { return a + b; });
  const VInt first = hn::ShiftRight<16>(hn::ShiftLeft<16>(both));
  std::array<std::array<uint32_t, kLanes>, 2> terms;
  unroll<2>([&](auto group) {
    const VInt sum = group == 0 ? first : hn::ShiftRight<16>(both - first);
    const Words term = coding.affine ? hn::BitCast(kW, scale * hn::ConvertTo(kF, sum))
                                     : hn::BitCast(kW, sum * splatInt(-coding.offset));
    hn::StoreU(term, kW, terms[group].data());
  });
  for (int64_t piece = 0; piece < count; ++piece) {
    out[piece].scale = scales[piece];
    out[piece].terms = {terms[0][piece], terms[1][piece]};
  }
  return true;
}

}  // namespace

bool roundRow(std::byte* rounded, const float* x, int64_t pieces, const Coding& coding) {
  auto* out = reinterpret_cast<Rounded*>(rounded);
  for (int64_t first = 0; first < pieces; first += kLanes) {
    if (!roundPieces(out + first, x + first * kPiece, std::min(pieces - first, kLanes), coding)) return false;
  }
  return true;
}

}  // namespace scoria::cpu::SCORIA_ISA
