// The functions of a pointwise program on F64. The vector forms hold only within limited ranges, and the C library's
// serve outside them.
#include "cpu/simd/double_math.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

using doubles::Doubles;
using doubles::kD;
constexpr int64_t kDoubleLanes = hn::MaxLanes(kD);
using DoubleLanes = std::array<double, kDoubleLanes>;

template <class Exact>
Primitive plain(Exact /*function*/) {
  return [](void* out, const void* in, const void*, const void*, int64_t n) {
    for (int64_t i = 0; i < n; ++i) static_cast<double*>(out)[i] = Exact{}(static_cast<const double*>(in)[i]);
  };
}

// Each lane chooses by itself, so a value never depends on its neighbours. The tail takes the same code, padded.
template <class Quick, class Exact>
void mapDoubles(double* to, const double* a, const double* b, int64_t n, const Quick& quick, const Exact& exact) {
  for (; n >= kDoubleLanes; n -= kDoubleLanes, to += kDoubleLanes, a += kDoubleLanes, b += kDoubleLanes) {
    const Doubles x = hn::LoadU(kD, a), y = hn::LoadU(kD, b);
    const doubles::Quick found = quick(x, y);
    hn::StoreU(found.value, kD, to);
    if (HWY_LIKELY(hn::AllTrue(kD, found.covered))) continue;
    DoubleLanes xs, ys, missing;
    hn::StoreU(x, kD, xs.data());
    hn::StoreU(y, kD, ys.data());
    hn::StoreU(hn::IfThenZeroElse(found.covered, doubles::all(1)), kD, missing.data());
    for (int64_t i = 0; i < kDoubleLanes; ++i) {
      if (missing[i] != 0) to[i] = exact(xs[i], ys[i]);
    }
  }
  if (n == 0) return;
  DoubleLanes xs, ys;
  for (int64_t i = 0; i < kDoubleLanes; ++i) {
    xs[i] = i < n ? a[i] : 1;
    ys[i] = i < n ? b[i] : 1;
  }
  mapDoubles(xs.data(), xs.data(), ys.data(), kDoubleLanes, quick, exact);
  std::copy_n(xs.begin(), n, to);
}

template <class Quick, class Exact>
Primitive ofTwo(Quick /*vector*/, Exact /*scalar*/) {
  return [](void* out, const void* a, const void* b, const void*, int64_t n) {
    mapDoubles(static_cast<double*>(out), static_cast<const double*>(a), static_cast<const double*>(b), n, Quick{},
               Exact{});
  };
}

template <class Covers, class Quick, class Exact>
Primitive guarded(Covers /*range*/, Quick /*vector*/, Exact /*scalar*/) {
  return [](void* out, const void* in, const void*, const void*, int64_t n) {
    const auto quick = [](Doubles x, Doubles) {
      const auto covered = Covers{}(x);
      return doubles::Quick{Quick{}(hn::IfThenElse(covered, x, doubles::all(1))), covered};
    };
    const auto* from = static_cast<const double*>(in);
    mapDoubles(static_cast<double*>(out), from, from, n, quick, [](double x, double) { return Exact{}(x); });
  };
}

void erfOfDoubles(void* out, const void* in, const void* /*b*/, const void* /*c*/, int64_t n) {
  static const doubles::Erf erf;
  const auto* from = static_cast<const double*>(in);
  mapDoubles(
      static_cast<double*>(out), from, from, n, [](Doubles x, Doubles) { return erf(x); },
      [](double nan, double) { return nan; });
}

Primitive pairPrimitiveFor(Code code) {
  if (code == Code::Atan2)
    return ofTwo([](Doubles y, Doubles x) { return doubles::atan2(y, x); },
                 [](double y, double x) { return std::atan2(y, x); });
  if constexpr (math::kFusesProducts) {
    if (code == Code::Pow)
      return ofTwo([](Doubles x, Doubles y) { return doubles::pow(x, y); },
                   [](double x, double y) { return std::pow(x, y); });
    if (code == Code::Rem)
      return ofTwo([](Doubles a, Doubles b) { return doubles::remainder(a, b); },
                   [](double a, double b) { return std::fmod(a, b); });
  }
  return nullptr;
}

}  // namespace

Primitive doublePrimitiveFor(Code code) {
  const auto moderate = [](Doubles x) { return hn::Abs(x) < hn::Set(kD, 700); };
  const auto positiveNormal = [](Doubles x) { return doubles::isPositiveNormal(x); };
  switch (code) {
    case Code::Floor: return plain([](double x) { return std::floor(x); });
    case Code::Ceil: return plain([](double x) { return std::ceil(x); });
    case Code::Round: return plain([](double x) { return std::round(x); });
    case Code::Sqrt: return plain([](double x) { return std::sqrt(x); });
    case Code::Erf: return erfOfDoubles;
    case Code::Sin:
      // Highway's loses the sign of -0.
      return guarded(
          moderate, [](Doubles x) { return hn::IfThenElse(x == hn::Zero(kD), x, hn::Sin(kD, x)); },
          [](double x) { return std::sin(x); });
    case Code::Cos:
      return guarded(
          moderate, [](Doubles x) { return hn::Cos(kD, x); }, [](double x) { return std::cos(x); });
    case Code::Exp:
      return guarded(
          moderate, [](Doubles x) { return hn::Exp(kD, x); }, [](double x) { return std::exp(x); });
    case Code::Log:
      return guarded(
          positiveNormal, [](Doubles x) { return hn::Log(kD, x); }, [](double x) { return std::log(x); });
    case Code::Tanh:
      return guarded(
          moderate, [](Doubles x) { return hn::Tanh(kD, x); }, [](double x) { return std::tanh(x); });
    case Code::Sigmoid:
      return guarded(
          moderate, [](Doubles x) { return hn::Set(kD, 1) / (hn::Set(kD, 1) + hn::Exp(kD, hn::Neg(x))); },
          [](double x) { return 1 / (1 + std::exp(-x)); });
    default: return pairPrimitiveFor(code);
  }
}

}  // namespace scoria::cpu::SCORIA_ISA
