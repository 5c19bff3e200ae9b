// The inner loop of the exact product of unsigned bytes and signed ones.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "cpu/coming_bytes.h"

namespace scoria::cpu {

// A panel has four neighbouring depths of each of its columns in turn, and then the next four.
inline constexpr int64_t kBytePanel = 16;
inline constexpr int64_t kByteRows = 6;
inline constexpr int kMostByteTerms = 3;

// A few rows times some panels.
struct ByteStrip {
  struct Term {
    std::array<int32_t, kByteRows> ofRows;
    const int32_t* ofCols;
  };

  std::array<const uint8_t*, kByteRows> rows;
  int64_t rowCount;
  std::span<const int64_t> runs;  // where a row's dense runs begin
  int64_t runLength;              // a multiple of four
  const int8_t* panels;
  int64_t panelPitch;
  int64_t panelCount;
  std::array<Term, kMostByteTerms> terms;  // whose products are taken from the sums
  int termCount;
  bool scales;  // the sums become floats, times the product of their row's scale and their column's
  std::array<float, kByteRows> rowScales;
  const float* colScales;  // may be null
  void* sums;
  int64_t sumStride;
  ComingBytes ahead;
  bool armDots;  // whether an Arm processor has dot products
};

// A row that is rounded to bytes stands for (code - zero) * step.
struct ByteScale {
  float step;
  int32_t zero;
};

}  // namespace scoria::cpu
