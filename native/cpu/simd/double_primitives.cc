// The functions of a pointwise program on F64. Highway's hold only within limited ranges, and the C library's serve
// outside them.
#include <hwy/contrib/math/math-inl.h>

#include <cmath>

#include "cpu/simd/vector.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

constexpr hn::ScalableTag<double> kD;
using Doubles = hn::Vec<decltype(kD)>;
constexpr int64_t kDoubleLanes = hn::MaxLanes(kD);

template <class Exact>
Primitive plain(Exact /*function*/) {
  return [](void* out, const void* in, const void*, const void*, int64_t n) {
    for (int64_t i = 0; i < n; ++i) static_cast<double*>(out)[i] = Exact{}(static_cast<const double*>(in)[i]);
  };
}

// Each lane chooses by itself, so a value never depends on its neighbours.
template <class Covers, class Quick, class Exact>
HWY_INLINE Doubles evaluate(Doubles x) {
  const auto covered = Covers{}(x);
  const Doubles quick = Quick{}(hn::IfThenElse(covered, x, hn::Set(kD, 1)));
  if (HWY_LIKELY(hn::AllTrue(kD, covered))) return quick;
  std::array<double, kDoubleLanes> rest;
  hn::StoreU(hn::IfThenZeroElse(covered, x), kD, rest.data());
  for (double& lane : rest) lane = Exact{}(lane);
  return hn::IfThenElse(covered, quick, hn::LoadU(kD, rest.data()));
}

template <class Covers, class Quick, class Exact>
Primitive guarded(Covers /*range*/, Quick /*vector*/, Exact /*scalar*/) {
  return [](void* out, const void* in, const void*, const void*, int64_t n) {
    auto* to = static_cast<double*>(out);
    const auto* from = static_cast<const double*>(in);
    for (; n >= kDoubleLanes; n -= kDoubleLanes, to += kDoubleLanes, from += kDoubleLanes)
      hn::StoreU(evaluate<Covers, Quick, Exact>(hn::LoadU(kD, from)), kD, to);
    if (n == 0) return;
    std::array<double, kDoubleLanes> tail;
    tail.fill(1);
    std::copy_n(from, n, tail.begin());
    hn::StoreU(evaluate<Covers, Quick, Exact>(hn::LoadU(kD, tail.data())), kD, tail.data());
    std::copy_n(tail.begin(), n, to);
  };
}

}  // namespace

Primitive doublePrimitiveFor(Code code) {
  const auto moderate = [](Doubles x) { return hn::Abs(x) < hn::Set(kD, 700); };
  const auto positiveNormal = [](Doubles x) { return hn::And(x >= hn::Set(kD, 0x1p-1022), x < hn::Set(kD, INFINITY)); };
  switch (code) {
    case Code::Floor: return plain([](double x) { return std::floor(x); });
    case Code::Ceil: return plain([](double x) { return std::ceil(x); });
    case Code::Round: return plain([](double x) { return std::round(x); });
    case Code::Sqrt: return plain([](double x) { return std::sqrt(x); });
    case Code::Erf: return plain([](double x) { return std::erf(x); });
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
    default: return nullptr;
  }
}

}  // namespace scoria::cpu::SCORIA_ISA
