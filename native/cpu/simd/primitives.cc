// The instructions of a pointwise program on any compute type, as plain loops for the compiler to vectorise.
#include <numeric>

#include "cpu/extremes.h"
#include "cpu/simd/independent.h"
#include "cpu/simd/math.h"

namespace scoria::cpu::SCORIA_ISA {
namespace {

template <class T, class F>
Primitive unary(F /*function*/) {
  return [](void* out, const void* a, const void*, const void*, int64_t n) {
    using Result = decltype(F{}(T{}));
    for (int64_t i = 0; i < n; ++i) static_cast<Result*>(out)[i] = F{}(static_cast<const T*>(a)[i]);
  };
}

template <class T, class F>
Primitive binary(F /*function*/) {
  return [](void* out, const void* a, const void* b, const void*, int64_t n) {
    using Result = decltype(F{}(T{}, T{}));
    SCORIA_INDEPENDENT_TURNS
    for (int64_t i = 0; i < n; ++i) {
      static_cast<Result*>(out)[i] = F{}(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]);
    }
  };
}

template <class Word>
void choose(void* out, const void* condition, const void* a, const void* b, int64_t n) {
  SCORIA_INDEPENDENT_TURNS
  for (int64_t i = 0; i < n; ++i) {
    const Word yes = static_cast<const Word*>(a)[i];
    const Word no = static_cast<const Word*>(b)[i];
    static_cast<Word*>(out)[i] = static_cast<const uint32_t*>(condition)[i] != 0 ? yes : no;
  }
}

// Signed integers wrap here: these files are compiled with -fwrapv.
template <class T>
T quotient(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) return ~T{0};
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return -a;
  }
  return a / b;
}

template <class T>
T remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) return std::fmod(a, b);
  else return a - quotient(a, b) * b;
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::pow(base, exponent);
  } else {
    if constexpr (std::is_signed_v<T>) {
      if (exponent < 0) return base != 1 && base != -1 ? 0 : (exponent & 1) != 0 ? base : 1;
    }
    T result = 1;
    for (; exponent != 0; exponent >>= 1, base *= base) result *= (exponent & 1) != 0 ? base : 1;
    return result;
  }
}

template <class T>
T magnitude(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::fabs(x);
  else return x > 0 || std::is_unsigned_v<T> ? x : -x;
}

template <class T>
Primitive arithmetic(Code code) {
  switch (code) {
    case Code::Neg: return unary<T>([](T x) -> T { return -x; });
    case Code::Abs: return unary<T>([](T x) { return magnitude(x); });
    case Code::Sign: return unary<T>([](T x) { return x > 0 ? T{1} : x == x && x != 0 ? static_cast<T>(-1) : x; });
    case Code::Add: return binary<T>([](T a, T b) { return a + b; });
    case Code::Sub: return binary<T>([](T a, T b) { return a - b; });
    case Code::Mul: return binary<T>([](T a, T b) { return a * b; });
    case Code::Div: return binary<T>([](T a, T b) { return quotient(a, b); });
    case Code::Rem: return binary<T>([](T a, T b) { return remainder(a, b); });
    case Code::Pow: return binary<T>([](T a, T b) { return power(a, b); });
    case Code::Max: return binary<T>([](T a, T b) { return larger(a, b); });
    case Code::Min: return binary<T>([](T a, T b) { return smaller(a, b); });
    case Code::Eq: return binary<T>([](T a, T b) -> uint32_t { return a == b; });
    case Code::Ne: return binary<T>([](T a, T b) -> uint32_t { return a != b; });
    case Code::Lt: return binary<T>([](T a, T b) -> uint32_t { return a < b; });
    case Code::Le: return binary<T>([](T a, T b) -> uint32_t { return a <= b; });
    case Code::Select: return sizeof(T) == 4 ? choose<uint32_t> : choose<uint64_t>;
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (code == Code::Atan2) return binary<T>([](T a, T b) { return std::atan2(a, b); });
  } else if (code == Code::And) {
    return binary<T>([](T a, T b) -> T { return a & b; });
  }
  return nullptr;
}

