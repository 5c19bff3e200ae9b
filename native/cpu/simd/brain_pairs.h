// The instructions of AVX-512 BF16, which the compiler's flags do not offer.
#pragma once

#include "cpu/simd/byte_dots.h"

#ifdef __AVX512F__
namespace scoria::cpu::SCORIA_ISA {

// Each lane holds two BF16 numbers, and both their products are added.
HWY_INLINE void addPairs(V& sum, Words a, Words b) {
  asm volatile("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
}

// The floats of both as BF16, one vector after the other.
HWY_INLINE __m512i roundBoth(__m512 low, __m512 high) {
  __m512i joined;
  asm("vcvtne2ps2bf16 %2, %1, %0" : "=v"(joined) : "v"(high), "v"(low));
  return joined;
}

}  // namespace scoria::cpu::SCORIA_ISA
#endif
