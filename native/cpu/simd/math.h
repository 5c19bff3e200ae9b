// F32 functions of vectors, right at every special value. Highway's own hold only within limited ranges.
// The polynomials are minimax fits over the reduced ranges.
#pragma once

#include <cmath>
#include <numbers>

#include "cpu/simd/erf_pieces.h"
#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA::math {

inline constexpr float kLn2 = 0.693147182F;
inline constexpr float kLog2E = 1.44269502F;
// ln 2 in two parts, the first short enough to multiply exactly by an exponent.
inline constexpr float kLn2High = 0.693359375F;
inline constexpr float kLn2Low = -2.12194440e-4F;
// Adding this rounds a small float to an integer, which the sum's low bits then hold.
inline constexpr float kRounder = 0x1.8p23F;

#if defined(__FMA__) || defined(__aarch64__)
inline constexpr bool kFusesProducts = true;
#else
inline constexpr bool kFusesProducts = false;
#endif

// c0 + c1 x + c2 x^2 ...
template <class... Rest>
HWY_INLINE V polynomial(V x, float c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) return splat(c0);
  else return hn::MulAdd(polynomial(x, rest...), x, splat(c0));
}

HWY_INLINE VInt bitsOf(V x) { return hn::BitCast(kI, x); }
HWY_INLINE V fromBits(VInt x) { return hn::BitCast(kF, x); }

// Replaces the lanes that a fast form does not cover with the C library's answers.
template <class F>
HWY_NOINLINE V patchLanes(V result, V rare, V x, V y, const F& exact) {
  std::array<float, kLanes> results, flags, xs, ys;
  store(results.data(), result);
  store(flags.data(), rare);
  store(xs.data(), x);
  store(ys.data(), y);
  for (int64_t i = 0; i < kLanes; ++i) {
    if (flags[i] != 0) results[i] = exact(xs[i], ys[i]);
  }
  return load(results.data());
}

template <class Mask, class F>
HWY_INLINE V unlessRare(Mask covered, V result, V x, V y, const F& exact) {
  if (HWY_LIKELY(hn::AllTrue(kF, covered))) return result;
  return patchLanes(result, hn::IfThenZeroElse(covered, splat(1)), x, y, exact);
}

// exp(r) for |r| <= ln(2)/2
HWY_INLINE V expNearZero(V r) {
  return polynomial(r, 1.0F, 1.0F, 0.5F, 0.166665182F, 0.0416662022F, 0.00836896338F, 0.00139506138F);
}

// x * 2^n in two steps, which reach the subnormals and infinity. `rounded` is n + kRounder.
HWY_INLINE V scaleByPower(V x, V rounded) {
  const VInt biased = bitsOf(rounded) - splatInt(std::bit_cast<int32_t>(kRounder) - 254);
  const VInt half = hn::ShiftRight<1>(biased);
  return x * fromBits(hn::ShiftLeft<23>(half)) * fromBits(hn::ShiftLeft<23>(biased - half));
}

HWY_INLINE V reduceForExp(V x, V rounded) {
  const V n = rounded - splat(kRounder);
  return hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
}

#ifdef __AVX512F__
// AVX-512 scales by a power of two in one instruction. Arguments below `least` give zero, and compute no underflow.
HWY_INLINE V expFrom(float least, V x) {
  const V rounded = hn::MulAdd(x, splat(kLog2E), splat(kRounder));
  const V mantissa = expNearZero(reduceForExp(x, rounded));
  const __mmask16 kept = _mm512_cmp_ps_mask(x.raw, splat(least).raw, _CMP_NLT_UQ);
  return V{_mm512_maskz_scalef_ps(kept, mantissa.raw, (rounded - splat(kRounder)).raw)};
}

// The second argument of x86's minimum wins if it is NaN.
HWY_INLINE V exp(V x) { return expFrom(-104, V{_mm512_maskz_min_ps(0xffff, splat(89).raw, x.raw)}); }
HWY_INLINE V expOfNegative(V x) { return expFrom(-87.3F, x); }
#else
HWY_INLINE V exp(V x) {
  // Lanes that underflow are set aside, because computing an underflow is slow on some processors.
  const auto vanishes = x < splat(-104);
  x = hn::IfThenZeroElse(vanishes, hn::IfThenElse(x > splat(89), splat(89), x));
  const V rounded = hn::MulAdd(x, splat(kLog2E), splat(kRounder));
  return hn::IfThenZeroElse(vanishes, scaleByPower(expNearZero(reduceForExp(x, rounded)), rounded));
}

// For x <= 0 or NaN. Results below the normal range are zero.
HWY_INLINE V expOfNegative(V x) {
  const V rounded = hn::MulAdd(x, splat(kLog2E), splat(kRounder + 127));
  const V n = rounded - splat(kRounder + 127);
  const V r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  const auto vanishes = x < splat(-87.3F);
  return hn::IfThenZeroElse(vanishes, expNearZero(r)) *
         hn::IfThenZeroElse(vanishes, fromBits(hn::ShiftLeft<23>(bitsOf(rounded))));
}
#endif

