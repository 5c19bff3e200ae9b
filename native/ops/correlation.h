// Correlation without padding, on which convolutions are built. Its gradients are correlations too.
#pragma once

#include "kernel/stencil.h"
#include "ops/compose.h"

namespace scoria::ops {

inline constexpr int kFirstSpatial = 3;  // of [groups, batch, features, space...]

inline int64_t reachOf(int64_t taps, int64_t dilation) { return taps == 0 ? 0 : (taps - 1) * dilation + 1; }

// The overlapping patches of x [batch, in, space...] under a filter [out, in, taps...].
struct Patches {
  Layout places;  // [batch, places...]
  Layout taps;    // [in, taps...]

  Patches(const Layout& x, const Dims& filter, const Dims& strides, const Dims& dilation);
};

// x [groups, batch, in, space...] and weights [groups, out, in, taps...] give [groups, batch, out, places...].
Tensor correlate(Context& c, const Tensor& x, const Tensor& weights, const Dims& strides, const Dims& dilation);

// The transpose of that: takes y [groups, batch, out, places...] to an x of that shape.
Tensor spreadBack(Context& c, const Tensor& y, const Tensor& weights, const Dims& shape, const Dims& strides,
                  const Dims& dilation);

// Whether the back end has a kernel for this that pads by itself.
bool suitsStencil(Context& c, const Tensor& x, const Dims& weights, const Sliding& s);
// A correlation with padding, for tensors that are not empty. It uses that kernel if it can.
Tensor slide(Context& c, const Tensor& x, const Tensor& weights, const Sliding& s);
// With these two, a slide is the transpose of the given one, whose input has those places.
Sliding transposed(const Sliding& s, const Dims& taps, const Dims& places);
Tensor turnedFilters(Context& c, const Tensor& weights);

}  // namespace scoria::ops
