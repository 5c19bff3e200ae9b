// F64 functions that Highway lacks. Each says which lanes it covers, and the C library serves the others.
#pragma once

#include <hwy/contrib/math/math-inl.h>

#include "cpu/simd/math.h"

namespace scoria::cpu::SCORIA_ISA::doubles {

inline constexpr hn::ScalableTag<double> kD;
inline constexpr hn::ScalableTag<int64_t> kL;
using Doubles = hn::Vec<decltype(kD)>;
using Covered = hn::Mask<decltype(kD)>;

struct Quick {
  Doubles value;
  Covered covered;
};

// Adding this rounds a small double to an integer, which the sum's low bits then hold.
inline constexpr double kRounder = 0x1.8p52;

HWY_INLINE Doubles all(double x) { return hn::Set(kD, x); }
HWY_INLINE auto bitsOf(Doubles x) { return hn::BitCast(kL, x); }
HWY_INLINE auto wholeOf(Doubles rounded) { return bitsOf(rounded) - bitsOf(all(kRounder)); }
HWY_INLINE Covered isPositiveNormal(Doubles x) { return hn::And(x >= all(0x1p-1022), x < all(INFINITY)); }

// The sum of term(k) x^k for k below kCount.
template <int kCount, class Term>
HWY_INLINE Doubles series(Doubles x, Term term) {
  constexpr auto kTerms = [] {
    std::array<double, kCount> terms{};
    for (int k = 0; k < kCount; ++k) terms[k] = Term{}(k);
    return terms;
  }();
  Doubles sum = all(term(kCount - 1));
#pragma GCC unroll 16
  for (int k = kCount - 2; k >= 0; --k) sum = hn::MulAdd(sum, x, all(kTerms[k]));
  return sum;
}

// Taylor's series about the nearest of a table's points.
class Erf {
 public:
  Erf() {
    for (int i = 0; i < kPoints; ++i) {
      const double x = i / kPerUnit;
      values_[i] = std::erf(x);
      slopes_[i] = 2 * std::numbers::inv_sqrtpi * std::exp(-x * x);
    }
  }

  HWY_INLINE Quick operator()(Doubles x) const {
    const Doubles a = hn::IfThenElse(hn::Abs(x) < all(kFlat), hn::Abs(x), all(kFlat));
    const Doubles rounded = hn::MulAdd(a, all(kPerUnit), all(kRounder));
    const Doubles point = (rounded - all(kRounder)) * all(1 / kPerUnit), d = a - point;
    // Each term follows from the two before it, since erf'' = -2x erf'.
    const Doubles pointD = point * d, dd = d * d;
    Doubles before = d, term = hn::Neg(pointD * d), rest = term;
#pragma GCC unroll 8
    for (int k = 1; k <= 5; ++k) {
      const Doubles next =
          hn::MulAdd(pointD * all(-2.0 / (k + 2)), term, dd * all(-2.0 * k / ((k + 1) * (k + 2))) * before);
      before = term;
      term = next;
      rest = rest + term;
    }
    const Doubles slope = hn::GatherIndex(kD, slopes_.data(), wholeOf(rounded));
    return {hn::CopySign(hn::MulAdd(slope, d + rest, hn::GatherIndex(kD, values_.data(), wholeOf(rounded))), x),
            x == x};
  }

