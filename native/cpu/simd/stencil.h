// The inner loops of a convolution whose groups have few filters, as a depthwise one has. Its places lie in the lanes.
#pragma once

#include "cpu/simd/simd.h"

namespace scoria::cpu {

// Up to a vector of neighbouring places in one row of an image.
struct Stretch {
  int32_t source;  // where the first one's patch starts
  int32_t place;   // where the first one lies among the results, or their gradients
  int32_t count;
};

struct Stencil {
  const float* image;
  int64_t readable;  // floats from there, all of which may be loaded
  int64_t step;      // between neighbouring patches: 1 or 2
  std::span<const int64_t> taps;
  int64_t lastTap;  // the highest of those offsets
  std::span<const Stretch> stretches;
};

inline constexpr int64_t kStencilFilters = 4;

struct StencilLoops {
  int64_t lanes;
  // Slides one filter, or kStencilFilters whose taps are interleaved and whose results lie `pitch` apart. The
  // stretches' places must follow one another, and the results start with the first.
  void (*slide)(const Stencil& stencil, const float* weights, int64_t filters, float* results, int64_t pitch);
  // For each tap, the sum over the places of what it sees there times the value of that place.
  void (*weigh)(const Stencil& stencil, const float* values, int64_t readable, float* sums);
};

}  // namespace scoria::cpu
