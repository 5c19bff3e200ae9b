// How each format lays out its block. `unpack` hands the block's pieces, in order, to a function.
#pragma once

#include "cpu/simd/lanes.h"

namespace scoria::cpu::SCORIA_ISA {

// Of each byte, kBits bits from kFrom on, moved to kTo.
template <int kFrom, int kBits, int kTo = 0>
HWY_INLINE Words field(Words x) {
  if constexpr (kFrom > kTo) x = hn::ShiftRight<kFrom - kTo>(x);
  if constexpr (kFrom < kTo) x = hn::ShiftLeft<kTo - kFrom>(x);
  return x & hn::Set(kW, 0x01010101U * (((1U << kBits) - 1) << kTo));
}

// Of each word, kBits bits from kFrom on.
template <int kFrom, int kBits>
HWY_INLINE Words bitsOf(Words x) {
  return hn::ShiftRight<kFrom>(x) & hn::Set(kW, (1U << kBits) - 1);
}

HWY_INLINE V toFloat(Words x) { return hn::ConvertTo(kF, hn::BitCast(kI, x)); }

// The F16 in the low half of each word.
HWY_INLINE V halfOf(Words x) {
  const hn::Rebind<uint16_t, Floats> halves;
#if defined(__AVX2__) || defined(__aarch64__)
  return hn::PromoteTo(kF, hn::BitCast(hn::Rebind<hwy::float16_t, Floats>(), hn::TruncateTo(halves, x)));
#else
  std::array<Half, kLanes> bits;
  hn::StoreU(hn::TruncateTo(halves, x), halves, &bits[0].bits);
  return load(bits.data());
#endif
}

HWY_INLINE V upperHalfOf(Words x) { return halfOf(hn::ShiftRight<16>(x)); }

using Levels = std::array<int8_t, 16>;

// Looks up each byte, which is below 16, and adds the offset.
template <int kOffset>
HWY_INLINE Words levelOf(const Levels& levels, Words codes) {
  const auto table = hn::LoadDup128(kB, reinterpret_cast<const uint8_t*>(levels.data())) + hn::Set(kB, kOffset);
  return hn::BitCast(kW, hn::TableLookupBytes(table, hn::BitCast(kB, codes)));
}

alignas(16) inline constexpr Levels kNonLinear{-127, -104, -83, -65, -49, -35, -22, -10,
                                               1,    13,   25,  38,  53,  69,  89,  113};
// Twice the values of E2M1, whose scale is halved.
alignas(16) inline constexpr Levels kTinyFloats{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// 16 bytes whose low nibbles come before their high ones.
template <class Map>
HWY_INLINE SomeWords<kSteps> nibbles(const SomeWords<4>& packed, const Map& map) {
  SomeWords<kSteps> codes;
  unroll<kSteps>([&](auto i) SCORIA_INLINED { codes[i] = map(field<i / 4 * 4, 4>(packed[i % 4]), i); });
  return codes;
}

HWY_INLINE SomeWords<kSteps> nibbles(const SomeWords<4>& packed) {
  return nibbles(packed, [](Words codes, int) SCORIA_INLINED { return codes; });
}

// Nibbles, each with a fifth bit from a word that has one for each.
HWY_INLINE SomeWords<kSteps> fiveBits(const SomeWords<4>& packed, Words fifths) {
  return nibbles(packed, [&](Words codes, int step) SCORIA_INLINED {
    const Words places = (hn::Iota(kW, 0) & hn::Set(kW, 3)) * hn::Set(kW, 0x04040404U);
    const auto spread = hn::TableLookupBytes(hn::BitCast(kB, fifths), hn::BitCast(kB, places) + hn::Set(kB, step / 2));
    const auto set = hn::TestBit(spread, hn::BitCast(kB, hn::Set(kW, 0x08040201U << (step % 2 * 4))));
    const auto low = hn::BitCast(kB, codes);
    return hn::BitCast(kW, hn::IfThenElse(set, low + hn::Set(kB, 16), low));
  });
}

template <Format>
struct BlockOf;

#define SCORIA_BLOCK(name, ...)                               \
  template <>                                                 \
  struct BlockOf<Format::name> {                              \
    static constexpr Coding kCoding{__VA_ARGS__};             \
    using Unpacked = Piece<kCoding.group, kCoding.affine>;    \
    template <class Take>                                     \
    static void unpack(const Lanes& lanes, const Take& take); \
  };                                                          \
  template <class Take>                                       \
  HWY_INLINE void BlockOf<Format::name>::unpack(const Lanes& lanes, const Take& take)

SCORIA_BLOCK(Q8_0, 32, 8, kByteOffset, false) {
  Unpacked piece{lanes.words<8>(2), {halfOf(lanes.words<1>(0)[0])}};
  unroll<kSteps>([&](auto i)
                     SCORIA_INLINED { piece.codes[i] = piece.codes[i] ^ hn::Set(kW, 0x01010101U * kByteOffset); });
  take(piece);
}

SCORIA_BLOCK(Q4_0, 32, 4, 8, false) {
  const auto [head, packed] = lanes.twice<2>(0);
  take(Unpacked{nibbles(packed), {halfOf(head[0])}});
}

SCORIA_BLOCK(Q4_1, 32, 4, 0, true) {
  const auto [head, packed] = lanes.twice<4>(0);
  take(Unpacked{nibbles(packed), {halfOf(head[0]), upperHalfOf(head[0])}});
}

SCORIA_BLOCK(Q5_0, 32, 5, 16, false) {
  const auto [head, packed] = lanes.twice<6>(0);
  take(Unpacked{fiveBits(packed, hn::ShiftRight<16>(head[0]) | hn::ShiftLeft<16>(head[1])), {halfOf(head[0])}});
}

SCORIA_BLOCK(Q5_1, 32, 5, 0, true) {
  const auto [head, packed] = lanes.twice<8>(0);
  take(Unpacked{fiveBits(packed, head[1]), {halfOf(head[0]), upperHalfOf(head[0])}});
}

SCORIA_BLOCK(IQ4_NL, 32, 8, kByteOffset, false) {
  const auto [head, packed] = lanes.twice<2>(0);
  const auto level = [](Words codes, int) SCORIA_INLINED { return levelOf<kByteOffset>(kNonLinear, codes); };
  take(Unpacked{nibbles(packed, level), {halfOf(head[0])}});
}

SCORIA_BLOCK(MXFP4, 32, 5, 12, false) {
  // The scale is 2^(exponent - 128), which is subnormal below an exponent of 2.
  const Words exponent = bitsOf<0, 8>(lanes.words<1>(0)[0]), one = hn::Set(kW, 1);
  const Words scale = hn::IfThenElse(hn::RebindMask(kW, hn::BitCast(kI, exponent) > splatInt(1)),
                                     hn::ShiftLeft<23>(exponent - one), hn::ShiftLeft<21>(exponent + one));
  const auto level = [](Words codes, int) SCORIA_INLINED { return levelOf<12>(kTinyFloats, codes); };
  take(Unpacked{nibbles(lanes.words<4>(1), level), {hn::BitCast(kF, scale)}});
}

SCORIA_BLOCK(IQ4_XS, 32, 8, kByteOffset, false) {
  const SomeWords<2> head = lanes.words<2>(0);
  const V step = halfOf(head[0]);
  const auto level = [](Words codes, int) SCORIA_INLINED { return levelOf<kByteOffset>(kNonLinear, codes); };
  unroll<8>([&](auto p) SCORIA_INLINED {
    const Words scale = bitsOf<4 * p, 4>(head[1]) | hn::ShiftLeft<4>(bitsOf<16 + 2 * p, 2>(head[0]));
    take(Unpacked{nibbles(lanes.words<4>(8 + 16 * p), level), {step * toFloat(scale - hn::Set(kW, 32))}});
  });
}

SCORIA_BLOCK(Q2_K, 16, 2, 0, true) {
  const SomeWords<4> factors = lanes.words<4>(0);
  const Words steps = lanes.words<1>(80)[0];
  const V step = halfOf(steps), base = hn::Neg(upperHalfOf(steps));
  unroll<2>([&](auto half) SCORIA_INLINED {
    const SomeWords<8> packed = lanes.words<8>(16 + 32 * half);
    unroll<4>([&](auto p) SCORIA_INLINED {
      const Words four = factors[2 * half + p / 2];
      constexpr int kAt = p % 2 * 16;
      Unpacked piece{{},
                     {step * toFloat(bitsOf<kAt, 4>(four)), step * toFloat(bitsOf<kAt + 8, 4>(four)),
                      base * toFloat(bitsOf<kAt + 4, 4>(four)), base * toFloat(bitsOf<kAt + 12, 4>(four))}};
      unroll<kSteps>([&](auto i) SCORIA_INLINED { piece.codes[i] = field<kAt / 8 + p / 2 * 4, 2>(packed[i]); });
      take(piece);
    });
  });
}

SCORIA_BLOCK(Q3_K, 16, 3, 4, false) {
  const SomeWords<4> tail = lanes.words<4>(96);
  const V step = halfOf(tail[3]);
  const SomeWords<8> high = lanes.words<8>(0);
  unroll<2>([&](auto half) SCORIA_INLINED {
    const SomeWords<8> packed = lanes.words<8>(32 + 32 * half);
    unroll<4>([&](auto p) SCORIA_INLINED {
      constexpr int kHalf = decltype(half)::value, kIndex = decltype(p)::value;
      const Words four = field<4 * kHalf, 4>(tail[kIndex / 2]) | field<4 * kHalf + kIndex / 2 * 2, 2, 4>(tail[2]);
      const auto scale = [&](Words code) SCORIA_INLINED { return step * toFloat(code - hn::Set(kW, 32)); };
      Unpacked piece{{}, {scale(bitsOf<kIndex % 2 * 16, 8>(four)), scale(bitsOf<kIndex % 2 * 16 + 8, 8>(four))}};
      unroll<kSteps>([&](auto i) SCORIA_INLINED {
        piece.codes[i] = field<2 * kIndex, 2>(packed[i]) | field<4 * kHalf + kIndex, 1, 2>(high[i]);
      });
      take(piece);
    });
  });
}

// Q4_K and Q5_K: a scale and a base of six bits for each piece, and with five bits a plane of the fifth ones.
template <int kBits, class Take>
HWY_INLINE void unpackSixBitFactors(const Lanes& lanes, const Take& take) {
  const SomeWords<4> head = lanes.words<4>(0);
  const V step = halfOf(head[0]), base = hn::Neg(upperHalfOf(head[0]));
  const SomeWords<2> scales{field<0, 6>(head[1]), field<0, 4>(head[3]) | field<6, 2, 4>(head[1])};
  const SomeWords<2> bases{field<0, 6>(head[2]), field<4, 4>(head[3]) | field<6, 2, 4>(head[2])};
  [[maybe_unused]] const SomeWords<8> fifths = lanes.words<8>(16);
  unroll<4>([&](auto pair) SCORIA_INLINED {
    const SomeWords<8> packed = lanes.words<8>((kBits == 5 ? 48 : 16) + 32 * pair);
    unroll<2>([&](auto nibble) SCORIA_INLINED {
      constexpr int kIndex = 2 * decltype(pair)::value + decltype(nibble)::value, kAt = kIndex % 4 * 8;
      Piece<32, true> piece{
          {}, {step * toFloat(bitsOf<kAt, 8>(scales[kIndex / 4])), base * toFloat(bitsOf<kAt, 8>(bases[kIndex / 4]))}};
      unroll<kSteps>([&](auto i) SCORIA_INLINED {
        piece.codes[i] = field<kIndex % 2 * 4, 4>(packed[i]);
        if constexpr (kBits == 5) piece.codes[i] = piece.codes[i] | field<kIndex, 1, 4>(fifths[i]);
      });
      take(piece);
    });
  });
}

SCORIA_BLOCK(Q4_K, 32, 4, 0, true) { unpackSixBitFactors<4>(lanes, take); }
SCORIA_BLOCK(Q5_K, 32, 5, 0, true) { unpackSixBitFactors<5>(lanes, take); }

SCORIA_BLOCK(Q6_K, 16, 6, 32, false) {
  const SomeWords<4> scales = lanes.words<4>(192);
  const V step = halfOf(lanes.words<1>(208)[0]);
  unroll<2>([&](auto half) SCORIA_INLINED {
    const SomeWords<16> low = lanes.words<16>(64 * half);
    const SomeWords<8> high = lanes.words<8>(128 + 32 * half);
    unroll<4>([&](auto p) SCORIA_INLINED {
      constexpr int kIndex = decltype(p)::value;
      const VInt four = hn::BitCast(kI, scales[2 * half + kIndex / 2]);
      const auto scale = [&](VInt top) SCORIA_INLINED { return step * hn::ConvertTo(kF, hn::ShiftRight<24>(top)); };
      Unpacked piece{
          {}, {scale(hn::ShiftLeft<24 - kIndex % 2 * 16>(four)), scale(hn::ShiftLeft<16 - kIndex % 2 * 16>(four))}};
      unroll<kSteps>([&](auto i) SCORIA_INLINED {
        piece.codes[i] = field<kIndex / 2 * 4, 4>(low[kIndex % 2 * 8 + i]) | field<2 * kIndex, 2, 4>(high[i]);
      });
      take(piece);
    });
  });
}

#undef SCORIA_BLOCK

}  // namespace scoria::cpu::SCORIA_ISA
