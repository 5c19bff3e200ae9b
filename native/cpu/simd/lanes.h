#pragma once

#include "cpu/simd/byte_dots.h"

namespace scoria::cpu::SCORIA_ISA {

template <int kCount>
using SomeWords = std::array<Words, kCount>;

// Reads one block of each lane's row. It may read a few bytes past the block.
class Lanes {
 public:
  HWY_INLINE explicit Lanes(const BlockRows& rows) : stride_(rows.stride), triple_(3 * rows.stride) {
    for (size_t i = 0; i < fourths_.size(); ++i) fourths_[i] = rows.first + 4 * i * stride_;
  }

  // The empty asm statements keep GCC from working out, and spilling, an address for every row.
  HWY_INLINE void advance(int64_t bytes) {
    unroll<kLanes / 4>([&](auto i) SCORIA_INLINED {
      fourths_[i] += bytes;
      asm("" : "+r"(fourths_[i]));
    });
  }

  // Words from that byte of the block on.
  template <int kCount>
  HWY_INLINE SomeWords<kCount> words(int at) const {
    SomeWords<kCount> all;
    if constexpr (kCount <= 4) {
      const SomeWords<4> four = sixteenBytes(at);
      unroll<kCount>([&](auto i) SCORIA_INLINED { all[i] = four[i]; });
    }
    unroll<kCount / 8>([&](auto i) SCORIA_INLINED {
      const std::array<SomeWords<4>, 2> eight = twice<16>(at + 32 * i);
      unroll<8>([&](auto j) SCORIA_INLINED { all[8 * i + j] = eight[j / 4][j % 4]; });
    });
    return all;
  }

  // Four words from that byte on, and four from at most 16 bytes further.
  template <int kFurther>
  HWY_INLINE std::array<SomeWords<4>, 2> twice(int at) const {
#ifdef __AVX512F__
    // Loads bound these kernels, so each row's 32 bytes come in one, and permutations pick them apart.
    if constexpr (kFurther % 2 == 0) {
      std::array<SomeWords<4>, 2> picked;
      const std::array<int64_t, 4> rows = rowOffsets();
      unroll<4>([&](auto j) SCORIA_INLINED {
        const auto two = [&](size_t i) SCORIA_INLINED {
          const auto load = [&](size_t k) SCORIA_INLINED {
            return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(fourths_[k] + rows[j] + at));
          };
          return _mm512_inserti64x4(_mm512_castsi256_si512(load(i)), load(i + 1), 1);
        };
        const __m512i low = two(0), high = two(2);
        picked[0][j].raw = _mm512_shuffle_i32x4(low, high, 0x88);
        if constexpr (kFurther == 16) picked[1][j].raw = _mm512_shuffle_i32x4(low, high, 0xdd);
        else picked[1][j].raw = _mm512_permutex2var_epi16(low, _mm512_loadu_si512(kPicks<kFurther>.data()), high);
      });
      return {transposed(picked[0]), transposed(picked[1])};
    }
#endif
    return {sixteenBytes(at), sixteenBytes(at + kFurther)};
  }

 private:
  template <int kByte>
  static constexpr std::array<uint16_t, 32> kPicks = [] {
    std::array<uint16_t, 32> picks{};
    for (int i = 0; i < 32; ++i) picks[i] = i / 8 * 16 + kByte / 2 + i % 8;
    return picks;
  }();

  HWY_INLINE std::array<int64_t, 4> rowOffsets() const {
    int64_t stride = stride_, triple = triple_;
    asm volatile("" : "+r"(stride), "+r"(triple));
    return {0, stride, 2 * stride, triple};
  }

  template <class Tag>
  HWY_INLINE hn::Vec<Tag> gather(Tag tag, size_t first, int64_t at) const {
    if constexpr (hn::MaxLanes(Tag()) == 4) {
      return hn::BitCast(
          tag, hn::LoadU(hn::Repartition<uint8_t, Tag>(), reinterpret_cast<const uint8_t*>(fourths_[first] + at)));
    } else {
      const hn::Half<Tag> half;
      return hn::Combine(tag, gather(half, first + hn::MaxLanes(half) / 4, at), gather(half, first, at));
    }
  }

  HWY_INLINE Words everyFourth(int64_t at) const {
#ifdef __AVX512F__
    // Inserting from memory needs no shuffle unit.
    const auto load = [&](size_t i) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(fourths_[i] + at)); };
    __m512i all = _mm512_castsi128_si512(load(0));
    all = _mm512_mask_broadcast_i32x4(all, 0x00f0, load(1));
    all = _mm512_mask_broadcast_i32x4(all, 0x0f00, load(2));
    return {_mm512_mask_broadcast_i32x4(all, 0xf000, load(3))};
#else
    return gather(kW, 0, at);
#endif
  }

  HWY_INLINE SomeWords<4> sixteenBytes(int at) const {
    const std::array<int64_t, 4> rows = rowOffsets();
    return transposed(
        {everyFourth(at), everyFourth(at + rows[1]), everyFourth(at + rows[2]), everyFourth(at + rows[3])});
  }

  // Within each 128 bits.
  static HWY_INLINE SomeWords<4> transposed(const SomeWords<4>& rows) {
    const hn::Repartition<uint64_t, decltype(kW)> pairs;
    const Words a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    const auto lowAB = hn::BitCast(pairs, hn::InterleaveLower(kW, a, b));
    const auto lowCD = hn::BitCast(pairs, hn::InterleaveLower(kW, c, d));
    const auto highAB = hn::BitCast(pairs, hn::InterleaveUpper(kW, a, b));
    const auto highCD = hn::BitCast(pairs, hn::InterleaveUpper(kW, c, d));
    return {hn::BitCast(kW, hn::InterleaveLower(pairs, lowAB, lowCD)),
            hn::BitCast(kW, hn::InterleaveUpper(pairs, lowAB, lowCD)),
            hn::BitCast(kW, hn::InterleaveLower(pairs, highAB, highCD)),
            hn::BitCast(kW, hn::InterleaveUpper(pairs, highAB, highCD))};
  }

  std::array<const std::byte*, kLanes / 4> fourths_;
  int64_t stride_;
  int64_t triple_;
};

}  // namespace scoria::cpu::SCORIA_ISA
