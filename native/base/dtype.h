#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace scoria {

// The numbering is shared with Go and with the shaders.
enum class DType : uint8_t { Bool, U8, U16, U32, U64, I8, I16, I32, I64, F16, BF16, F32, F64 };
inline constexpr int kDTypeCount = 13;

constexpr bool isFloat(DType d) { return d >= DType::F16; }
constexpr bool isSigned(DType d) { return d >= DType::I8; }
constexpr bool isInteger(DType d) { return d != DType::Bool && !isFloat(d); }

constexpr int64_t sizeOf(DType d) {
  constexpr std::array<uint8_t, kDTypeCount> sizes{1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return sizes[static_cast<size_t>(d)];
}

constexpr const char* nameOf(DType d) {
  constexpr std::array names{"Bool", "U8", "U16", "U32", "U64", "I8", "I16", "I32", "I64", "F16", "BF16", "F32", "F64"};
  return names[static_cast<size_t>(d)];
}

// The type that holds a value between its load and its store: never narrower than 32 bits.
constexpr DType computeType(DType d) {
  if (sizeOf(d) >= 4) return d;
  if (isFloat(d)) return DType::F32;
  return isSigned(d) ? DType::I32 : DType::U32;
}

}  // namespace scoria
