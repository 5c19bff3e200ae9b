// The inner loops of kernel/stencil.h. Images are first copied among zeros, a part that fits the cache at a time. That
// copy has room to spare, so whole vectors are loaded from it and stored to it, whatever the length of a row.
#pragma once

#include "cpu/simd/simd.h"

namespace scoria::cpu {

// How far past a framed image the loops may reach.
inline constexpr int64_t kFrameSlack = 64;

// A box of an image, and where it goes. Strides count floats.
struct Framing {
  std::array<int64_t, 3> counts;
  std::array<int64_t, 3> fromStrides;
  std::array<int64_t, 3> toStrides;
};

// Up to a vector of neighbouring places in one row.
struct Stretch {
  int32_t source;  // where the first one's patch starts in the framed image
  int32_t place;   // where it lies among the results, or in a long filter
  int32_t count;
};

struct Stencil {
  int64_t step;  // between neighbouring patches: 1 or 2
  bool narrow;   // no stretch is longer than 8
  std::span<const int64_t> taps;
  std::span<const Stretch> stretches;
  // Unless the first is zero, the taps and the stretches come in so many rows, which all lie one `pitch` apart.
  int64_t tapRows;
  int64_t rows;
  int64_t pitch;
};

// Memory in equal steps: images, filters or results.
template <class T>
struct Pitched {
  T* first;
  int64_t pitch;
};

struct StencilLoops {
  int64_t lanes;
  // It may load whatever lies before `end`, and store zeros after each row.
  void (*frame)(const Framing& framing, Pitched<const float> from, const float* end, Pitched<float> to, int64_t images);
  // Slides each group's dense filters over its image. The stretches' places follow one another from 0.
  void (*slide)(const Stencil& stencil, Pitched<const float> images, int64_t groups, const float* weights,
                int64_t filters, Pitched<float> results);
  // For each tap, the sum over the images' places of what it sees there times the weight of that place.
  void (*weigh)(const Stencil& stencil, Pitched<const float> images, int64_t count, Pitched<const float> weights,
                const float* end, float* sums);
};

}  // namespace scoria::cpu
