// The C++ type behind each dtype, and the rules for converting one element.
#pragma once

#include <bit>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/dtype.h"

namespace scoria {

// Any byte but zero is true, so bytes from a file cannot make an invalid bool.
struct Boolean {
  uint8_t byte;
};
struct Half {
  uint16_t bits;
};
struct Brain {
  uint16_t bits;
};

// Calls f with a value of the dtype's C++ type.
template <class F>
decltype(auto) visitDType(DType d, F&& f) {
  switch (d) {
    case DType::Bool: return f(Boolean{});
    case DType::U8: return f(uint8_t{});
    case DType::U16: return f(uint16_t{});
    case DType::U32: return f(uint32_t{});
    case DType::U64: return f(uint64_t{});
    case DType::I8: return f(int8_t{});
    case DType::I16: return f(int16_t{});
    case DType::I32: return f(int32_t{});
    case DType::I64: return f(int64_t{});
    case DType::F16: return f(Half{});
    case DType::BF16: return f(Brain{});
    case DType::F32: return f(float{});
    default: return f(double{});
  }
}

template <class F>
decltype(auto) visitComputeType(DType d, F&& f) {
  switch (computeType(d)) {
    case DType::U32: return f(uint32_t{});
    case DType::U64: return f(uint64_t{});
    case DType::I32: return f(int32_t{});
    case DType::I64: return f(int64_t{});
    case DType::F32: return f(float{});
    default: return f(double{});
  }
}

// The half conversions choose between finished results, without branches, so that loops over them vectorise.
inline float halfToFloat(uint16_t half) {
  const uint32_t rest = (half & 0x7fffU) << 13;
  const uint32_t finite = std::bit_cast<uint32_t>(std::bit_cast<float>(rest) * 0x1p112F);
  const uint32_t special = rest >= 0x0f800000U ? 0x7f800000U : 0U;
  return std::bit_cast<float>(finite | special | (half & 0x8000U) << 16);
}

inline uint16_t floatToHalf(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t size = bits & 0x7fffffffU;
  const uint32_t normal = (size - 0x38000000U + 0xfffU + (size >> 13 & 1)) >> 13;
  // Adding one half lines the mantissa up with the subnormal grid, and rounds to it.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(size) + 0.5F) - 0x3f000000U;
  const uint32_t huge = size > 0x7f800000U ? 0x7e00U : 0x7c00U;
  const uint32_t finite = size < 0x38800000U ? subnormal : normal;
  return static_cast<uint16_t>((size >= 0x47800000U ? huge : finite) | (bits >> 16 & 0x8000U));
}

inline uint16_t floatToBrain(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool nan = (bits & 0x7fffffffU) > 0x7f800000U;
  return static_cast<uint16_t>((nan ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16 & 1)) >> 16);
}

// Rounds to odd, so that a second rounding to a 16-bit float gives what a single one would.
inline float toFloatSticky(double value) {
  const auto nearest = static_cast<float>(value);
  const auto bits = std::bit_cast<uint32_t>(nearest);
  if (static_cast<double>(nearest) == value || value != value || (bits & 1) != 0) return nearest;
  const bool grew = value > 0 ? nearest > value : nearest < value;
  return std::bit_cast<float>(grew ? bits - 1 : bits + 1);
}

// A stored element as its compute type.
template <class T>
auto widen(T x) {
  if constexpr (std::is_same_v<T, Boolean>) return static_cast<uint32_t>(x.byte != 0);
  else if constexpr (std::is_same_v<T, Half>) return halfToFloat(x.bits);
  else if constexpr (std::is_same_v<T, Brain>) return std::bit_cast<float>(static_cast<uint32_t>(x.bits) << 16);
  else if constexpr (sizeof(T) >= 4) return x;
  else return static_cast<std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>>(x);
}

template <class T>
using Wide = decltype(widen(T{}));

// Floats round to nearest, floats to integers truncate and saturate (NaN gives 0), and integers wrap.
template <class To, class From>
To convert(From x) {
  if constexpr (std::is_same_v<To, Boolean>) {
    return Boolean{static_cast<uint8_t>(x != 0)};
  } else if constexpr (std::is_same_v<To, Half> || std::is_same_v<To, Brain>) {
    float single = 0;
    if constexpr (std::is_same_v<From, double>) single = toFloatSticky(x);
    else single = static_cast<float>(x);
    return To{std::is_same_v<To, Half> ? floatToHalf(single) : floatToBrain(single)};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    return x == x ? static_cast<To>(x) : To{0};
  } else {
    return static_cast<To>(x);
  }
}

// A value of a compute type, in the low bytes of a word.
template <class T>
uint64_t toBits(T value) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

// The number converted to the dtype, then held in that dtype's compute type.
inline uint64_t scalarBits(DType d, double value) {
  return visitDType(d, [&]<class T>(T) { return toBits(widen(convert<T>(value))); });
}

}  // namespace scoria
