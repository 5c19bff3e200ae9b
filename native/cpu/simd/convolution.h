// The inner loops of a convolution whose channels come last, and whose filters lie in panels.
#pragma once

#include <limits>

#include "cpu/simd/stencil.h"

namespace scoria::cpu {

// A panel has, for each depth in turn, the weights of this many filters. The width is the same on every processor.
inline constexpr int64_t kFilterPanel = 64;
// Filters that it does not divide lie in panels of another width, of at least the widest vector's.
inline constexpr int64_t kNarrowestPanel = 16;

// A dense stretch of a patch.
struct PatchRun {
  int64_t offset;
  int64_t length;
};

// Where sums go, and what happens to them on the way, in this order. Strides count floats.
struct Outlet {
  float* result;
  int64_t resultStride;
  const float* scale = nullptr;
  const float* bias = nullptr;
  const float* residual = nullptr;
  int64_t residualStride = 0;
  // A sum that reaches a bound becomes it. None reaches NaN.
  float floor = std::numeric_limits<float>::quiet_NaN();
  float ceiling = std::numeric_limits<float>::quiet_NaN();

  Outlet at(int64_t row, int64_t col) const {
    Outlet moved = *this;
    moved.result += row * resultStride + col;
    if (scale != nullptr) moved.scale += col;
    if (bias != nullptr) moved.bias += col;
    if (residual != nullptr) moved.residual += row * residualStride + col;
    return moved;
  }
};

// Up to kStripRows patches times one panel.
struct PanelTile {
  std::array<const float*, kStripRows> patches;
  int64_t rows;
  std::span<const PatchRun> runs;
  const float* panel;
  int64_t width = kFilterPanel;
  Outlet outlet;
  const float* earlier = nullptr;  // the sums over earlier depths, if any
  int64_t earlierStride = 0;
  // What to fetch meanwhile: the patches that many floats further on, and memory at so many bytes for each depth.
  int64_t patchesAhead = 0;
  const void* ahead = nullptr;
  int64_t aheadStep = 0;
};

// Places of a convolution in which each channel has one filter of its own.
struct DepthwiseRun {
  const float* const* pixels;  // for each place, where each tap finds its channels
  int64_t places;
  int64_t taps;
  int64_t channels;      // at least kNarrowestPanel
  const float* weights;  // [taps, channels]
  Outlet outlet;
};

// Winograd's F(4x4, 3x3) turns 6x6 inputs, and 3x3 taps, into 36 terms whose products give 4x4 results. Each transform
// works on kFilterPanel channels or filters, and its terms lie `pitch` floats apart.
inline constexpr int64_t kTileSide = 4;
inline constexpr int64_t kTermSide = 6;
inline constexpr int64_t kTileTerms = kTermSide * kTermSide;

// The part of a tile that lies inside the image.
struct TileExtent {
  int64_t rows;
  int64_t cols;
};

struct ConvolutionLoops {
  void (*multiply)(const PanelTile& tile);
  void (*splitInputs)(float* terms, int64_t pitch, const float* corner, int64_t rowStride, int64_t colStride,
                      TileExtent inputs);
  // Makes two of the six rows of terms, for kFilterPanel channels of a panel whose taps lie `tapPitch` apart.
  void (*splitFilters)(float* terms, int64_t pitch, const float* taps, int64_t tapPitch, int64_t pair);
  // An image is `width` rows of the outlet wide. Returns whether the sums were finite.
  bool (*join)(const Outlet& corner, int64_t width, const float* terms, int64_t pitch, TileExtent results);
  void (*depthwise)(const DepthwiseRun& run);
  const StencilLoops* stencil;
};

}  // namespace scoria::cpu
