// Highway at the one instruction set that this object is compiled for, which SCORIA_ISA names.
#pragma once

#include <hwy/highway.h>

#include "cpu/simd/simd.h"

namespace scoria::cpu::SCORIA_ISA {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Ints = hn::ScalableTag<int32_t>;
using V = hn::Vec<Floats>;
using VInt = hn::Vec<Ints>;
inline constexpr Floats kF;
inline constexpr Ints kI;
inline constexpr int64_t kLanes = hn::MaxLanes(kF);

HWY_INLINE V splat(float x) { return hn::Set(kF, x); }
HWY_INLINE VInt splatInt(int32_t x) { return hn::Set(kI, x); }
HWY_INLINE V load(const float* from) { return hn::LoadU(kF, from); }
HWY_INLINE void store(float* to, V x) { hn::StoreU(x, kF, to); }

HWY_INLINE V load(const Brain* from) {
  const auto bits = hn::LoadU(hn::Rebind<uint16_t, Floats>(), &from->bits);
  return hn::BitCast(kF, hn::ShiftLeft<16>(hn::PromoteTo(kI, bits)));
}

HWY_INLINE V load(const Half* from) {
  // Highway's emulation of this conversion, for SSE, loses Inf and NaN in some versions.
  if constexpr (kLanes >= 8 || HWY_ARCH_ARM_A64) {
    return hn::PromoteTo(
        kF, hn::LoadU(hn::Rebind<hwy::float16_t, Floats>(), reinterpret_cast<const hwy::float16_t*>(from)));
  }
  std::array<float, kLanes> lanes;
  for (int64_t i = 0; i < kLanes; ++i) lanes[i] = widen(from[i]);
  return load(lanes.data());
}

// Only AVX-512's masked moves are both quick and sure not to fault on the lanes left out.
inline constexpr bool kMaskedMoves = kLanes == 16;

// The first n lanes from memory, and `rest` in the others.
template <class T>
HWY_INLINE V loadPart(const T* from, int64_t n, float rest = 0) {
  if constexpr (kMaskedMoves && std::is_same_v<T, float>) {
    const auto mask = hn::FirstN(kF, n);
    return hn::IfThenElse(mask, hn::MaskedLoad(mask, kF, from), splat(rest));
  }
  std::array<float, kLanes> lanes;
  store(lanes.data(), splat(rest));
  for (int64_t i = 0; i < n; ++i) lanes[i] = widen(from[i]);
  return load(lanes.data());
}

HWY_INLINE void storePart(float* to, V x, int64_t n) {
  if constexpr (kMaskedMoves) return hn::BlendedStore(x, hn::FirstN(kF, n), kF, to);
  std::array<float, kLanes> lanes;
  store(lanes.data(), x);
  std::memcpy(to, lanes.data(), n * sizeof(float));
}

// Asks for a line in the second-level cache. The address need not be valid.
HWY_INLINE void prefetch(const void* base, int64_t bytes = 0) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + bytes), 0, 2);
}

// out[i] = f(in[i]...). The tail goes through the same vector code, so a value never depends on its position.
template <class F, class... In>
HWY_INLINE void mapLanes(float* out, int64_t n, const F& f, const In*... in) {
  int64_t i = 0;
#pragma GCC unroll 2
  for (; i + kLanes <= n; i += kLanes) store(out + i, f(load(in + i)...));
  if (i < n) storePart(out + i, f(loadPart(in + i, n - i, 1)...), n - i);
}

HWY_INLINE float sumOf(V x) { return hn::GetLane(hn::SumOfLanes(kF, x)); }
HWY_INLINE float maxOf(V x) { return hn::GetLane(hn::MaxOfLanes(kF, x)); }

// The sum of f(in[i]...), where f of zeros is zero. Four running sums hide the latency of addition.
template <class F, class... In>
HWY_INLINE float sumLanes(int64_t n, const F& f, const In*... in) {
  constexpr int64_t kBlock = 4096;
  V total = hn::Zero(kF);
  for (int64_t i = 0; i < n;) {
    const int64_t end = std::min(n, i + kBlock);
    V a = hn::Zero(kF), b = a, c = a, d = a;
    for (; i + 4 * kLanes <= end; i += 4 * kLanes) {
      a = a + f(load(in + i)...);
      b = b + f(load(in + i + kLanes)...);
      c = c + f(load(in + i + 2 * kLanes)...);
      d = d + f(load(in + i + 3 * kLanes)...);
    }
    for (; i + kLanes <= end; i += kLanes) a = a + f(load(in + i)...);
    if (i < end) b = b + f(loadPart(in + i, end - i)...);
    i = end;
    total = total + ((a + b) + (c + d));
  }
  return sumOf(total);
}

// The parts of the table, each defined in the file of its subject.
Primitive primitiveFor(Code code, DType type);
Primitive floatPrimitiveFor(Code code);
Primitive doublePrimitiveFor(Code code);
void halfPower(void* out, const void* bases, const void* exponents, const void* unused, int64_t n);
Primitive boundFor(bool larger);
Primitive castFor(DType from, DType to);
void runChain(const Link* links, int64_t rows, int64_t cols);
Winograd winograd();
Fold foldFor(Combiner combiner, DType type);
Transfer transferFor(DType dtype);
void (*packFor(DType dtype))(const Packing&);
// Packs words that are dense along the depth, and touches nothing past the last column.
void transposeWords(const Packing& packing);
Multiplier multiplierFor(DType type);
void dots(const Dots& dots, DType bType);
void orderedDots(const Dots& dots, DType bType, int64_t block);
void multiplyBundle(const Bundle& bundle);
RowFunctions rowFunctions();
Sorters sorters();
void philox(const Philox& philox, uint64_t seed, uint64_t counter, void* out, int64_t n);
extern const AttentionLoops kAttentionLoops;
extern const ConvolutionLoops kConvolutionLoops;
extern const LayerLoops kLayerLoops;
void attendPages(const PagedMeeting& meeting, const Share& share);
QuantizedKernels quantizedFor(Format format, bool tiles);

}  // namespace scoria::cpu::SCORIA_ISA