// Splits a positive normal x into 2^exponent * m, with m near 1, and returns log(m).
HWY_INLINE V logOfMantissa(V x, V& exponent) {
  const VInt e = hn::ShiftRight<23>(bitsOf(x) - splatInt(0x3f3504f3));
  exponent = hn::ConvertTo(kF, e);
  const V f = fromBits(bitsOf(x) - hn::ShiftLeft<23>(e)) - splat(1);
  const V s = f / (f + splat(2));
  const V z = s * s;
  // log(m) = 2 atanh(s), and 2s = f - s f, whose leading term is exact.
  return hn::NegMulAdd(s, hn::NegMulAdd(z, polynomial(z, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9), f), f);
}

HWY_INLINE auto isPositiveNormal(V x) { return hn::And(x >= splat(0x1p-126F), x < splat(INFINITY)); }

HWY_INLINE V log(V x) {
  V e;
  const V rest = logOfMantissa(x, e);
  const V result = hn::MulAdd(e, splat(kLn2High), hn::MulAdd(e, splat(kLn2Low), rest));
  return unlessRare(isPositiveNormal(x), result, x, x, [](float a, float) { return std::log(a); });
}

HWY_INLINE V pow(V x, V y) {
  V e;
  const V logarithm = logOfMantissa(x, e) * splat(kLog2E);
  // y's halves each multiply the exponent exactly, so a large x costs no accuracy.
  const V yHigh = fromBits(hn::And(bitsOf(y), splatInt(-4096)));
  const V whole = yHigh * e;
  const V rest = hn::MulAdd(y, logarithm, (y - yHigh) * e);
  const V rounded = (whole + rest) + splat(kRounder);
  const V fraction = (whole - (rounded - splat(kRounder))) + rest;
  const V result = scaleByPower(expNearZero(fraction * splat(kLn2)), rounded);
  const auto zero = hn::And(hn::RebindMask(kF, bitsOf(x) == hn::Zero(kI)), y > hn::Zero(kF));
  const auto moderate = hn::And(hn::Abs(whole + rest) < splat(200), hn::Abs(y) < splat(16));
  return unlessRare(hn::Or(zero, hn::And(isPositiveNormal(x), moderate)), hn::IfThenZeroElse(zero, result), x, y,
                    [](float a, float b) { return std::pow(a, b); });
}

// Nearly always the rounded root, and exact for squares. Below 2^-100 it is rougher, but x times it is zero anyway.
HWY_INLINE V quickRoot(V x) {
#ifdef __AVX512F__
  // One Newton step from a 14-bit estimate leaves the divider free, and takes a quarter of its time.
  const V inverse = hn::ApproximateReciprocalSqrt(x), root = x * inverse;
  const V better = hn::MulAdd(hn::NegMulAdd(root, root, x), inverse * splat(0.5F), root);
  return hn::IfThenElse(hn::Or(x == hn::Zero(kF), x == splat(INFINITY)), x, better);
#else
  return hn::Sqrt(x);
#endif
}

// x^(whole + 1/2), for whole up to 2.
HWY_INLINE V halfPower(V x, int whole) {
  // Unlike their square roots, these powers of -0 and -Inf are +0 and +Inf.
  x = hn::IfThenElse(x == splat(-INFINITY), splat(INFINITY), x + hn::Zero(kF));
  return whole == 0 ? hn::Sqrt(x) : whole == 1 ? quickRoot(x) * x : quickRoot(x) * x * x;
}

HWY_INLINE V sigmoid(V x) {
  const V small = expOfNegative(hn::Or(x, splat(-0.0F)));
  return hn::IfThenElse(x < hn::Zero(kF), small, splat(1)) / (splat(1) + small);
}

HWY_INLINE V tanh(V x) {
  const V a = hn::Abs(x);
  const V z = a * a;
  const V near =
      hn::MulAdd(a * z, polynomial(z, -0.333332837F, 0.133315146F, -0.0537451431F, 0.0206552185F, -0.00572163006F), a);
  const V small = expOfNegative(a * splat(-2));
  return hn::CopySign(hn::IfThenElse(a < splat(0.625F), near, (splat(1) - small) / (splat(1) + small)), x);
}

#ifdef __AVX512F__
// A permutation finds each lane's coefficient among sixteen, and leaves the multipliers free.
HWY_INLINE V erf(V x) {
  const V a{_mm512_maskz_min_ps(0xffff, splat(4).raw, hn::Abs(x).raw)};
  const V rounded = hn::MulAdd(a, splat(kErfPiecesPerUnit), splat(kRounder));
  const V t = hn::MulAdd(a, splat(kErfPiecesPerUnit), splat(kRounder) - rounded);
  const auto term = [&](int k) {
    return V{_mm512_permutexvar_ps(bitsOf(rounded).raw, load(kErfPieces[k].data()).raw)};
  };
  V sum = term(5);
#pragma GCC unroll 5
  for (int k = 4; k >= 0; --k) sum = hn::MulAdd(sum, t, term(k));
  return hn::CopySign(sum, x);
}
#else
HWY_INLINE V erf(V x) {
  const V a = hn::IfThenElse(hn::Abs(x) > splat(4), splat(4), hn::Abs(x));
  const V near = a * polynomial(a * a, 1.12837923F, -0.376126349F, 0.112836942F, -0.0268592704F, 0.00520063424F,
                                -0.00081374374F, 8.34522507e-05F);
  const V logOfTail = polynomial(a, 0.000175880385F, -1.12952089F, -0.633334577F, -0.108294025F, 0.0251286812F,
                                 -0.00417466648F, 0.000435224269F, -2.1162421e-05F);
  return hn::CopySign(hn::IfThenElse(a < splat(0.925F), near, splat(1) - expOfNegative(logOfTail)), x);
}
#endif