 private:
  static constexpr double kPerUnit = 128;
  static constexpr int kFlat = 6;  // from here on, erf rounds to 1
  static constexpr int kPoints = kFlat * static_cast<int>(kPerUnit) + 1;
  std::array<double, kPoints> values_;
  std::array<double, kPoints> slopes_;
};

// A number held as the sum of two, where `low` is far the smaller.
struct Long {
  Doubles high;
  Doubles low;
};

// Exact, if a is 0 or at least as large as b.
HWY_INLINE Long add(Doubles a, Doubles b) {
  const Doubles sum = a + b;
  return {sum, (a - sum) + b};
}

// The error before the last rounding is under half an ulp, so that a power which a double can hold comes out exact.
// That needs fused products.
HWY_INLINE Quick pow(Doubles x, Doubles y) {
  constexpr double kLn2High = 0x1.62e42fee00000p-1, kLn2Low = 0x1.a39ef35793c76p-33;
  const Doubles base = hn::Abs(x);
  const auto exponent = hn::ShiftRight<52>(bitsOf(base) - bitsOf(all(std::numbers::sqrt2 / 2)));
  const Doubles e = hn::BitCast(kD, exponent + bitsOf(all(kRounder))) - all(kRounder);
  const Doubles f = hn::BitCast(kD, bitsOf(base) - hn::ShiftLeft<52>(exponent)) - all(1);

  // log(1 + f) = 2 atanh(s), where s = f / (2 + f).
  const Long divisor = add(all(2), f);
  const Doubles inverse = all(1) / divisor.high, s = f * inverse, z = s * s;
  const Doubles sLow = hn::NegMulAdd(s, divisor.low, hn::NegMulAdd(s, divisor.high, f)) * inverse;
  const Doubles tail = s * z * series<11>(z, [](int k) { return 2.0 / (2 * k + 3); });
  const Long lead = add(e * all(kLn2High), s + s), log = add(lead.high, tail);
  const Doubles low = hn::MulAdd(e, all(kLn2Low), hn::MulAdd(sLow + sLow, all(1) + z, lead.low + log.low));

  const Doubles power = y * log.high, rounded = hn::MulAdd(power, all(std::numbers::log2e), all(kRounder));
  const Doubles n = rounded - all(kRounder);
  const Doubles first = hn::NegMulAdd(n, all(kLn2High), power);
  const Doubles second = hn::NegMulAdd(n, all(kLn2Low), hn::MulAdd(y, low, hn::MulSub(y, log.high, power)));
  const Long r = add(first, second), linear = add(all(1), r.high);
  const Doubles curve = r.high * r.high * series<13>(r.high, [](int k) {
                          double factorial = 1;
                          for (int i = 2; i <= k + 2; ++i) factorial *= i;
                          return 1 / factorial;
                        });
  const Doubles mantissa = linear.high + (curve + hn::MulAdd(r.low, linear.high + curve, linear.low));
  const Doubles size = hn::BitCast(kD, bitsOf(mantissa) + hn::ShiftLeft<52>(wholeOf(rounded)));

  const Doubles half = y * all(0.5);
  const Covered even = hn::Floor(half) == half;
  const Covered accurate = hn::And(hn::Abs(power) < all(700), hn::Abs(y * tail) < all(0.05));
  const Covered real = hn::And(isPositiveNormal(base), hn::Or(x > all(0), hn::Floor(y) == y));
  return {hn::IfThenElse(even, size, hn::CopySign(size, x)), hn::And(accurate, real)};
}

// The angle of the point (x, y).
HWY_INLINE Quick atan2(Doubles y, Doubles x) {
  const Doubles across = hn::Abs(x), up = hn::Abs(y);
  Doubles angle = hn::Atan(kD, hn::Min(across, up) / hn::Max(across, up));
  angle = hn::IfThenElse(up > across, all(std::numbers::pi / 2) - angle, angle);
  angle = hn::IfThenElse(x < all(0), all(std::numbers::pi) - angle, angle);
  return {hn::CopySign(angle, y), isPositiveNormal(across + up)};
}

// Exact, with the dividend's sign. Rounding may leave the quotient one too large. It needs fused products.
HWY_INLINE Quick remainder(Doubles a, Doubles b) {
  const Doubles top = hn::Abs(a), bottom = hn::Abs(b), quotient = hn::Trunc(top / bottom);
  const Doubles rest = hn::NegMulAdd(quotient, bottom, top);
  return {hn::CopySign(hn::IfThenElse(rest < all(0), rest + bottom, rest), a),
          hn::And(quotient < all(0x1p52), bottom < all(INFINITY))};
}

}  // namespace scoria::cpu::SCORIA_ISA::doubles
