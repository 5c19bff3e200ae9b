// A grouped correlation that pads its own images, carried by a GEMM so that it has an epilogue. Only a back end that
// extendsGemm is given one.
//
// `right` is x [groups, batch, in, space...], `left` is weights [groups, out, in, taps...], and the sweep is
// [batch, groups * out, places]. Fusion may change only the sweep.
//
// With `channelsLast`, there are two spatial axes, each group has one input and one filter, and the groups lie side by
// side in x and in the dense weights. The sweep is then [1, batch * places, groups].
#pragma once

#include "kernel/kernel.h"

namespace scoria {

// For each spatial axis: element k of x lies at k * spacing + low among zeros, and place p sees, under tap t, what lies
// at p * strides + t * dilation.
struct Sliding {
  Dims places;
  Dims strides;
  Dims dilation;
  Dims low;  // may be negative
  Dims spacing;
};

// The most taps of a filter that slides, or else the most places of one that is as large as an image.
inline constexpr int64_t kMostStencilTaps = 1024;
inline constexpr int64_t kFewestLastChannels = 16;

// Whether the filters are the long side, as they are for the gradient of others.
inline bool hasLongFilters(const Dims& weights, const Sliding& sliding) {
  const int64_t taps = weights.slice(2, weights.size()).product();
  return taps > std::min(8 * sliding.places.product(), kMostStencilTaps);
}

inline Gemm stencilOf(const Operand& weights, const Operand& x, const Sliding& sliding) {
  Gemm gemm{Factor::of(weights.layout, 0, 2), {}, Grouping::None, weights, x};
  gemm.b = {gemm.a.batch,
            {sliding.places, sliding.strides},
            {weights.layout.shape.slice(3, weights.layout.rank()), sliding.dilation}};
  gemm.frame = {sliding.low, sliding.spacing};
  return gemm;
}

inline bool isStencil(const Gemm& gemm) { return gemm.frame.rank() > 0; }

inline Sliding slidingOf(const Gemm& gemm) {
  return {gemm.b.outer.shape, gemm.b.outer.strides, gemm.b.depth.strides, gemm.frame.shape, gemm.frame.strides};
}

}  // namespace scoria
