#pragma once

#include "cpu/simd/attention.h"
#include "cpu/simd/math.h"

namespace scoria::cpu::SCORIA_ISA {

// kPeakWeight * exp(x), for x <= 0 or NaN. Zero stands for what would be subnormal.
HWY_INLINE V weightOf(V x) {
#ifdef __AVX512F__
  // The scaling instruction rounds its exponent down, which leaves 2^f for f in [0, 1).
  const V t = x * splat(math::kLog2E);
  const V f{_mm512_reduce_ps(t.raw, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)};
  constexpr float kTop = kPeakWeight;
  const V power = math::polynomial(f, kTop, kTop * 0.693151312F, kTop * 0.24016445F, kTop * 0.0557999131F,
                                   kTop * 0.00901703025F, kTop * 0.00186713013F);
  return V{_mm512_maskz_scalef_ps(_mm512_cmp_ps_mask(x.raw, splat(-81).raw, _CMP_NLT_UQ), power.raw, t.raw)};
#else
  return hn::IfThenZeroElse(x < splat(-81), math::expOfNegative(x)) * splat(kPeakWeight);
#endif
}

}  // namespace scoria::cpu::SCORIA_ISA
