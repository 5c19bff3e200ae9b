// The inner loops of products with quantised weights, in 8-bit integers.
//
// Weights are unpacked with a row in each lane, so that no sum crosses lanes. Every path then adds a result's terms in
// the same order, and a row's result does not depend on how many rows are multiplied with it.
#pragma once

#include "cpu/coming_bytes.h"
#include "cpu/simd/simd.h"

namespace scoria::cpu {

// The depths that are handled together.
inline constexpr int64_t kPiece = 32;

// How a format's weights follow from their unpacked codes: scale * (code - offset), plus a base if it is affine.
struct Coding {
  int group;  // the weights that share a scale and a base: 16 or 32
  int bits;   // of a code
  int offset;
  bool affine;

  bool operator==(const Coding&) const = default;
};

// A piece of a row of the other factor, rounded to 8 bits.
struct Rounded {
  std::array<int8_t, kPiece> codes;
  float scale;
  // For each group, the bits of what the weights' offset or base adds: -offset * sum(codes), or scale * sum(codes).
  std::array<uint32_t, 2> terms;
};

// As many rows of blocks as a vector has lanes.
struct BlockRows {
  const std::byte* first;
  int64_t stride;  // in bytes
  int64_t blocks;  // in a row
};

inline constexpr int64_t kMostRoundedRows = 32;

// Rounded rows times unpacked panels, whose number is even.
struct RoundedStrip {
  std::array<const std::byte*, kMostRoundedRows> rows;
  int64_t rowCount;
  int64_t pieces;
  const std::byte* panels;
  int64_t panelCount;
  float* sums;  // with room for a whole strip
  int64_t sumStride;
  ComingBytes* ahead;
  std::byte* scratch;  // with room for a whole strip's rows
};

struct QuantizedKernels {
  Coding coding;
  int64_t lanes;
  int64_t pieceBytes;  // of an unpacked panel
  // Unpacks the rows into a panel, which is aligned to a cache line.
  void (*unpack)(std::byte* panel, const BlockRows& rows);
  // Writes the rows' weights densely, from a panel.
  void (*expand)(float* out, const std::byte* panel, int64_t pieces, int64_t rows);

  // The rest is null on a processor without integer dot products.
  int64_t roundedBytes;  // of a piece of the other factor: a Rounded, unless the format is BF16
  // False if some value is not finite, or too near the ends of F32's range for a scale.
  bool (*round)(std::byte* out, const float* x, int64_t pieces, const Coding& coding);
  // One row times rows that are read in place. Meanwhile it fetches as many bytes from `ahead` on. It may be null.
  void (*dot)(float* sums, const BlockRows& rows, const std::byte* x, const std::byte* ahead);
  // The same for a strip's rows and one panel's room in its sums, which unpacks each piece once. It may be null.
  void (*dots)(const RoundedStrip& strip, const BlockRows& rows, const std::byte* ahead);
  struct Strips {
    void (*multiply)(const RoundedStrip& strip);
    int64_t rows;  // at most
  };
  Strips strips;
  Strips tallStrips;  // for more rows than those take: the same, but for AMX
};

// The best kernels, which may be those of a lower instruction set. Those of BF16 need AMX or AVX-512 BF16, and those of
// Dense are for a few F32 rows times BF16.
const QuantizedKernels& quantizedKernels(const Simd& simd, Format format);

}  // namespace scoria::cpu
