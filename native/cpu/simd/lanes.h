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
    unroll<(kCount + 3) / 4>([&](auto i) SCORIA_INLINED {
      const SomeWords<4> four = transposed(at + 16 * i);
      unroll<std::min(kCount, 4)>([&](auto j) SCORIA_INLINED { all[4 * i + j] = four[j]; });
    });
    return all;
  }

 private:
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

  HWY_INLINE SomeWords<4> transposed(int at) const {
    int64_t stride = stride_, triple = triple_;
    asm volatile("" : "+r"(stride), "+r"(triple));
    const hn::Repartition<uint64_t, decltype(kW)> pairs;
    const Words a = everyFourth(at), b = everyFourth(at + stride);
    const Words c = everyFourth(at + 2 * stride), d = everyFourth(at + triple);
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
