#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace scoria {

// Each dtype's name and bytes. Go's list and the shaders' are generated from this one.
// clang-format off
#define SCORIA_DTYPES(X) \
  X(Bool, 1) X(U8, 1) X(U16, 2) X(U32, 4) X(U64, 8) X(I8, 1) X(I16, 2) X(I32, 4) X(I64, 8) \
  X(F16, 2) X(BF16, 2) X(F32, 4) X(F64, 8)
// clang-format on

#define X(name, bytes) name,
enum class DType : uint8_t { SCORIA_DTYPES(X) };
#undef X
#define X(name, bytes) #name,
inline constexpr std::array kDTypeNames{SCORIA_DTYPES(X)};
#undef X
inline constexpr int kDTypeCount = kDTypeNames.size();
#define X(name, bytes) bytes,
inline constexpr std::array<uint8_t, kDTypeCount> kDTypeSizes{SCORIA_DTYPES(X)};
#undef X

constexpr bool isFloat(DType d) { return d >= DType::F16; }
constexpr bool isSigned(DType d) { return d >= DType::I8; }
constexpr bool isInteger(DType d) { return d != DType::Bool && !isFloat(d); }

constexpr int64_t sizeOf(DType d) { return kDTypeSizes[static_cast<size_t>(d)]; }
constexpr const char* nameOf(DType d) { return kDTypeNames[static_cast<size_t>(d)]; }

// The type that holds a value between its load and its store: never narrower than 32 bits.
constexpr DType computeType(DType d) {
  if (sizeOf(d) >= 4) return d;
  if (isFloat(d)) return DType::F32;
  return isSigned(d) ? DType::I32 : DType::U32;
}

}  // namespace scoria
