// Sums of products of bytes, four to a lane, and what turns them into floats.
#pragma once

#include "cpu/simd/quantized.h"
#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {

using Words = hn::Vec<hn::ScalableTag<uint32_t>>;
inline constexpr hn::ScalableTag<uint32_t> kW;
inline constexpr hn::ScalableTag<uint8_t> kB;

#if defined(__AVX2__) || defined(__aarch64__)
inline constexpr bool kHasByteDots = true;
#else
inline constexpr bool kHasByteDots = false;
#endif
// VNNI wants one side unsigned. Elsewhere, codes of 8 bits stay signed.
inline constexpr int kByteOffset = kLanes == 16 ? 128 : 0;

inline constexpr int kSteps = kPiece / 4;

// Calls f with each index below kCount, as a constant.
template <int kCount, class F>
HWY_INLINE void unroll(const F& f) {
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) __attribute__((always_inline)) {
    (f(std::integral_constant<int, kIndex>()), ...);
  }
  (std::make_integer_sequence<int, kCount>());
}
#define SCORIA_INLINED __attribute__((always_inline))

// A piece of each lane's row, unpacked. A panel is an array of these.
template <int kGroup, bool kAffine>
struct Piece {
  static constexpr int kGroups = kPiece / kGroup;
  std::array<Words, kSteps> codes;
  std::array<V, (kAffine ? 2 : 1) * kGroups> factors;  // the scales, then the bases
};

// The integer sum of one group. The weights' codes have that many bits.
template <int kBits, int kGroupSteps>
class ByteSum {
 public:
  HWY_INLINE void start(uint32_t term) { total_ = hn::Set(kI, static_cast<int32_t>(term)); }

  template <int kStep>
  HWY_INLINE void add([[maybe_unused]] Words weights, [[maybe_unused]] Words x) {
#if defined(__AVX512F__)
    asm("vpdpbusd %2, %1, %0" : "+v"(total_.raw) : "v"(weights.raw), "v"(x.raw));
#elif defined(__AVX2__)
    // Narrow codes leave room to add several steps in 16 bits. Full ones would saturate unless their sign moves to x.
    constexpr int kRun = kBits == 8 ? 1 : std::min(128 >> kBits, kGroupSteps);
    const __m256i pairs = kBits == 8
                              ? _mm256_maddubs_epi16(_mm256_abs_epi8(weights.raw), _mm256_sign_epi8(x.raw, weights.raw))
                              : _mm256_maddubs_epi16(weights.raw, x.raw);
    run_.raw = kStep % kRun == 0 ? pairs : _mm256_add_epi16(run_.raw, pairs);
    if (kStep % kRun == kRun - 1) total_ = total_ + VInt{_mm256_madd_epi16(run_.raw, _mm256_set1_epi16(1))};
    // Without this GCC reorders the additions into a tree, and spills it.
    asm volatile("" : "+x"(kStep % kRun == kRun - 1 ? total_.raw : run_.raw));
#elif defined(__aarch64__)
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(total_.raw) : "w"(weights.raw), "w"(x.raw));
#endif
  }

  HWY_INLINE VInt total() const { return total_; }

 private:
  VInt total_;
  VInt run_;
};

// Fetches weights that are read once. On AMD they can then pass through without pushing all else out of the caches,
// while Intel's cores would drop such lines before their turn.
class WeightStream {
 public:
  HWY_INLINE explicit WeightStream(const std::byte* start) : at_(start) {}

  template <int64_t kBytes>
  HWY_INLINE void fetch() {
    constexpr int kLines = (kBytes + 63) / 64;
    if (passes_) unroll<kLines>([&](auto line) SCORIA_INLINED { __builtin_prefetch(at_ + 64 * line, 0, 0); });
    else unroll<kLines>([&](auto line) SCORIA_INLINED { prefetch(at_, 64 * line); });
    at_ += kBytes;
  }

 private:
  const std::byte* at_;
#ifdef __x86_64__
  const bool passes_ = __builtin_cpu_is("amd");
#else
  const bool passes_ = false;
#endif
};

HWY_INLINE Words codesOf(const Rounded& x, int step) {
  uint32_t four = 0;
  std::memcpy(&four, x.codes.data() + 4 * step, sizeof four);
  return hn::Set(kW, four);
}

// Adds a group's integer sum to a result.
template <int kGroup, bool kAffine>
HWY_INLINE V addGroup(V sum, VInt total, const Piece<kGroup, kAffine>& piece, const Rounded& x, int group) {
  sum = hn::MulAdd(hn::ConvertTo(kF, total), piece.factors[group] * splat(x.scale), sum);
  if constexpr (kAffine)
    sum = hn::MulAdd(piece.factors[piece.kGroups + group], splat(std::bit_cast<float>(x.terms[group])), sum);
  return sum;
}

using BrainPiece = std::array<Brain, kPiece>;
// Each lane has two neighbouring depths of its row.
using BrainPanelPiece = std::array<Words, kPiece / 2>;

bool roundRow(std::byte* rounded, const float* x, int64_t pieces, const Coding& coding);
QuantizedKernels::Strips stripsFor(const Coding& coding);
QuantizedKernels brainDots();
// Rounds rows to BF16 if the processor then multiplies faster. With `tiles`, useTiles must follow.
QuantizedKernels brainStrips(bool tiles);
void useTiles(QuantizedKernels& kernels, Format format);

}  // namespace scoria::cpu::SCORIA_ISA
