// The instructions of a pointwise program on F32, in explicit SIMD.
#include "cpu/simd/math.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

const float* floats(const void* data) { return static_cast<const float*>(data); }

template <class F>
Primitive unary(F /*function*/) {
  return [](void* out, const void* a, const void*, const void*, int64_t n) {
    mapLanes(static_cast<float*>(out), n, F{}, floats(a));
  };
}

template <class F>
Primitive binary(F /*function*/) {
  return [](void* out, const void* a, const void* b, const void*, int64_t n) {
    mapLanes(static_cast<float*>(out), n, F{}, floats(a), floats(b));
  };
}

}  // namespace

void halfPower(void* out, const void* bases, const void* exponents, const void* /*unused*/, int64_t n) {
  const auto power = [whole = static_cast<int>(*floats(exponents))](V x) { return math::halfPower(x, whole); };
  mapLanes(static_cast<float*>(out), n, power, floats(bases));
}

Primitive boundFor(bool larger) {
  return larger ? binary([](V a, V b) { return math::atLeast(a, b); })
                : binary([](V a, V b) { return math::atMost(a, b); });
}

Primitive floatPrimitiveFor(Code code) {
  switch (code) {
    case Code::Neg: return unary([](V x) { return hn::Neg(x); });
    case Code::Abs: return unary([](V x) { return hn::Abs(x); });
    case Code::Floor: return unary([](V x) { return hn::Floor(x); });
    case Code::Ceil: return unary([](V x) { return hn::Ceil(x); });
    case Code::Round: return unary([](V x) { return math::round(x); });
    case Code::Sqrt: return unary([](V x) { return hn::Sqrt(x); });
    case Code::Exp: return unary([](V x) { return math::exp(x); });
    case Code::Log: return unary([](V x) { return math::log(x); });
    case Code::Tanh: return unary([](V x) { return math::tanh(x); });
    case Code::Sigmoid: return unary([](V x) { return math::sigmoid(x); });
    case Code::Erf: return unary([](V x) { return math::erf(x); });
    case Code::Sin: return unary([](V x) { return math::sinOrCos<false>(x); });
    case Code::Cos: return unary([](V x) { return math::sinOrCos<true>(x); });
    case Code::Add: return binary([](V a, V b) { return a + b; });
    case Code::Sub: return binary([](V a, V b) { return a - b; });
    case Code::Mul: return binary([](V a, V b) { return a * b; });
    case Code::Div: return binary([](V a, V b) { return a / b; });
    case Code::Pow: return binary([](V a, V b) { return math::pow(a, b); });
    case Code::Rem: return binary([](V a, V b) { return math::remainder(a, b); });
    case Code::Atan2: return binary([](V a, V b) { return math::atan2(a, b); });
    case Code::Max: return binary([](V a, V b) { return math::max(a, b); });
    case Code::Min: return binary([](V a, V b) { return math::min(a, b); });
    default: return nullptr;
  }
}

}  // namespace scoria::cpu::SCORIA_ISA