// sin(quadrant * pi/2 + r) for |r| <= pi/4
HWY_INLINE V sinInQuadrant(V r, VInt quadrant) {
  const V z = r * r;
  const V sine = r * polynomial(z, 1.0F, -0.166666552F, 0.00833215378F, -0.000195138142F);
  const V cosine = polynomial(z, 1.0F, -0.5F, 0.0416666456F, -0.00138873421F, 2.44352304e-05F);
  const auto odd = hn::RebindMask(kF, hn::TestBit(quadrant, splatInt(1)));
  return hn::Xor(hn::IfThenElse(odd, cosine, sine), fromBits(hn::ShiftLeft<30>(hn::And(quadrant, splatInt(2)))));
}

template <bool kCosine>
HWY_INLINE V sinOrCos(V x) {
  const V a = hn::Abs(x);
  const V rounded = hn::MulAdd(a, splat(0.636619747F), splat(kRounder));
  const V n = rounded - splat(kRounder);
  V r = a;
  // pi/2 in parts whose products with n are exact up to the bound below.
  for (const float part : {0x1.92p0F, 0x1.fb4p-12F, 0x1.444p-24F, 0x1.68c234p-39F})
    r = hn::NegMulAdd(n, splat(part), r);
  V result = sinInQuadrant(r, bitsOf(rounded) + splatInt(kCosine ? 1 : 0));
  if (!kCosine) result = hn::Xor(result, hn::And(x, splat(-0.0F)));
  return unlessRare(a < splat(12000), result, x, x, [](float v, float) { return kCosine ? std::cos(v) : std::sin(v); });
}

// The angle of the point (x, y).
HWY_INLINE V atan2(V y, V x) {
  const V across = hn::Abs(x), up = hn::Abs(y), most = hn::Max(across, up);
  const V t = hn::Min(across, up) / most, z = t * t;
  V angle = hn::MulAdd(t * z,
                       polynomial(z, -0.333331525F, 0.199937731F, -0.142110556F, 0.106660038F, -0.0755221248F,
                                  0.0432118401F, -0.0163679142F, 0.0029206886F),
                       t);
  angle = hn::IfThenElse(up > across, splat(std::numbers::pi_v<float> / 2) - angle, angle);
  angle = hn::IfThenElse(x < hn::Zero(kF), splat(std::numbers::pi_v<float>) - angle, angle);
  return unlessRare(isPositiveNormal(across + up), hn::CopySign(angle, y), y, x,
                    [](float a, float b) { return std::atan2(a, b); });
}

// Exact, with the dividend's sign.
HWY_INLINE V remainder(V a, V b) {
  const V top = hn::Abs(a), bottom = hn::Abs(b), quotient = hn::Trunc(top / bottom);
  // Rounding may leave the quotient one too large. Only a fused product keeps the difference exact.
  const V rest = hn::NegMulAdd(quotient, bottom, top);
  const V result = hn::CopySign(hn::IfThenElse(rest < hn::Zero(kF), rest + bottom, rest), a);
  const auto covered = hn::And(quotient < splat(kFusesProducts ? 0x1p23F : 2), bottom < splat(INFINITY));
  return unlessRare(covered, result, a, b, [](float x, float y) { return std::fmod(x, y); });
}

HWY_INLINE V round(V x) {
  const V whole = hn::Trunc(x);
  return hn::CopySign(hn::Abs(whole) + hn::IfThenElseZero(hn::Abs(x - whole) >= splat(0.5F), splat(1)), x);
}

HWY_INLINE V atLeast(V x, V bound) { return hn::IfThenElse(x < bound, bound, x); }
HWY_INLINE V atMost(V x, V bound) { return hn::IfThenElse(bound < x, bound, x); }

// NaN propagates, and -0 is below +0.
HWY_INLINE V max(V a, V b) {
  const V larger = hn::IfThenElse(a == b, hn::And(a, b), hn::Max(a, b));
  return hn::Or(larger, hn::VecFromMask(kF, hn::Or(hn::IsNaN(a), hn::IsNaN(b))));
}

HWY_INLINE V min(V a, V b) {
  const V smaller = hn::IfThenElse(a == b, hn::Or(a, b), hn::Min(a, b));
  return hn::Or(smaller, hn::VecFromMask(kF, hn::Or(hn::IsNaN(a), hn::IsNaN(b))));
}

}  // namespace scoria::cpu::SCORIA_ISA::math