template <class T, class F>
Fold folding(F /*function*/) {
  return [](void* out, const void* in, int64_t rows, int64_t cols) {
    for (int64_t row = 0; row < rows; ++row) {
      const T* x = static_cast<const T*>(in) + row * cols;
      T total = x[0];
      int64_t i = 1;
      // The compiler may not reorder a fold of floats, so this one keeps a total in each lane.
      if constexpr (std::is_floating_point_v<T>) {
        if (constexpr int64_t kStep = 2 * sizeof(V) / sizeof(T); cols >= 2 * kStep) {
          std::array<T, kStep> lanes;
          std::copy_n(x, kStep, lanes.begin());
          for (i = kStep; i + kStep <= cols; i += kStep) {
#pragma GCC unroll 1
            for (int64_t j = 0; j < kStep; ++j) lanes[j] = F{}(lanes[j], x[i + j]);
          }
          total = std::accumulate(lanes.begin() + 1, lanes.end(), lanes[0], F{});
        }
      }
      for (; i < cols; ++i) total = F{}(total, x[i]);
      static_cast<T*>(out)[row] = total;
    }
  };
}

void sumFloats(void* out, const void* in, int64_t rows, int64_t cols) {
  for (int64_t row = 0; row < rows; ++row) {
    static_cast<float*>(out)[row] = sumLanes(
        cols, [](V x) { return x; }, static_cast<const float*>(in) + row * cols);
  }
}

// Exact, with -0 below +0, but slow.
template <bool kLargest>
float extremeOf(const float* x, int64_t n) {
  V best = splat(x[0]);
  for (int64_t i = 0; i < n; i += kLanes) {
    const V next = i + kLanes <= n ? load(x + i) : loadPart(x + i, n - i, x[0]);
    best = kLargest ? math::max(best, next) : math::min(best, next);
  }
  std::array<float, kLanes> lanes;
  store(lanes.data(), best);
  float total = lanes[0];
  for (const float lane : lanes) total = kLargest ? larger(total, lane) : smaller(total, lane);
  return total;
}

// The processor's own maximum serves unless the row has a NaN or the answer is a zero.
template <bool kLargest>
void extremeOfFloats(void* out, const void* in, int64_t rows, int64_t cols) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* x = static_cast<const float*>(in) + row * cols;
    V best = splat(x[0]);
    auto ordered = best == best;
    for (int64_t i = 0; i < cols; i += kLanes) {
      const V next = i + kLanes <= cols ? load(x + i) : loadPart(x + i, cols - i, x[0]);
      best = kLargest ? hn::Max(best, next) : hn::Min(best, next);
      ordered = hn::And(ordered, next == next);
    }
    const float found = hn::GetLane(kLargest ? hn::MaxOfLanes(kF, best) : hn::MinOfLanes(kF, best));
    static_cast<float*>(out)[row] = found != 0 && hn::AllTrue(kF, ordered) ? found : extremeOf<kLargest>(x, cols);
  }
}

}  // namespace

Primitive primitiveFor(Code code, DType type) {
  Primitive found = type == DType::F32   ? floatPrimitiveFor(code)
                    : type == DType::F64 ? doublePrimitiveFor(code)
                                         : nullptr;
  if (found == nullptr) found = visitComputeType(type, [&]<class T>(T) { return arithmetic<T>(code); });
  require(found != nullptr, Status::Internal, "no instruction ", nameOf(code), " on ", type);
  return found;
}

Fold foldFor(Combiner combiner, DType type) {
  if (type == DType::F32 && combiner != Combiner::Mul) {
    return combiner == Combiner::Add   ? sumFloats
           : combiner == Combiner::Max ? extremeOfFloats<true>
                                       : extremeOfFloats<false>;
  }
  return visitComputeType(type, [&]<class T>(T) {
    switch (combiner) {
      case Combiner::Add: return folding<T>([](T a, T b) { return a + b; });
      case Combiner::Mul: return folding<T>([](T a, T b) { return a * b; });
      case Combiner::Max: return folding<T>([](T a, T b) { return larger(a, b); });
      default: return folding<T>([](T a, T b) { return smaller(a, b); });
    }
  });
}

}  // namespace scoria::cpu::SCORIA_ISA
